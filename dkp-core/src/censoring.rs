//! Targets that are known only to lie between two bounds.

use crate::likelihood::training_points;
use crate::{Context, Latent, Model, Var};

/// Stands for ln 0, and is finite in single precision too.
const LOG_ZERO: f64 = -1e30;
/// The least difference between the log probabilities at two bounds, which rounding could otherwise make zero.
const LEAST_GAP: f64 = 1e-15;

/// The log probabilities on the two sides of some value y. Each should stay accurate where it is very negative.
#[derive(Clone, Copy, Debug)]
pub struct LogTails {
    below: Var,
    above: Var,
}

impl LogTails {
    /// ln P(Y ≤ y) and ln P(Y > y).
    pub fn new(below: Var, above: Var) -> Self {
        Self { below, above }
    }

    /// Those of a Gaussian, at `score` standard deviations above its mean.
    pub fn normal(score: Var) -> Self {
        Self::new(score.normal_ln_cdf(), (-score).normal_ln_cdf())
    }

    /// ln P(Y ≤ y).
    pub fn below(&self) -> Var {
        self.below
    }

    /// ln P(Y > y).
    pub fn above(&self) -> Var {
        self.above
    }

    /// ln P(lower < Y ≤ upper), where these are the tails at the lower bound. A bound is infinite where its flag is zero.
    pub fn up_to(self, upper: Self, has_lower: Var, has_upper: Var) -> Var {
        let lower = Self::new(has_lower.select(self.below, LOG_ZERO), has_lower.select(self.above, 0.0));
        let upper = Self::new(has_upper.select(upper.below, 0.0), has_upper.select(upper.above, LOG_ZERO));
        // The difference is taken in the nearer tail, where it loses no precision.
        let is_low = upper.below.less_than(lower.above);
        let whole = is_low.select(upper.below, lower.above);
        let excess = is_low.select(lower.below, upper.above);
        whole + (-(excess - whole).clamp(-80.0, -LEAST_GAP).exp_m1()).ln()
    }
}

impl Model {
    /// Records E\[ln P(lower < y ≤ upper | f)\] for each row, or gives `None` if the likelihood has no tails.
    ///
    /// The columns of `bounds` are lower, upper, and a flag for each that is zero where it is infinite. Unless some row
    /// has both, as `has_intervals` says, the tails are needed at only one bound of each.
    pub fn censored_fit(&self, latent: &Latent, bounds: Var, has_intervals: bool, cx: &Context) -> Option<Var> {
        let [lower, upper, has_lower, has_upper] = [0, 1, 2, 3].map(|column| bounds.columns(column..column + 1));
        let likelihood = self.likelihood();
        let means: Vec<Var> = [latent.mean()].into_iter().chain(latent.mirrored).collect();
        let expected = |cx: &Context| {
            let mut fit = Var::scalar(0.0);
            for &mean in &means {
                for (weight, f) in training_points(likelihood, &Latent::new(mean, latent.variance()), cx) {
                    let at_first = likelihood.log_tails(f, has_lower.select(lower, upper), cx)?;
                    let at_upper = if has_intervals { likelihood.log_tails(f, upper, cx)? } else { at_first };
                    fit += at_first.up_to(at_upper, has_lower, has_upper) * weight;
                }
            }
            Some(fit / means.len() as f64)
        };
        // The likelihood has charged its penalties with the fit of the rows that are not censored.
        cx.scope("likelihood", |cx| cx.without_penalties(expected))
    }
}
