//! Amounts that are often exactly zero.

use super::{Gamma, column_means, moments_of, start_targets};
use dkp_core::{Constraint, Context, Latent, Likelihood, LogTails, Outcome, TargetKind, Var};

const TRAINING_NODES: usize = 12;
/// Φ⁻¹(p) is near this multiple of ln(p / (1 − p)).
const PROBIT_PER_LOGIT: f64 = 0.6;

dkp_core::settings! {
    /// y is above zero with the probability Φ(g + c), and is then [`Gamma`] with the mean exp(f + b). Otherwise it is zero.
    ///
    /// Each target has two latent functions: first come all the f, then all the g. b, c and the gamma's shape are learned for
    /// each target.
    pub struct Hurdle {
        /// Sets where the gamma's shape starts.
        shape: f64 = 2.0,
    }
}

impl Hurdle {
    fn amount(&self) -> Gamma {
        Gamma::new().shape(self.shape)
    }

    /// The outcome for a known f, with g + c integrated out.
    fn outcome_given(&self, f: Var, gate: &Latent, cx: &Context) -> Outcome {
        let score = gate.mean() / (gate.variance() + 1.0).sqrt();
        self.amount().outcome_or_zero(f, (-score).normal_ln_cdf().exp(), score.normal_ln_cdf().exp(), cx)
    }
}

/// The distributions of f and of g + c.
fn split(latent: &Latent, cx: &Context) -> (Latent, Latent) {
    let targets = cx.signature().targets();
    let share = column_means(start_targets(cx).select(1.0, 0.0)).clamp(0.01, 0.99);
    let offset = cx.parameter("positive_offset", Constraint::Real, (share / (1.0 - share)).ln() * PROBIT_PER_LOGIT);
    let gate = latent.columns(targets..2 * targets);
    (latent.columns(0..targets), Latent::new(gate.mean() + offset, gate.variance()))
}

#[typetag::serde(name = "dkp.hurdle")]
impl Likelihood for Hurdle {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let (size, gate) = split(&Latent::new(f, Var::scalar(0.0)), cx);
        let amount = self.amount().log_density(size.mean(), y, cx);
        (gate.mean() * y.select(1.0, -1.0)).normal_ln_cdf() + y.select(amount, 0.0)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        let (size, gate) = split(&Latent::new(f, Var::scalar(0.0)), cx);
        self.outcome_given(size.mean(), &gate, cx)
    }

    fn targets(&self) -> TargetKind {
        TargetKind::NonNegative
    }

    fn latent_width(&self, targets: usize) -> usize {
        2 * targets
    }

    fn start(&self, y: Var) -> Var {
        let is_positive = y.select(1.0, 0.0);
        self.amount().start(y).beside((is_positive - column_means(is_positive)) * 2.0)
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        let (size, gate) = split(latent, cx);
        let sign = y.select(1.0, -1.0);
        let nodes = gate.quadrature(TRAINING_NODES).into_iter();
        let side: Var = nodes.map(|(weight, score)| (score * sign).normal_ln_cdf() * weight).sum();
        side + y.select(self.amount().expected_log_density(&size, y, cx), 0.0)
    }

    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        let (size, gate) = split(latent, cx);
        size.integrate(cx, |f| self.outcome_given(f, &gate, cx))
    }

    fn signal(&self, latent: &Latent, cx: &Context) -> Option<Latent> {
        let (size, gate) = split(latent, cx);
        let amount = self.amount().signal(&size, cx)?;
        let chance = moments_of(&gate, TRAINING_NODES, |score| score.normal_ln_cdf().exp());
        let mean_square = amount.variance() + amount.mean().square();
        let variance = amount.variance() * chance.mean().square() + mean_square * chance.variance();
        Some(size.with_moments(amount.mean() * chance.mean(), variance))
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        let (size, gate) = split(&Latent::new(f, Var::scalar(0.0)), cx);
        let sides = LogTails::normal(-gate.mean());
        let (zero, positive) = (sides.below(), sides.above());
        let amount = self.amount().log_tails(size.mean(), y, cx)?;
        let zero_or_small = zero + (positive + amount.below() - zero).softplus();
        Some(LogTails::new(y.select(zero_or_small, zero), positive + y.select(amount.above(), 0.0)))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
