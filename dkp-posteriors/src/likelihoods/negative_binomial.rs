//! Counts that scatter more than Poisson's.

use super::poisson::offset;
use super::{Poisson, per_target, tails};
use dkp_core::statrs::distribution;
use dkp_core::{Context, Latent, Likelihood, LogTails, Outcome, TargetKind, Var};

/// Added to α. On Poisson data α falls for ever, and ln Γ(1/α) would then round the rest of the density away.
const LEAST_DISPERSION: f64 = 1e-6;

dkp_core::settings! {
    /// y is negative binomial, with the mean μ = exp(f + b) and the variance μ + α μ². b and the dispersion α are learned for
    /// each target.
    pub struct NegativeBinomial {
        /// Sets where α starts.
        dispersion: f64 = 0.3,
    }
}

impl NegativeBinomial {
    /// The number of successes r = 1/α, and the log odds of a failure, ln(μ / r).
    fn successes_and_logit(&self, f: Var, cx: &Context) -> (Var, Var) {
        let dispersion = per_target("dispersion", self.dispersion, cx) + LEAST_DISPERSION;
        (1.0 / dispersion, f + offset(cx) + dispersion.ln())
    }
}

#[typetag::serde(name = "dkp.negative-binomial")]
impl Likelihood for NegativeBinomial {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let (successes, logit) = self.successes_and_logit(f, cx);
        let ways = (y + successes).ln_gamma() - successes.ln_gamma() - (y + 1.0).ln_gamma();
        ways + y * logit - (y + successes) * logit.softplus()
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        let (successes, logit) = self.successes_and_logit(f, cx);
        Outcome::discrete([successes, logit], |[successes, logit]| {
            let chance = (1.0 / (1.0 + logit.exp())).clamp(1e-150, 1.0 - f64::EPSILON);
            distribution::NegativeBinomial::new(successes, chance).ok()
        })
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Count
    }

    fn start(&self, y: Var) -> Var {
        Poisson::new().start(y)
    }

    fn signal(&self, latent: &Latent, cx: &Context) -> Option<Latent> {
        Some(super::exponential_moments(latent, offset(cx)))
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        let (successes, logit) = self.successes_and_logit(f, cx);
        Some(tails::beta(successes, y + 1.0, -logit))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
