//! What happens on Ctrl-C, on a request to terminate, and when the terminal closes.

use crate::output::note;
use dkp_models::AtomicFile;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

/// The exit code of a fit that was asked to stop.
pub const INTERRUPTED: u8 = 130;
const POLL_EVERY: Duration = Duration::from_millis(10);
/// Signals that come closer together are one request: `timeout` signals both a process and its group.
const ONE_REQUEST: Duration = Duration::from_millis(500);
/// How long a run has to stop by itself, if it has [only a short while](limit_patience).
const GRACE: Duration = Duration::from_secs(3);

static LAST_WORDS: Mutex<Option<String>> = Mutex::new(None);
static IS_PATIENT: AtomicBool = AtomicBool::new(false);
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether a signal has come since [`only_ask_to_stop`].
pub fn was_interrupted() -> bool {
    WAS_INTERRUPTED.load(SeqCst)
}

/// From now on the first signal only asks the run to stop, and a later one ends the process.
pub fn only_ask_to_stop() {
    IS_PATIENT.store(true, SeqCst);
    catch();
}

/// With `last_words`, a run that was asked to stop and has not done so in a few seconds is ended with them. With none, it
/// may take as long as it needs.
pub fn limit_patience(last_words: Option<String>) {
    *LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner) = last_words;
}

/// From now on a signal that ends the process first removes its unfinished files.
pub fn catch() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let latest = Arc::new(AtomicUsize::new(0));
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up()) {
            // Where signals cannot be caught, the periodic checkpoints still stand.
            drop(signal_hook::flag::register_usize(signal, latest.clone(), signal as usize));
        }
        std::thread::spawn(move || watch(&latest));
    });
}

fn watch(latest: &AtomicUsize) {
    let mut first: Option<Instant> = None;
    loop {
        std::thread::sleep(POLL_EVERY);
        if first.is_some_and(|first| first.elapsed() > GRACE)
            && let Some(last_words) = &*LAST_WORDS.lock().unwrap_or_else(PoisonError::into_inner)
        {
            note(last_words);
            end();
        }
        let signal = latest.swap(0, SeqCst) as i32;
        if signal == 0 {
            continue;
        }
        if !IS_PATIENT.load(SeqCst) {
            AtomicFile::discard_all();
            drop(signal_hook::low_level::emulate_default_handler(signal));
        } else if first.get_or_insert_with(Instant::now).elapsed() > ONE_REQUEST {
            end();
        }
        WAS_INTERRUPTED.store(true, SeqCst);
    }
}

fn end() -> ! {
    AtomicFile::discard_all();
    signal_hook::low_level::exit(INTERRUPTED.into())
}

/// SIGHUP, if it is known not to be ignored. Catching it under `nohup` would stop a run that was meant to go on.
fn hang_up() -> Option<i32> {
    const SIGHUP: i32 = 1;
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    (u128::from_str_radix(ignored.trim(), 16).ok()? & (1 << (SIGHUP - 1)) == 0).then_some(SIGHUP)
}
