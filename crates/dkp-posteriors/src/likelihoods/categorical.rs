//! Any number of classes.

use dkp_core::{Context, Likelihood, Outcome, TargetKind, Var};
use serde::{Deserialize, Serialize};

/// P(y = k) = exp fₖ / Σⱼ exp fⱼ, with a latent function for each class.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Categorical {}

dkp_core::settings!(Categorical {});

#[typetag::serde(name = "categorical")]
impl Likelihood for Categorical {
    fn log_density(&self, f: Var, y: Var, _cx: &Context) -> Var {
        (f * y).row_sums() - f.row_ln_sum_exp()
    }

    fn outcome(&self, f: Var, _cx: &Context) -> Outcome {
        Outcome::classes((f - f.row_ln_sum_exp()).exp())
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Class
    }

    fn start(&self, y: Var) -> Var {
        (y - 1.0 / y.cols() as f64) * 3.0
    }
}
