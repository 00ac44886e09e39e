//! What an interrupted fit does to an earlier model, and what its own model says of itself.

use crate::desk::Desk;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

/// Sends `signal` as soon as the fit begins to train, and gives all that it says from then on.
fn interrupted(desk: &Desk, line: &str, signal: &str) -> String {
    let mut child = desk.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap());
    assert!(notes.by_ref().lines().any(|note| note.unwrap().contains("of memory")));
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
    let mut rest = String::new();
    notes.read_to_string(&mut rest).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130), "{rest}");
    rest
}

const ENDLESS: &str = "fit numbers.csv --target y --model dwp --inducing 6 --steps 100000000";

#[test]
fn a_fit_that_is_stopped_in_its_trials_keeps_the_earlier_model() {
    let desk = Desk::new();
    desk.write_table("long.csv", 2_000, 3, |f| f.to_string());
    desk.ok("fit numbers.csv --target y --steps 3 -o model.dkp");
    let earlier = desk.read("model.dkp");
    for signal in ["TERM", "INT"] {
        let notes = interrupted(&desk, "fit long.csv --target y -o model.dkp", signal);
        assert!(notes.contains("is kept") && desk.read("model.dkp") == earlier, "{notes}");
    }
    assert_eq!(desk.notes("predict model.dkp numbers.csv"), "");
}

#[test]
fn an_unfinished_model_goes_beside_an_earlier_one_but_replaces_its_own_earlier_state() {
    let desk = Desk::new();
    desk.ok("fit numbers.csv --target y --steps 3 -o model.dkp");
    let earlier = desk.read("model.dkp");
    assert!(interrupted(&desk, &format!("{ENDLESS} -o model.dkp"), "TERM").contains("Saved model.dkp.unfinished"));
    desk.command("fit numbers.csv --target y --model dwp --inducing 6 --learning-rate 1e30 -o model.dkp")
        .output()
        .unwrap();
    assert!(desk.read("model.dkp") == earlier);

    let steps = [0, 1].map(|_| {
        interrupted(&desk, &format!("{ENDLESS} -o own.dkp --resume"), "TERM");
        desk.json("inspect own.dkp --json")["steps"].as_u64().unwrap()
    });
    assert!(steps[0] < steps[1], "{steps:?}");
}

#[test]
fn images_are_cropped_by_default_unless_their_run_began_with_no_crops() {
    let desk = Desk::new();
    let pixels = (0..4 * 256_u32).map(|at| (at * at % 251) as u8);
    desk.write("images", Vec::from_iter([0, 0, 8, 3, 0, 0, 0, 4, 0, 0, 0, 16, 0, 0, 0, 16].into_iter().chain(pixels)));
    desk.write("labels", [0, 0, 8, 1, 0, 0, 0, 4, 0, 1, 0, 1]);
    let fit = "fit images --labels labels --inducing 2 --no-check -o model.dkp";
    let [usual, one, none] = ["", "--crop 1", "--crop 0"].map(|crop| {
        desk.ok(&format!("{fit} --steps 2 {crop}"));
        desk.ok("predict model.dkp images")
    });
    assert!(usual == one && usual != none);

    let endless = format!("{fit} --steps 100000000 --resume");
    interrupted(&desk, &format!("{endless} --crop 0"), "TERM");
    interrupted(&desk, &endless, "TERM");
}

#[test]
fn an_unfinished_model_says_so_in_every_command() {
    let desk = Desk::new();
    interrupted(&desk, &format!("{ENDLESS} -o model.dkp"), "INT");
    assert_eq!(desk.json("inspect model.dkp --json")["finished"], false);
    for line in [
        "predict model.dkp numbers.csv",
        "predict model.dkp.checkpoint numbers.csv",
        "evaluate model.dkp numbers.csv",
        "report model.dkp numbers.csv -o report.html",
        "sample model.dkp numbers.csv",
        "suggest model.dkp numbers.csv --maximise",
        "spec model.dkp",
        "inspect model.dkp",
        "fit numbers.csv --from model.dkp --steps 3 -o refitted.dkp",
    ] {
        assert!(desk.notes(line).contains("this model is unfinished"), "{line}");
    }
    assert_eq!(desk.json("inspect refitted.dkp --json")["finished"], true);
}

#[test]
fn a_trial_on_thousands_of_inputs_ends_without_waiting_for_its_last_work() {
    let desk = Desk::new();
    desk.write_table("wide.csv", 60, 2_000, |f| f.to_string());
    // No one reads the model from this pipe, so the run could never end by itself.
    let notes = interrupted(&desk, "fit wide.csv --target y -o -", "TERM");
    assert!(notes.contains("could not be saved in time"), "{notes}");
}
