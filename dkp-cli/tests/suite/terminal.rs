//! Users' text, on its way to a terminal.

use crate::desk::Desk;

#[test]
fn characters_that_steer_a_terminal_are_shown_as_text() {
    const STEERING: [char; 3] = ['\u{202e}', '\u{9b}', '\u{1b}'];
    let desk = Desk::new();
    let name = format!("a{}", String::from_iter(STEERING));
    let rows = String::from_iter((0..12).map(|row| format!("{row},{name}{},{}.5\n", row % 3, row % 5)));
    desk.write("t.csv", format!("{name},b,y{name}\n{rows}"));
    desk.write("new.csv", format!("{name},b\n100,new{name}\n"));
    for line in [
        "fit t.csv --target 3 --model gp --steps 1 -o model.dkp",
        "fit t.csv --target none -o other.dkp",
        "inspect model.dkp",
        "inspect model.dkp --json",
        "predict model.dkp new.csv",
        "predict model.dkp numbers.csv",
    ] {
        let output = desk.command(line).output().unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!shown.contains(STEERING) && shown.contains(r"a\u202e\u009b\u001b"), "{line}: {shown:?}");
    }
    assert_eq!(desk.json("inspect model.dkp --json")["inputs"][0], name);
}
