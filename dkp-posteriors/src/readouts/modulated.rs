//! A signal whose size depends on the input.

use dkp_core::{Conditional, Constraint, Context, Latent, Readout, Task, Var};
use serde::{Deserialize, Serialize};

/// The largest |ln amplitude|, which keeps predictions finite far from the data.
const REACH: f64 = 4.0;

/// f = c + exp(a) f̃, with f̃ from the inner `readout`: a kernel whose variance changes from place to place.
///
/// a is linear in the last layer's features, a = G_ti w / tr G_ii, squashed into ±4. The weights w and the level c are
/// learned like any kernel setting. Without it, a model with input-dependent noise takes the places where the signal
/// is large for noisy ones, and underfits them.
///
/// The weights of a [patchy](Task::is_patchy) target are not learned, since they would narrow its intervals where it is missing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Modulated {
    readout: Box<dyn Readout>,
}

impl Modulated {
    /// Modulates `readout`, by an amplitude that starts at one.
    pub fn new(readout: impl Into<Box<dyn Readout>>) -> Self {
        Self { readout: readout.into() }
    }
}

#[typetag::serde(name = "modulated")]
impl Readout for Modulated {
    fn rescales(&self) -> bool {
        true
    }

    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        modulate(&cx.scope("readout", |cx| self.readout.forward(kernel, task, cx)), task, cx)
    }

    fn prior(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        modulate(&cx.scope("readout", |cx| self.readout.prior(kernel, task, cx)), task, cx)
    }
}

fn modulate(inner: &Latent, task: &Task, cx: &Context) -> Latent {
    cx.require(inner.log_evidence().is_none(), "an exact read-out cannot be modulated; use `global-inducing`");
    let learned = |name, rows| cx.parameter(name, Constraint::Real, Var::full((rows, task.width()), 0.0));
    let gram = task.gram();
    let mut weights = learned("weights", gram.size());
    if (0..task.width()).any(|function| task.is_patchy(function, cx)) {
        let is_patchy = Var::from_fn(weights.shape(), |_, function| f64::from(task.is_patchy(function, cx)));
        weights = is_patchy.select(weights.detach(), weights);
    }
    let slope = gram.ti().dot(weights) / (gram.ii().diagonal().sum() + 1e-12);
    inner.rescaled(((slope / REACH).tanh() * REACH).exp(), learned("level", 1))
}
