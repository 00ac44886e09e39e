//! Runs a fit where a person can watch it and stop it.

use crate::output::{is_silent, note, warn};
use crate::profile::show_profile;
use crate::signals::{limit_patience, only_ask_to_stop, was_interrupted};
use dkp_models::prelude::*;
use dkp_models::{Fit, FitEvent, Result};
use indicatif::{ProgressBar, ProgressStyle};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub const HOW_TO_RESUME: &str = "To go on from its checkpoint, if it has one, give the same command with --resume.";

const TICKS: f64 = 10_000.0;
const REDRAW_EVERY: Duration = Duration::from_millis(100);

/// The checkpoint that is named after `output`.
pub fn checkpoint_beside(output: &Path, tag: &str) -> PathBuf {
    let mut path = output.as_os_str().to_owned();
    path.push(format!("{tag}.checkpoint"));
    path.into()
}

/// Says so if the fit goes on from a checkpoint.
pub fn note_resumption(fit: &Fit<'_>) {
    if let Some(warning) = fit.checkpoint_warning() {
        warn(warning);
    }
    if let Some(steps) = fit.resumed_after() {
        note(format_args!("Resuming after step {steps}."));
    }
}

/// Trains to the end, with a progress bar if standard error is a terminal.
pub fn train(fit: &mut Fit<'_>, title: &str) -> Result<()> {
    watch(fit, title, || false)
}

/// [`train`], for a fit with a checkpoint. It stops early, after a last save, if it [is interrupted](was_interrupted).
pub fn train_until_interrupted(fit: &mut Fit<'_>, title: &str) -> Result<()> {
    allow_interruption(fit);
    watch(fit, title, was_interrupted)
}

/// From now on a signal asks this fit to stop, and no longer ends the process at once.
pub fn allow_interruption(fit: &Fit<'_>) {
    // A preset's step is worth waiting for. Work on a model's kept rows has long stretches with no step.
    let may_linger = fit.trainer().kept_rows() > 0;
    let words = "The fit was interrupted, and its model could not be saved in time, so any earlier one is kept.";
    limit_patience(may_linger.then(|| format!("{words} {HOW_TO_RESUME}")));
    only_ask_to_stop();
}

/// Shows the profile, if `--profile` asked for it.
pub fn profile_if_asked(fit: &Fit<'_>, options: &FitOptions) {
    if options.profile && !is_silent() {
        show_profile(fit.trainer());
    }
}

fn watch(fit: &mut Fit<'_>, title: &str, should_stop: fn() -> bool) -> Result<()> {
    let bar = if is_silent() { ProgressBar::hidden() } else { ProgressBar::new(TICKS as u64) };
    let bar = bar.with_prefix(title.to_owned());
    if let Ok(style) = ProgressStyle::with_template("{prefix} [{wide_bar}] {percent:>3}%  {eta} left  {msg}") {
        bar.set_style(style.progress_chars("=> "));
    }
    let mut next_redraw = Instant::now();
    let result = fit.run(|event| {
        match event {
            FitEvent::Step(progress) if Instant::now() >= next_redraw => {
                next_redraw = Instant::now() + REDRAW_EVERY;
                bar.set_position((progress.done * TICKS) as u64);
                bar.set_message(format!("step {}, objective {:.3}", progress.step, progress.smoothed));
            }
            FitEvent::Trial(title, progress) if Instant::now() >= next_redraw => {
                next_redraw = Instant::now() + REDRAW_EVERY;
                bar.set_position((progress.done * TICKS) as u64);
                bar.set_message(format!("trying {title}"));
            }
            FitEvent::Epoch(epoch, progress) => {
                let seconds = progress.elapsed.as_secs_f64();
                let line = format!("Epoch {epoch}: objective {:.3} after {seconds:.0} s.", progress.smoothed);
                bar.suspend(|| note(line));
            }
            FitEvent::Chosen(remark) => bar.suspend(|| note(remark)),
            FitEvent::CheckpointFailed(error) => {
                bar.suspend(|| warn(format_args!("{error}; the run goes on without its checkpoint")));
            }
            _ => {}
        }
        if should_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    bar.finish_and_clear();
    result
}
