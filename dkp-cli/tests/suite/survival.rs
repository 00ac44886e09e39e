//! Runs that are killed, interrupted or cannot write.

use crate::desk::Desk;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const FIT: &str =
    "fit numbers.csv --target y --model dwp --plain --inducing 6 --batch 16 --threads 1 --checkpoint-every 0.005";

fn start(desk: &Desk, line: &str) -> Child {
    desk.command(line).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn a_run_that_is_killed_at_any_moment_resumes_to_the_same_bits() {
    let (desk, began) = (Desk::new(), Instant::now());
    desk.ok(&format!("{FIT} --steps 300 -o unbroken.dkp"));
    let (length, mut resumed) = (began.elapsed(), 0);
    for trial in 0..20 {
        let line = format!("{FIT} --steps 300 -o {trial}.dkp --resume");
        let mut child = start(&desk, &line);
        std::thread::sleep(length.mul_f64((f64::from(trial) * 0.618).fract()));
        child.kill().and_then(|()| child.wait()).unwrap();
        resumed += usize::from(desk.notes(&line).contains("Resuming"));
        assert!(desk.read(&format!("{trial}.dkp")) == desk.read("unbroken.dkp"), "trial {trial}");
        assert!(!desk.path(&format!("{trial}.dkp.checkpoint")).exists());
    }
    assert!(resumed > 0, "no kill fell inside a run");
}

#[test]
fn an_interrupt_a_hang_up_and_a_doubled_signal_each_end_with_a_save() {
    let hang_up = cfg!(target_os = "linux").then_some("kill -HUP $0");
    for script in ["kill -INT $0", "kill -TERM $0; kill -TERM $0"].into_iter().chain(hang_up) {
        let desk = Desk::new();
        // The tests may themselves be run under `nohup`.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let is_ignored = script.contains("HUP") && mask.is_none_or(|mask| mask & 1 == 1);
        let script = if is_ignored { "kill -INT $0" } else { script };
        let mut child = start(&desk, &format!("{FIT} --steps 100000000 -o model.dkp"));
        wait_until(&mut child, || desk.path("model.dkp.checkpoint").exists());
        Command::new("sh").args(["-c", script, &child.id().to_string()]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130), "{script}");
        assert_eq!(desk.ok("predict model.dkp numbers.csv"), desk.ok("predict model.dkp.checkpoint numbers.csv"));

        let saved = desk.read("model.dkp.checkpoint");
        assert!(desk.notes(&format!("{FIT} --steps 3 -o model.dkp")).contains("kept as model.dkp.checkpoint.1"));
        assert!(desk.read("model.dkp.checkpoint.1") == saved);
    }
}

fn wait_until(child: &mut Child, condition: impl Fn() -> bool) {
    while !condition() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn an_interrupted_prediction_leaves_nothing() {
    let desk = Desk::new();
    desk.ok(&format!("{FIT} --steps 3 -o model.dkp"));
    let files = || std::fs::read_dir(desk.0.path()).unwrap().count();
    let before = files();
    let mut child = desk.command("predict model.dkp - -o out.csv").stdin(Stdio::piped()).spawn().unwrap();
    wait_until(&mut child, || files() > before);
    let _open = child.stdin.take();
    Command::new("sh").args(["-c", "kill -INT $0", &child.id().to_string()]).status().unwrap();
    assert!(!child.wait().unwrap().success());
    assert_eq!(files(), before);
}

#[test]
fn a_change_to_any_row_refuses_a_resumption() {
    let desk = Desk::new();
    let table = |odd: u32| {
        (0..4_000).fold("a,y\n".to_owned(), |text, row| text + &format!("{},{}.5\n", row % 50 + row % 2 * odd, row % 7))
    };
    desk.write("numbers.csv", table(0));
    let line = format!("{FIT} --steps 100000000 -o model.dkp --resume");
    let mut child = start(&desk, &line);
    wait_until(&mut child, || desk.path("model.dkp.checkpoint").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    desk.write("numbers.csv", table(1));
    desk.fails(&format!("{FIT} --steps 5 -o model.dkp --resume"), "other data");
}

#[test]
fn a_full_disk_leaves_the_previous_file_whole() {
    let desk = Desk::new();
    desk.write("model.dkp", "precious");
    // A limit on the size of files fails a write just as a full disk does.
    let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {FIT} --steps 3 -o model.dkp");
    let (code, message) = desk.shell(&script);
    assert!(code == Some(1) && message.contains("error: cannot write"), "{message}");
    assert!(desk.read("model.dkp") == b"precious" && std::fs::read_dir(desk.0.path()).unwrap().count() == 3);
}

#[test]
fn steps_that_are_not_finite_are_reported_and_the_last_good_state_is_saved() {
    let desk = Desk::new();
    // However often this rate is halved, every second step fails.
    let output = desk.command(&format!("{FIT} --steps 50 --learning-rate 1e300 -o model.dkp")).output().unwrap();
    let notes = String::from_utf8_lossy(&output.stderr);
    assert!(notes.contains("last good state is saved") || notes.contains("were rolled back"), "{notes}");
    assert!(!desk.ok("predict model.dkp numbers.csv").contains("NaN"));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_a_table_too_large_for_a_memory_cap_streams_from_a_file_and_is_refused_from_a_pipe() {
    let desk = Desk::new();
    desk.write("large.csv", (vec!["1"; 100].join(",") + "\n").repeat(200_000));
    let flags = "--header no --target 1 --steps 2 -o model.dkp";
    let (code, message) = desk.shell(&format!("ulimit -v 400000; exec \"$0\" fit large.csv {flags}"));
    assert!(code == Some(0) && message.contains("Read 200000 row(s)"), "{message}");
    let (code, message) = desk.shell(&format!("ulimit -v 400000; cat large.csv | \"$0\" fit - {flags}"));
    assert!(code == Some(1) && message.contains("of memory that this process may use"), "{message}");
}
