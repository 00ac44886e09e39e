//! Counts.

use super::{column_means, start_targets, tails};
use dkp_core::statrs::distribution;
use dkp_core::{Constraint, Context, Latent, Likelihood, LogTails, Outcome, TargetKind, Var};

dkp_core::settings! {
    /// y ~ Poisson(exp(f + b)), with an offset b learned for each target, which starts at the mean log count.
    pub struct Poisson {}
}

fn mean_log(counts: Var) -> Var {
    column_means((counts + 0.5).ln())
}

pub(super) fn offset(cx: &Context) -> Var {
    cx.parameter("offset", Constraint::Real, mean_log(start_targets(cx)))
}

#[typetag::serde(name = "poisson")]
impl Likelihood for Poisson {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        self.expected_log_density(&Latent::new(f, Var::scalar(0.0)), y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        Outcome::counts([(f + offset(cx)).exp()], |[rate]| distribution::Poisson::new(rate.max(f64::MIN_POSITIVE)).ok())
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Count
    }

    fn start(&self, y: Var) -> Var {
        (y + 0.5).ln() - mean_log(y)
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        let log_rate = latent.mean() + offset(cx);
        y * log_rate - (log_rate + latent.variance() * 0.5).exp() - (y + 1.0).ln_gamma()
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        // There are at most y events by the time λ exactly if event y + 1 comes after it.
        let arrival = tails::gamma(y + 1.0, f + offset(cx));
        Some(LogTails::new(arrival.above(), arrival.below()))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
