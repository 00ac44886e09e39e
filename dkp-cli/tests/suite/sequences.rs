//! `--sequence`, from a table to every command.

use crate::desk::Desk;

#[test]
fn a_model_of_sequences_serves_every_command() {
    let desk = Desk::new();
    let words = ["<b>good</b>", "bad", "fine", "odd"];
    let row = |row: usize| {
        format!("it was {} and {},{},{}\n", words[row % 4], words[row / 4 % 4], row % 3, row % 4 + row % 3)
    };
    desk.write_rows("notes.csv", "note,dose,y", (0..48).map(row));
    let notes = desk.notes("fit notes.csv --target y --sequence note --steps 4 --inducing 6 --members 2 -o m.dkp");
    assert!(desk.ok("inspect m.dkp").contains("weighed by 0.5"));
    assert!(["numbers: dose", "different words", "mixture of 2"].iter().all(|words| notes.contains(words)), "{notes}");

    desk.write("new.csv", "dose,note\n1,it was splendid\n2,\n0,bad\n");
    let notes = desk.notes("predict m.dkp new.csv");
    assert!(notes.contains("are empty") && notes.contains("`splendid`"), "{notes}");
    assert!(desk.columns("predict m.dkp new.csv")["sd"].iter().all(|&sd| sd > 0.0));
    desk.write("long.csv", format!("dose,note\n1,{}\n", "bad ".repeat(600)));
    desk.fails("predict m.dkp long.csv", "the limit is 512");

    desk.ok("sample m.dkp new.csv --with-noise");
    assert!(desk.ok("suggest m.dkp new.csv --maximise --count 2").starts_with("dose,note,mean,sd"));
    desk.fails("suggest m.dkp --maximise", "candidates");
    assert!(desk.ok("inspect m.dkp").contains("different words"));
    desk.ok("fit notes.csv --from m.dkp --steps 2 -o again.dkp");
    desk.ok("report m.dkp notes.csv -o report.html");
    let page = desk.text("report.html");
    assert!(page.contains("Which positions matter") && page.contains(">&lt;</span>"));
}

#[test]
fn a_column_of_sentences_alone_is_not_cut_at_its_spaces() {
    let desk = Desk::new();
    desk.write("train.csv", "text,y\na b c,1\nb c a,2\nc a b,3\n");
    desk.ok("fit train.csv --target y --sequence text --steps 1 --inducing 4 --members 1 -o m.dkp");
    for text in ["text\na b c\nb c a\nc a b\n", "text\na b c\n\"b, a\"\nc\n"] {
        desk.write("new.csv", text);
        assert_eq!(
            desk.columns("predict m.dkp new.csv")["mean"][0],
            desk.columns("predict m.dkp train.csv")["mean"][0]
        );
    }
}
