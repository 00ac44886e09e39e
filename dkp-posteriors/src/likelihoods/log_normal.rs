//! Positive numbers whose logarithm has Gaussian noise.

use super::{ln_or_zero, per_target};
use dkp_core::statrs::distribution;
use dkp_core::{Constraint, Context, Latent, Likelihood, LogTails, Outcome, TargetKind, Var};
use std::f64::consts::TAU;

dkp_core::settings! {
    /// ln y ~ N(f + b, σ²), with b and σ² learned for each target. The mean of y is exp(f + b + σ²/2).
    pub struct LogNormal {
        /// Sets where σ² starts.
        variance: f64 = 0.1,
    }
}

impl LogNormal {
    /// f + b, and σ².
    fn location_and_noise(&self, f: Var, cx: &Context) -> (Var, Var) {
        let offset = cx.parameter("offset", Constraint::Real, Var::full((1, cx.signature().targets()), 0.0));
        (f + offset, per_target("variance", self.variance, cx))
    }
}

fn log_normal(location: Var, variance: Var) -> Outcome {
    let parameters = [location, variance.sqrt()];
    Outcome::continuous(parameters, |[location, scale]| distribution::LogNormal::new(location, scale).ok())
}

#[typetag::serde(name = "dkp.log-normal")]
impl Likelihood for LogNormal {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        self.expected_log_density(&Latent::new(f, Var::scalar(0.0)), y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        let (location, noise) = self.location_and_noise(f, cx);
        log_normal(location, noise)
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Positive
    }

    fn start(&self, y: Var) -> Var {
        ln_or_zero(y)
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        let (location, noise) = self.location_and_noise(latent.mean(), cx);
        let log_y = ln_or_zero(y);
        let squared_error = (log_y - location).square() + latent.variance();
        -0.5 * (squared_error / noise + (noise * TAU).ln()) - log_y
    }

    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        let (location, noise) = self.location_and_noise(latent.mean(), cx);
        vec![(1.0, log_normal(location, latent.variance() + noise))]
    }

    fn signal(&self, latent: &Latent, cx: &Context) -> Option<Latent> {
        let (offset, noise) = self.location_and_noise(Var::scalar(0.0), cx);
        Some(super::exponential_moments(latent, offset + 0.5 * noise))
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        let (location, noise) = self.location_and_noise(f, cx);
        Some(LogTails::normal((ln_or_zero(y) - location) / noise.sqrt()))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
