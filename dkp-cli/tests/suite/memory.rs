//! Estimates of memory, beside what the process really takes, and the refusals that follow from them.

use crate::desk::Desk;
use std::process::{Output, Stdio};
use std::time::Duration;

/// The megabytes that follow `words` in a message.
#[track_caller]
fn megabytes_after(words: &str, message: &str) -> f64 {
    let figure = message.split_once(words).and_then(|(_, rest)| rest.split_once(" MB")?.0.parse().ok());
    figure.unwrap_or_else(|| panic!("no figure follows `{words}` in: {message}"))
}

/// The most megabytes that a command held, and its notes.
fn measured(desk: &Desk, line: &str) -> (f64, String) {
    let mut child = desk.command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut kilobytes = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let most = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        kilobytes = most.unwrap_or(kilobytes);
        std::thread::sleep(Duration::from_millis(2));
    }
    let Output { status, stderr, .. } = child.wait_with_output().unwrap();
    let notes = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{notes}");
    (kilobytes * 1.024e-3, notes)
}

/// Whether a command succeeds in this many megabytes of address space, and its notes.
fn limited(desk: &Desk, line: &str, megabytes: f64) -> (bool, String) {
    let script = format!("ulimit -v {:.0}; exec \"$0\" {line} --threads 2", megabytes / 1.024e-3);
    let (code, notes) = desk.shell(&script);
    assert!(matches!(code, Some(0 | 1)), "{code:?}: {notes}");
    (code == Some(0), notes)
}

#[track_caller]
fn assert_within_a_factor_of_two(estimate: f64, peak: f64, line: &str) {
    assert!((0.5..2.0).contains(&(estimate / peak)), "dkp {line}: {estimate} MB were expected, and {peak} taken");
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_a_fit_takes_about_what_it_says() {
    let desk = Desk::new();
    desk.write_table("long.csv", 2_500, 3, |f| f.to_string());
    desk.write_table("large.csv", 6_000, 3, |f| f.to_string());
    desk.write_table("wide.csv", 300, 1_000, |f| f.to_string());
    desk.write_table("levels.csv", 900, 3, |f| format!("c{}", (3.0 * f).round() + 9.0));
    for (data, flags) in [
        ("numbers", "--target y"),
        ("long", "--target y"),
        ("large", "--target y --depth 1"),
        ("wide", "--target y"),
        ("levels", "--target y"),
        ("levels", "--from model.dkp"),
        ("long", "--target y --model dwp --inducing 250"),
        ("long", "--target y --model dkm"),
    ] {
        let line = format!("fit {data}.csv {flags} --steps 2 --threads 2 -o model.dkp");
        let (peak, notes) = measured(&desk, &line);
        assert_within_a_factor_of_two(megabytes_after("takes about ", &notes), peak, &line);
    }
}

#[test]
fn a_fit_that_is_too_large_is_refused_before_its_trials_with_a_limit_that_is_enough() {
    let desk = Desk::new();
    desk.write_table("long.csv", 3_700, 3, |f| f.to_string());
    let line = "fit long.csv --target y --steps 2 -o model.dkp";
    let (succeeds, refusal) = limited(&desk, line, 330.0);
    assert!(!succeeds && refusal.contains("error: the fit needs") && refusal.contains("--model"), "{refusal}");
    assert!(megabytes_after("needs about ", &refusal) > megabytes_after("only ", &refusal));

    for (line, megabytes) in [(line, megabytes_after("limit to ", &refusal)), (&format!("{line} --model dwp"), 330.0)] {
        let (succeeds, notes) = limited(&desk, line, megabytes);
        assert!(succeeds, "{notes}");
    }
}

#[test]
fn a_small_fit_succeeds_under_any_limit_that_has_room_for_it() {
    let desk = Desk::new();
    desk.write_table("short.csv", 700, 3, |f| f.to_string());
    for megabytes in [270.0, 330.0, 400.0] {
        let (succeeds, notes) = limited(&desk, "fit short.csv --target y --steps 2 -o model.dkp", megabytes);
        assert!(succeeds, "{notes}");
    }
}

#[test]
fn a_prediction_of_one_row_is_refused_with_true_figures_and_advice_that_applies() {
    let desk = Desk::new();
    desk.write_table("long.csv", 2_500, 3, |f| f.to_string());
    desk.write_table("one.csv", 1, 3, |f| f.to_string());
    desk.ok("fit long.csv --target y --steps 2 -o model.dkp");
    let line = "predict model.dkp one.csv";
    let (peak, _) = measured(&desk, &format!("{line} --threads 2"));

    let (succeeds, refusal) = limited(&desk, line, 0.8 * peak);
    assert!(!succeeds && refusal.contains("preset") && !refusal.contains("inducing"), "{refusal}");
    assert_within_a_factor_of_two(megabytes_after("needs about ", &refusal), peak, line);
    assert!(megabytes_after("needs about ", &refusal) > megabytes_after("only ", &refusal));
    assert!(limited(&desk, line, megabytes_after("limit to ", &refusal)).0);
}
