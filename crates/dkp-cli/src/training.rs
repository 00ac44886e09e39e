//! Runs a trainer where a person can watch it, stop it and take it up again.

use crate::output::{note, warn};
use crate::profile::show_profile;
use dkp_models::Result;
use dkp_models::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

const TICKS: f64 = 10_000.0;
/// An epoch of fewer steps is not worth a save or a line.
const SHORTEST_EPOCH: usize = 20;
/// The exit code of a process that was asked to stop.
pub const INTERRUPTED: u8 = 130;

static STOP: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Whether Ctrl-C, or a request to terminate, has come since a run with checkpoints began.
pub fn was_interrupted() -> bool {
    STOP.get().is_some_and(|stop| stop.load(Ordering::Relaxed))
}

/// From now on the first signal only asks the run to stop, and a second ends the process.
fn catch_signals() {
    STOP.get_or_init(|| {
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // Where signals cannot be caught, the periodic checkpoints still stand.
            drop(signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED.into(), stop.clone()));
            drop(signal_hook::flag::register(signal, stop.clone()));
        }
        stop
    });
}

/// Where and how often a run is saved.
pub struct Checkpoints {
    pub path: PathBuf,
    every: Duration,
    /// Whether it is also saved, with a line on how it stands, after each pass over the rows.
    pub by_epoch: bool,
}

impl Checkpoints {
    /// Checkpoints named after `output`.
    pub fn beside(output: &Path, tag: &str, every: Duration) -> Self {
        let mut path = output.as_os_str().to_owned();
        path.push(format!("{tag}.checkpoint"));
        Self { path: path.into(), every, by_epoch: false }
    }

    /// The saved run, if there is one, and otherwise a new one.
    pub fn resume<'a>(&self, engine: &Vi, model: &Model, data: &'a dyn BatchSource) -> Result<Trainer<'a>> {
        if !self.path.exists() {
            return engine.trainer(model, data);
        }
        let (checkpoint, path) = (Checkpoint::load(&self.path)?, self.path.display());
        let trainer = engine.resume(&checkpoint, data).map_err(|error| Error::Data(format!("{path}: {error}")))?;
        if checkpoint.fitted().model() != model || !engine.agrees_with(&checkpoint) {
            warn(format_args!(" the flags differ from those of {path}, whose model and settings are kept"));
        }
        note(format_args!("Resuming after step {}.", checkpoint.fitted().summary().steps));
        Ok(trainer)
    }

    /// Once the result is safe, the checkpoint has no more use.
    pub fn remove(&self) {
        drop(std::fs::remove_file(&self.path));
    }
}

/// Trains to the end, with a progress bar if standard error is a terminal. With `checkpoints` it saves the run now and
/// then, and stops early, after a last save, if it [is interrupted](was_interrupted).
pub fn train(trainer: &mut Trainer<'_>, title: &str, profile: bool, checkpoints: Option<&Checkpoints>) -> Result<()> {
    let bar = ProgressBar::new(TICKS as u64).with_prefix(title.to_owned());
    if let Ok(style) = ProgressStyle::with_template("{prefix} [{wide_bar}] {percent:>3}%  {eta} left  {msg}") {
        bar.set_style(style.progress_chars("=> "));
    }
    checkpoints.inspect(|_| catch_signals());
    let epoch = checkpoints
        .filter(|checkpoints| checkpoints.by_epoch)
        .map(|_| trainer.steps_per_epoch())
        .filter(|&steps| steps >= SHORTEST_EPOCH);
    let (mut next_update, mut warned) = (Duration::ZERO, false);
    let result = loop {
        let saved = Instant::now();
        let result = trainer.run(|progress| {
            if progress.elapsed >= next_update {
                next_update = progress.elapsed + Duration::from_millis(100);
                bar.set_position((progress.done * TICKS) as u64);
                bar.set_message(format!("step {}, objective {:.3}", progress.step, progress.smoothed));
            }
            let passes = epoch.filter(|&steps| progress.step.is_multiple_of(steps)).map(|steps| progress.step / steps);
            if let Some(passes) = passes {
                let seconds = progress.elapsed.as_secs_f64();
                bar.suspend(|| {
                    note(format_args!("Epoch {passes}: objective {:.3} after {seconds:.0} s.", progress.smoothed))
                });
            }
            let is_due = passes.is_some()
                || checkpoints.is_some_and(|checkpoints| saved.elapsed() >= checkpoints.every || was_interrupted());
            if is_due { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let Some(checkpoints) = checkpoints.filter(|_| result.is_ok() && !trainer.is_finished()) else { break result };
        if let Err(error) = trainer.checkpoint().save(&checkpoints.path)
            && !std::mem::replace(&mut warned, true)
        {
            bar.suspend(|| warn(format_args!(" {error}; the run goes on without its checkpoint")));
        }
        if was_interrupted() {
            break result;
        }
    };
    bar.finish_and_clear();
    if profile {
        show_profile(trainer);
    }
    result
}
