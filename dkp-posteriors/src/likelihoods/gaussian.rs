//! The Gaussian likelihood.

use super::{error_variances, per_target};
use dkp_core::{Context, Latent, Likelihood, LogTails, Outcome, Var};
use std::f64::consts::TAU;

dkp_core::settings! {
    /// y ~ N(f, σ² + e²), with σ² learned for each target.
    ///
    /// e is zero unless the data have side columns, which are then known error bars: standard deviations in the target's
    /// units, either one column for all targets or one for each.
    pub struct Gaussian {
        /// Sets where σ² starts, for a target of variance one.
        variance: f64 = 0.05,
    }
}

impl Gaussian {
    fn noise(&self, cx: &Context) -> Var {
        cx.set_target_units("variance", 2);
        per_target("variance", self.variance, cx) + error_variances(cx)
    }
}

#[typetag::serde(name = "gaussian")]
impl Likelihood for Gaussian {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        self.expected_log_density(&Latent::new(f, Var::scalar(0.0)), y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        Outcome::normal(f, self.noise(cx))
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        let noise = self.noise(cx);
        -0.5 * (((y - latent.mean()).square() + latent.variance()) / noise + (noise * TAU).ln())
    }

    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        vec![(1.0, Outcome::normal(latent.mean(), latent.variance() + self.noise(cx)))]
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        Some(LogTails::normal((y - f) / self.noise(cx).sqrt()))
    }

    fn noise_variance(&self, cx: &Context) -> Option<Var> {
        cx.side().is_none().then(|| self.noise(cx))
    }

    fn as_gaussian(&self, y: Var, cx: &Context) -> Option<(Var, Var)> {
        Some((y, self.noise(cx)))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
