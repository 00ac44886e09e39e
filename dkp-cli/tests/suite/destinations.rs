//! The places that `-o` can name.

use crate::desk::Desk;
use std::process::Command;

const FIT: &str = "fit numbers.csv --target y --inducing 6 --steps 5";

#[test]
fn a_model_goes_to_a_pipe_to_standard_output_or_through_a_link() {
    let desk = Desk::new();
    desk.ok(&format!("{FIT} -o model.dkp"));
    let model = desk.read("model.dkp");
    assert!(desk.command(&format!("{FIT} -o -")).output().unwrap().stdout == model);

    let pipe = desk.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn(move || std::fs::read(pipe).unwrap());
    desk.ok(&format!("{FIT} -o pipe"));
    assert!(reader.join().unwrap() == model);

    std::os::unix::fs::symlink("behind.dkp", desk.path("link.dkp")).unwrap();
    desk.ok(&format!("{FIT} -o link.dkp"));
    assert!(desk.read("behind.dkp") == model && desk.path("link.dkp").is_symlink());
}

#[test]
fn a_dash_writes_to_a_standard_output_that_has_no_name_to_open() {
    let desk = Desk::new();
    desk.ok(&format!("{FIT} -o model.dkp"));
    let (mut ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    let mut fit = desk.command(&format!("{FIT} -o -")).stdout(std::os::fd::OwnedFd::from(theirs)).spawn().unwrap();
    let mut received = Vec::new();
    std::io::Read::read_to_end(&mut ours, &mut received).unwrap();
    assert!(fit.wait().unwrap().success() && received == desk.read("model.dkp"));

    assert_eq!(desk.ok("spec --model gp -o -"), desk.ok("spec --model gp"));
    assert!(!desk.path("-").exists());
}

#[test]
fn a_log_behind_standard_output_is_appended_to() {
    let desk = Desk::new();
    desk.ok(&format!("{FIT} -o model.dkp"));
    desk.write("log", "earlier\n");
    let log = std::fs::File::options().append(true).open(desk.path("log")).unwrap();
    assert!(desk.command("predict model.dkp numbers.csv -o /dev/stdout").stdout(log).status().unwrap().success());
    assert_eq!(desk.read("log"), format!("earlier\n{}", desk.ok("predict model.dkp numbers.csv")).into_bytes());
}

#[test]
fn parquet_and_arrow_hold_what_csv_does() {
    let desk = Desk::new();
    desk.ok(&format!("{FIT} -o model.dkp"));
    let expected = desk.columns("predict model.dkp numbers.csv");
    for (name, start) in [("out.parquet", "PAR1"), ("out.arrow", "ARROW1")] {
        desk.ok(&format!("predict model.dkp numbers.csv --keep a,b -o {name}"));
        assert!(desk.read(name).starts_with(start.as_bytes()));
        let again = desk.columns(&format!("predict model.dkp {name} --keep mean"));
        assert_eq!((&again["data_mean"], &again["mean"]), (&expected["mean"], &expected["mean"]));
    }
}

#[test]
fn the_rows_go_beside_the_model_unless_they_are_asked_for_in_it() {
    let (desk, fit) = (Desk::new(), "fit numbers.csv --target y --steps 5");
    assert!(desk.notes(&format!("{fit} -o model.dkp")).contains("rows are in model.dkp.rows"));
    desk.ok(&format!("{fit} --with-rows -o whole.dkp"));
    desk.write("alone.dkp", desk.read("model.dkp"));
    assert!(desk.read("whole.dkp") == desk.read("model.dkp.rows") && !desk.path("whole.dkp.rows").exists());
    assert_eq!(desk.ok("predict model.dkp numbers.csv"), desk.ok("predict whole.dkp numbers.csv"));

    let warnings =
        |model| desk.notes(&format!("predict {model} numbers.csv")).matches("without its training rows").count();
    assert_eq!(["model.dkp", "alone.dkp"].map(warnings), [0, 1]);
    for line in [
        "report alone.dkp numbers.csv",
        "suggest alone.dkp --maximise",
        "sample alone.dkp numbers.csv",
        "inspect alone.dkp",
    ] {
        desk.ok(line);
    }
    desk.fails("fit numbers.csv --target y --model gp --full-rank -o -", "--with-rows");
    desk.write("other.dkp.rows", "somebody's notes");
    desk.fails(&format!("{fit} -o other.dkp"), "dkp did not write");
}
