//! How a fit went.

use super::convergence::Convergence;
use super::self_check::SelfCheck;
use dkp_core::{Experiment, Message};
use dkp_tensor::Jitter;
use serde::{Deserialize, Serialize};
use std::fmt;

/// How a fit went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Summary {
    /// The steps taken.
    pub steps: usize,
    /// The steps that failed and were rolled back.
    pub rolled_back: usize,
    /// The objective per training row in standardised units, smoothed over the last steps; `None` before any step.
    pub objective: Option<f64>,
    /// The training curve: the smoothed objective after at most 200 evenly spaced steps.
    #[serde(default)]
    pub curve: Vec<(usize, f64)>,
    /// The extra jitter that the steps needed; `None` if they needed none, or if the file is too old to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra_jitter: Option<ExtraJitter>,
    /// What the fit found on the rows that it held out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<SelfCheck>,
    /// Whether the default for tables chose the model. Unlike its check, that still holds after a refit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_default: bool,
    /// How well a sampler's chains agree. The `objective` is then the log joint density of a row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub convergence: Option<Convergence>,
    /// Whether the model was taken before its run had ended, as after an interruption or a failure, or from a checkpoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unfinished: bool,
    /// What the Python estimator that saved the model needs to become itself again, as JSON text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimator: Option<String>,
    /// How a recipe's plan had the model fitted. It is kept as plain data, so that a model opens without its engine's plug-ins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub procedure: Option<serde_json::Value>,
    /// A checksum of the plans among which that recipe chose, by which a resumed fit knows its own options.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<u32>,
    /// These are training rows, so nothing that shows a summary shows them.
    #[serde(skip)]
    pub(crate) experiments: Vec<Experiment>,
}

/// How often a matrix could be factorised only with more on its diagonal than the model's own jitter, and how much more.
///
/// The trial points of a line search don't count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ExtraJitter {
    /// The steps in which that happened.
    pub steps: usize,
    /// The factorisations to which it happened, over all layers and draws.
    pub factorisations: u64,
    /// The most that one needed, as a share of its matrix's mean diagonal.
    pub largest: f64,
}

/// As in "12 factorisation(s) in 7 step(s) needed extra jitter, at most 1e-6 of the mean diagonal".
impl fmt::Display for ExtraJitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, factorisations, largest } = self;
        write!(f, "{factorisations} factorisation(s) in {steps} step(s) needed extra jitter, ")?;
        write!(f, "at most {largest:e} of the mean diagonal")
    }
}

impl Summary {
    const CURVE_POINTS: usize = 200;

    /// What to tell anyone who uses the model, if it [is unfinished](Self::is_unfinished).
    pub fn unfinished_warning(&self) -> Option<String> {
        let when =
            if self.steps == 0 { "before its first step".into() } else { format!("after {} step(s)", self.steps) };
        self.is_unfinished.then(|| {
            format!("this model is unfinished, since its fit was stopped {when}; finish the fit before you rely on it")
        })
    }

    /// Each reason to doubt how the fit went: what its check found, chains that disagree, and steps that failed.
    pub fn doubts(&self) -> Vec<Message> {
        let of_check = self.check.iter().flat_map(|check| &check.doubts).map(Message::of);
        let of_chains =
            self.convergence.iter().filter(|it| !it.has_converged()).map(|it| Message::joined(it.sentences(), " "));
        of_check.chain(of_chains).chain(self.rollback_warning().map(Message::of)).collect()
    }

    /// A line that says so, if any steps were rolled back.
    pub fn rollback_warning(&self) -> Option<String> {
        (self.rolled_back > 0).then(|| format!("{} step(s) were not finite, and were rolled back", self.rolled_back))
    }

    /// Takes `share` of the latest step's objective into the smoothed one, and returns that.
    pub(crate) fn record(&mut self, objective: f64, share: f64) -> f64 {
        let smoothed = self.objective.map_or(objective, |old| old + share * (objective - old));
        self.objective = Some(smoothed);

        let spacing = self.steps.div_ceil(Self::CURVE_POINTS).next_power_of_two();
        if self.steps.is_multiple_of(spacing) {
            self.curve.retain(|(step, _)| step.is_multiple_of(spacing));
            self.curve.reserve_exact(Self::CURVE_POINTS.saturating_sub(self.curve.len()));
            self.curve.push((self.steps, smoothed));
        }
        smoothed
    }

    /// Counts the jitter of one step.
    pub(crate) fn record_jitter(&mut self, jitter: Jitter) {
        if jitter.jittered > 0 {
            let extra = self.extra_jitter.get_or_insert_default();
            extra.steps = extra.steps.saturating_add(1);
            extra.factorisations = extra.factorisations.saturating_add(jitter.jittered);
            extra.largest = extra.largest.max(jitter.largest);
        }
    }
}
