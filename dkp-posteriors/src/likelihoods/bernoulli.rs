//! Two classes.

use super::ln_mean_sigmoid;
use dkp_core::{Context, Latent, Likelihood, Outcome, TargetKind, Var};

dkp_core::settings! {
    /// P(y = 1) = 1 / (1 + exp(−f)), where y = 1 stands for the second of two classes.
    pub struct Bernoulli {}
}

#[typetag::serde(name = "bernoulli")]
impl Likelihood for Bernoulli {
    fn log_density(&self, f: Var, y: Var, _cx: &Context) -> Var {
        -(f * (1.0 - y * 2.0)).softplus()
    }

    fn outcome(&self, f: Var, _cx: &Context) -> Outcome {
        Outcome::classes((-f).sigmoid().beside(f.sigmoid()))
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Binary
    }

    fn start(&self, y: Var) -> Var {
        y * 4.0 - 2.0
    }

    fn log_predictive(&self, latent: &Latent, y: Var, _cx: &Context) -> Option<Var> {
        Some(ln_mean_sigmoid(latent.mean() * (y * 2.0 - 1.0), latent.variance()))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
