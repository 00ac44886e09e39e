//! Gaussian noise whose size depends on the input.

use super::per_target;
use dkp_core::{Context, Latent, Likelihood, Outcome, Var};
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;

/// y ~ N(f, σ² exp g). Each target has two latent functions: first come all the f, then all the g.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Heteroscedastic {
    variance: f64,
}

dkp_core::settings!(Heteroscedastic {
    /// Sets where σ² starts, for a target of variance one.
    variance: f64 = 0.05,
});

impl Heteroscedastic {
    /// The distributions of f and of the log noise variance.
    fn split(&self, latent: &Latent, cx: &Context) -> (Latent, Latent) {
        let targets = cx.signature().targets();
        let noise = latent.columns(targets..2 * targets);
        let log_variance = noise.mean() + per_target("variance", self.variance, cx).ln();
        (latent.columns(0..targets), Latent::new(log_variance, noise.variance()))
    }
}

#[typetag::serde(name = "heteroscedastic")]
impl Likelihood for Heteroscedastic {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        self.expected_log_density(&Latent::new(f, Var::scalar(0.0)), y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        let (signal, log_noise) = self.split(&Latent::new(f, Var::scalar(0.0)), cx);
        Outcome::normal(signal.mean(), log_noise.mean().exp())
    }

    fn latent_width(&self, targets: usize) -> usize {
        2 * targets
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        let (signal, log_noise) = self.split(latent, cx);
        let mean_precision = (log_noise.variance() * 0.5 - log_noise.mean()).exp();
        -0.5 * (((y - signal.mean()).square() + signal.variance()) * mean_precision + log_noise.mean() + TAU.ln())
    }

    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        let (signal, log_noise) = self.split(latent, cx);
        let outcome =
            |(weight, node): (f64, Var)| (weight, Outcome::normal(signal.mean(), signal.variance() + node.exp()));
        log_noise.predictive_quadrature().into_iter().map(outcome).collect()
    }
}
