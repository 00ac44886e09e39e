//! Gaussian noise whose size depends on the input.

use super::signal_and_log_noise;
use dkp_core::statrs::distribution::Normal;
use dkp_core::{Context, Latent, Likelihood, LogTails, Outcome, Var};
use std::f64::consts::TAU;

dkp_core::settings! {
    /// y ~ N(f, σ² exp g). Each target has two latent functions: first come all the f, then all the g.
    pub struct Heteroscedastic {
        /// Sets where σ² starts, for a target of variance one.
        variance: f64 = 0.05,
    }
}

#[typetag::serde(name = "heteroscedastic")]
impl Likelihood for Heteroscedastic {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        self.expected_log_density(&Latent::new(f, Var::scalar(0.0)), y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        let (signal, log_noise) = signal_and_log_noise(&Latent::new(f, Var::scalar(0.0)), self.variance, cx);
        Outcome::normal(signal.mean(), log_noise.mean().exp())
    }

    fn latent_width(&self, targets: usize) -> usize {
        2 * targets
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        let (signal, log_noise) = signal_and_log_noise(latent, self.variance, cx);
        let mean_precision = (log_noise.variance() * 0.5 - log_noise.mean()).exp();
        -0.5 * (((y - signal.mean()).square() + signal.variance()) * mean_precision + log_noise.mean() + TAU.ln())
    }

    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        let (signal, log_noise) = signal_and_log_noise(latent, self.variance, cx);
        log_noise.integrate(cx, |log_variance| {
            let parameters = [signal.mean(), signal.variance(), log_variance.exp()];
            Outcome::continuous(parameters, |[mean, variance, noise]| Normal::new(mean, (variance + noise).sqrt()).ok())
        })
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        let (signal, log_noise) = signal_and_log_noise(&Latent::new(f, Var::scalar(0.0)), self.variance, cx);
        Some(LogTails::normal((y - signal.mean()) * (log_noise.mean() * -0.5).exp()))
    }
}
