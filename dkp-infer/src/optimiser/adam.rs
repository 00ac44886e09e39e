//! Adam (Kingma and Ba, 2015).

use super::rule::{Optimiser, OptimiserStep};
use dkp_core::{Error, Result, Var};
use serde::{Deserialize, Serialize};

const EPSILON: f64 = 1e-8;

/// θ ← θ + η m̂ / (√v̂ + 10⁻⁸), where m and v are running means of the gradient and of its square, with decays β₁ and β₂,
/// and a hat divides each by its 1 − βᵗ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Adam {
    betas: (f64, f64),
}

impl Default for Adam {
    fn default() -> Self {
        Self { betas: (0.9, 0.999) }
    }
}

impl Adam {
    /// Adam with β₁ = 0.9 and β₂ = 0.999.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the decay of the running mean of the gradient, and of its square.
    #[must_use]
    pub fn betas(self, first: f64, second: f64) -> Self {
        Self { betas: (first, second) }
    }
}

#[typetag::serde(name = "adam")]
impl Optimiser for Adam {
    fn update(&self, value: Var, gradient: Var, step: &OptimiserStep<'_>) -> Var {
        let (first, second) = self.betas;
        let mean = step.state("mean", value.shape());
        let mean_square = step.state("mean-square", value.shape());

        // Written as a move towards the gradient, every op on a matrix waits for it, and so all fuse into one pass.
        let new_mean = mean + (gradient - mean) * (1.0 - first);
        let new_mean_square = mean_square + (gradient.square() - mean_square) * (1.0 - second);
        // An infinite mean square would never decay.
        let new_mean_square = new_mean_square.min(step.largest_finite());
        mean.replace_with(new_mean);
        mean_square.replace_with(new_mean_square);

        // Both corrections go into scalars, which all parameters share.
        let root_correction = step.bias_correction(second).sqrt();
        let rate = step.learning_rate() * root_correction / step.bias_correction(first);
        value + new_mean / (new_mean_square.sqrt() + root_correction * EPSILON) * rate
    }

    fn validate(&self) -> Result<()> {
        let (first, second) = self.betas;
        if (0.0..1.0).contains(&first) && (0.0..1.0).contains(&second) {
            return Ok(());
        }
        Err(Error::Setting("Adam's betas must be from 0 to below 1".into()))
    }
}
