//! A covariance for each group of targets that are known in the same rows.
//!
//! One that all targets shared would be as sure of a target where it is missing as where the others are known.

use super::Whitened;
use dkp_core::{Context, Latent, Task, Var};
use std::ops::Range;

/// The functions of all [groups](Task::groups), with their KL charged.
///
/// `posterior` gives that of some functions, and declares what they share. `at_rows` turns its mean and root into theirs.
pub(super) fn by_group(
    task: &Task,
    cx: &Context,
    posterior: impl Fn(Range<usize>, &Context) -> Whitened,
    at_rows: impl Fn(Var, Var, &Context) -> Latent,
) -> Latent {
    let of_run = |(functions, group): (Range<usize>, usize)| {
        // Runs of one group share their parameters, but no two share their noise.
        let noise_scope = (functions.start > 0).then(|| format!("functions.{}", functions.start));
        let posterior = within(Task::group_scope(group), cx, |cx| posterior(functions, cx));
        cx.penalise(posterior.divergence());
        within(noise_scope, cx, |cx| at_rows(posterior.mean, posterior.root, cx))
    };
    let runs = task.groups(cx).into_iter().map(of_run);
    let none = || Latent::new(Var::invalid("there is no function"), Var::scalar(0.0));
    runs.reduce(|earlier, next| earlier.beside(&next)).unwrap_or_else(none)
}

fn within<T>(scope: Option<String>, cx: &Context, record: impl FnOnce(&Context) -> T) -> T {
    match scope {
        Some(name) => cx.scope(&name, record),
        None => record(cx),
    }
}
