//! Positive numbers whose deviation is proportional to their mean.

use super::{ln_or_zero, per_target, start_targets, tails};
use dkp_core::engine::Family;
use dkp_core::statrs::function::gamma::{checked_gamma_lr, ln_gamma};
use dkp_core::{Constraint, Context, Latent, Likelihood, LogTails, Outcome, TargetKind, Var};

dkp_core::settings! {
    /// y ~ Gamma with the mean exp(f + b) and the shape k, so that its variance is mean² / k. b and k are learned for each
    /// target.
    pub struct Gamma {
        /// Sets where k starts.
        shape: f64 = 2.0,
    }
}

impl Gamma {
    /// f + b, and k. b starts at the log of the mean of the positive targets.
    fn log_mean_and_shape(&self, f: Var, cx: &Context) -> (Var, Var) {
        let y = start_targets(cx);
        let mean = (y.column_sums() + 1.0) / (y.select(1.0, 0.0).column_sums() + 1.0);
        (f + cx.parameter("offset", Constraint::Real, mean.ln()), per_target("shape", self.shape, cx))
    }

    /// This distribution with the probability `positive`, and otherwise zero. `zero` is 1 − `positive`, given apart so that
    /// neither is rounded away.
    pub(super) fn outcome_or_zero(&self, f: Var, zero: Var, positive: Var, cx: &Context) -> Outcome {
        let (log_mean, shape) = self.log_mean_and_shape(f, cx);
        Outcome::new(GammaOrZero, [log_mean, shape, zero, positive])
    }
}

#[typetag::serde(name = "dkp.gamma")]
impl Likelihood for Gamma {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        self.expected_log_density(&Latent::new(f, Var::scalar(0.0)), y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        self.outcome_or_zero(f, Var::scalar(0.0), Var::scalar(1.0), cx)
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Positive
    }

    fn start(&self, y: Var) -> Var {
        // A gamma's small values lie far below its mean, and a start that low would be charged y / mean by the next row.
        ln_or_zero(y).max(-2.0)
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        let (log_mean, shape) = self.log_mean_and_shape(latent.mean(), cx);
        let log_ratio = ln_or_zero(y) - log_mean;
        let expected_ratio = (log_ratio + latent.variance() * 0.5).exp();
        shape * (shape.ln() + log_ratio - expected_ratio) - shape.ln_gamma() - ln_or_zero(y)
    }

    fn signal(&self, latent: &Latent, cx: &Context) -> Option<Latent> {
        Some(super::exponential_moments(latent, self.log_mean_and_shape(Var::scalar(0.0), cx).0))
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        let (log_mean, shape) = self.log_mean_and_shape(f, cx);
        Some(tails::gamma(shape, ln_or_zero(y) - log_mean + shape.ln()))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}

/// Zero, or else a gamma distribution. Its "density" at zero is that value's probability.
#[derive(Debug)]
struct GammaOrZero;

impl Family for GammaOrZero {
    fn moments(&self, parameters: &[f64]) -> (f64, f64) {
        let &[log_mean, shape, zero, positive] = parameters else { return (f64::NAN, f64::NAN) };
        (positive * log_mean.exp(), positive * (2.0 * log_mean).exp() * (1.0 / shape + zero))
    }

    fn cdf(&self, parameters: &[f64], y: f64) -> f64 {
        let &[log_mean, shape, zero, positive] = parameters else { return f64::NAN };
        if y < 0.0 {
            return 0.0;
        }
        let scaled = shape * (y.ln() - log_mean).exp();
        // Only zero and infinity are refused.
        zero + positive * checked_gamma_lr(shape, scaled).unwrap_or(scaled.min(1.0))
    }

    fn log_density(&self, parameters: &[f64], y: f64) -> f64 {
        let &[log_mean, shape, zero, positive] = parameters else { return f64::NAN };
        if y <= 0.0 {
            return if y == 0.0 { zero.ln() } else { f64::NEG_INFINITY };
        }
        let log_ratio = y.ln() - log_mean;
        positive.ln() + shape * (shape.ln() + log_ratio - log_ratio.exp()) - ln_gamma(shape) - y.ln()
    }
}
