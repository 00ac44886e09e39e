//! The shell commands of the README and the tutorial, as a reader would type them.

use crate::desk::Desk;

/// `dkp` is the binary under test, with short fits. `cargo run` is that too, and `cargo test` is already running.
const STAND_INS: &str = r#"
dkp() { case $1 in demo|fit|compare) "$0" "$@" --steps 5;; *) "$0" "$@";; esac; }
cargo() { case "$*" in "run --release -- "*) shift 3; dkp "$@";; "test --workspace") ;; *) return 1;; esac; }
"#;

#[track_caller]
fn run_commands_of(page: &str, desk: &Desk) {
    let commands: String = page.split("```sh\n").skip(1).filter_map(|block| block.split("```").next()).collect();
    let (code, notes) = desk.shell(&format!("{STAND_INS}{commands}"));
    assert!(code == Some(0), "{notes}");
}

#[test]
fn the_readmes_commands_work_as_typed() {
    let desk = Desk::new();
    let rows = String::from_iter((0..30).map(|row| format!("{row},{}\n", row * row % 11)));
    for name in ["train.csv", "new.csv", "test.csv", "runs.csv"] {
        desk.write(name, format!("dose,strength\n{rows}"));
    }
    desk.write("space.toml", "inputs.dose = { from = 0, to = 30 }\ngoals.strength = \"maximise\"\n");
    run_commands_of(include_str!("../../../README.md"), &desk);
    assert!(desk.read("report.html").len() > 10_000);
}

#[test]
fn the_tutorials_commands_work_as_typed() {
    let desk = Desk::new();
    desk.write("penguins.csv", include_bytes!("../../../docs/penguins.csv"));
    run_commands_of(include_str!("../../../docs/tutorial.md"), &desk);
    assert!(desk.read("report.html").len() > 10_000);
    assert!(desk.read("birds.csv").starts_with(b"mean,sd,lower,upper,p_above_4000,novelty,"));
    assert!(desk.read("sexes.csv").starts_with(b"label,p_FEMALE,p_MALE,"));
}
