//! A size and a posterior for each of several targets.

use crate::LogNormalPrior;
use dkp_core::{Conditional, Context, Latent, Readout, Task, Var};
use serde::{Deserialize, Serialize};

/// The prior deviation of the logarithm of each function's scale.
const SCALE_SPREAD: f64 = 0.75;

/// f_c = a_c f̃_c, where each function has a learned scale a_c, and takes f̃_c from a copy of `readout` of its own.
///
/// Under one posterior covariance, a noisy target would be as sure of its function as a clean one is. Each copy adds to the cost
/// of a step, so more than `most` functions share one. A single function is just the `readout`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PerTarget {
    #[serde(default = "usual_most")]
    most: usize,
    readout: Box<dyn Readout>,
}

fn usual_most() -> usize {
    8
}

impl PerTarget {
    /// A copy of `readout` for each of up to eight functions.
    pub fn new(readout: impl Into<Box<dyn Readout>>) -> Self {
        Self { most: usual_most(), readout: readout.into() }
    }

    /// Sets the most functions that each have a posterior of their own.
    #[must_use]
    pub fn most(self, most: usize) -> Self {
        Self { most, ..self }
    }

    fn each(&self, task: &Task, cx: &Context, read: impl Fn(&Task, &Context) -> Latent) -> Latent {
        let width = task.width();
        if width == 1 {
            return read(task, cx);
        }
        let own = |function: usize| {
            cx.scope(&function.to_string(), |cx| read(&task.part(function..function + 1, task.gram().size()), cx))
        };
        let unscaled = match width <= self.most {
            true => (1..width).fold(own(0), |earlier, function| earlier.beside(&own(function))),
            false => read(task, cx),
        };
        let message = "an exact read-out has a posterior for each target already; use it by itself";
        cx.require(unscaled.log_evidence().is_none(), message);
        let scales =
            cx.parameter_with_prior("scales", Var::full((1, width), 1.0), &LogNormalPrior::new(1.0, SCALE_SPREAD));
        unscaled.rescaled(scales, Var::scalar(0.0))
    }
}

#[typetag::serde(name = "dkp.per-target")]
impl Readout for PerTarget {
    fn rescales(&self) -> bool {
        true
    }

    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        self.each(task, cx, |task, cx| self.readout.forward(kernel, task, cx))
    }

    fn prior(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        self.each(task, cx, |task, cx| self.readout.prior(kernel, task, cx))
    }
}
