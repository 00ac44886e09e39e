//! The library names no flag, and the command names the one that helps.

use crate::desk::Desk;
use dkp_models::ErrorKind;
use dkp_models::prelude::*;
use dkp_test_support::{idx, xlsx};
use std::path::Path;
use walkdir::{DirEntry, WalkDir};

fn names_a_flag(text: &str) -> bool {
    let mut after_dashes = text.split("--").skip(1);
    after_dashes.any(|rest| rest.starts_with(|first: char| first.is_ascii_lowercase() || first == '{'))
}

#[test]
fn no_message_in_a_library_crate_names_a_flag() {
    let command = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut searched = 0;
    let crates = std::fs::read_dir(command.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let files = crates.filter(|folder| folder != command).flat_map(|folder| WalkDir::new(folder.join("src"))).flatten();
    for file in files.map(DirEntry::into_path).filter(|file| file.extension().is_some_and(|ending| ending == "rs")) {
        searched += 1;
        for line in std::fs::read_to_string(&file).unwrap().lines() {
            let is_comment = line.trim_start().starts_with("//");
            assert!(is_comment || !names_a_flag(line), "{}: use a `Phrase` in {line}", file.display());
        }
    }
    assert!(searched > 100, "only {searched} files were found");
}

#[test]
fn a_fault_in_a_table_names_a_method_in_rust_and_a_flag_in_the_command() {
    let desk = Desk::new();
    let many_words: String = (0..30_003).map(|row| format!("w{},1\n", row / 3)).collect();
    let many_words = format!("a,y\n{many_words}");
    for (text, method, flags) in [
        ("a;y\n1.234;1\n", "`Format::decimal_comma`", "say which with --decimal point or --decimal comma"),
        ("a,y\n01/02/2024,1\n", "`Format::day_first`", "say which with --dates day-first or --dates month-first"),
        ("0,1,2\n3.5,4,5\n", "`Format::header`", "say which with --header yes or --header no"),
        ("a,y\n1,2\nfive,3\n4,5\n", "`Columns::ignore`", "give the column to --ignore or --categorical"),
        ("id,y\n1,2\n2,3\n3,5\n", "`Columns::features`", "name those to use with --features"),
        (&many_words, "`Columns::ignore`", "leave the column out with --ignore"),
    ] {
        desk.write("t.csv", text);
        let table = Table::open(desk.path("t.csv"));
        let error = table.and_then(|table| table.dataset(&Columns::targets(["2"]))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Data);
        assert!(error.to_string().contains(method), "{error}");
        desk.fails("fit t.csv --target 2 -o model.dkp", flags);
    }
}

#[test]
fn warnings_and_other_faults_name_their_flags() {
    let desk = Desk::new();
    desk.write("book.xlsx", xlsx(&[("First", "A title\nid,a,y\n1,5,2\n2,4,3\n3,9,5"), ("Second", "a,y\n1,2")]));
    let notes = desk.notes("fit book.xlsx --target y --model gp --width 2 --flip --steps 1 -o model.dkp");
    for words in [
        "(--sheet chooses another)",
        "(--skip settles that)",
        "(--features keeps one)",
        "warning: --width has no effect on the gp preset",
        "warning: --crop, --flip and --no-whitening have no effect on a table",
    ] {
        assert!(notes.contains(words), "{notes}");
    }
    desk.write("labels", idx(&[2], [0, 1]));
    desk.fails("fit labels -o model.dkp", "give it with --labels, and the images in its place");
    desk.fails("fit numbers.csv -o model.dkp", "say which column to predict, with --target COLUMN");
    desk.fails("fit numbers.csv --target y --categorical y -o model.dkp", "use --likelihood categorical");
    let spec = r#"nodes.kind = { type = "categories", columns = ["a"] }
        output = { from = ["kind"], kernel = { type = "linear" }, readout = { type = "global-inducing" } }
        likelihood = { type = "gaussian" }"#;
    desk.write("spec.toml", spec);
    desk.fails("fit numbers.csv --target y --spec spec.toml -o model.dkp", "name it in --categorical");
    desk.write("odd.csv", "the option `x`,y\n1,2\nfive,3\n4,5\n");
    desk.fails("fit odd.csv --target y -o model.dkp", "column `the option `x``: `five` is not a number");
    desk.fails("spec --model gp --inducing 1/2/3", "the gp preset has no stages; give --inducing one number");
}
