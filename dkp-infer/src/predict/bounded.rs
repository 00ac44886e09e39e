//! Quantiles and scores of a mixture whose values are bounded.
//!
//! Such a mixture can span many orders of magnitude, so both are found on a scale that stretches it over the real line.

use super::mixture::{Mixture, find_root};
use dkp_core::TargetKind;
use dkp_core::statrs::function::erf::erf_inv;

/// Probabilities are integrated to about this accuracy, so a quantile is sought no further.
const TOLERANCE: f64 = 1e-9;
/// A tail with this mass adds nothing to a score, which takes its square.
const FAINT: f64 = 1e-5;
/// A score sums over this many counts one by one.
const SUMMED_COUNTS: f64 = 100.0;
/// The fewest and the most pieces of a score on each side of the centre.
const FEWEST_PIECES: i32 = 7;
const PIECES: i32 = 32;

/// Where a target's values lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Support {
    Counts,
    /// From zero up; zero may have a probability of its own.
    Amounts,
    Proportions,
}

impl Support {
    pub fn of(kind: TargetKind) -> Option<Self> {
        match kind {
            TargetKind::Count => Some(Self::Counts),
            TargetKind::Positive | TargetKind::NonNegative => Some(Self::Amounts),
            TargetKind::Proportion => Some(Self::Proportions),
            _ => None,
        }
    }

    fn stretch(self, y: f64) -> f64 {
        match self {
            Self::Counts => y.ln_1p(),
            Self::Amounts => y.ln(),
            Self::Proportions => (y / (1.0 - y)).ln(),
        }
    }

    fn unstretch(self, t: f64) -> f64 {
        match self {
            Self::Counts => t.exp_m1().round(),
            Self::Amounts => t.exp(),
            Self::Proportions => 1.0 / (1.0 + (-t).exp()),
        }
    }

    /// The centre and the spread, once stretched, of a distribution with these moments, were it log-normal.
    fn guess(self, (mean, variance): (f64, f64)) -> (f64, f64) {
        let size = match self {
            Self::Counts => 1.0 + mean,
            Self::Amounts => mean,
            Self::Proportions => mean * (1.0 - mean),
        };
        let spread = (variance / size / size).ln_1p().sqrt().max(1e-9);
        let skew = if self == Self::Proportions { 0.0 } else { 0.5 * spread * spread };
        let centre = self.stretch(mean) - skew;
        if centre.is_finite() && spread < 5.0 { (centre, spread) } else { (0.0, 1.0) }
    }

    /// The least y with P(Y ≤ y) ≥ `probability`.
    pub fn quantile(self, mixture: &Mixture<'_>, probability: f64) -> f64 {
        if mixture.cdf(0.0) >= probability {
            return 0.0;
        }
        let (centre, spread) = self.guess(mixture.moments());
        let score = std::f64::consts::SQRT_2 * erf_inv(2.0 * probability - 1.0);
        let guess = centre + score.clamp(-8.0, 8.0) * spread;
        let excess = |t: f64| mixture.cdf(self.unstretch(t)) - probability;
        if self != Self::Counts {
            let tolerance = TOLERANCE * probability.min(1.0 - probability);
            return self.unstretch(find_root(excess, guess, spread, tolerance));
        }
        let (low, high) = super::mixture::bracket(excess, guess.max(0.0), spread);
        mixture.least_count(self.unstretch(low.0), self.unstretch(high.0), probability)
    }

    /// The continuous ranked probability score, ∫ (F(z) − \[z ≥ y\])² dz.
    pub fn crps(self, mixture: &Mixture<'_>, y: f64) -> f64 {
        if self == Self::Counts && mixture.cdf(SUMMED_COUNTS) > 1.0 - FAINT {
            return mixture.crps_by_count(0.0, y, 1.0 - FAINT);
        }
        // The pieces are fine between the quartiles of the values above zero, and widen fast beyond them.
        let zero = mixture.cdf(0.0).min(1.0 - FAINT);
        let [low, high] = [0.25, 0.75].map(|share| self.quantile(mixture, zero + share * (1.0 - zero)));
        let high = if self == Self::Counts { high.max(low + 1.0) } else { high };
        let [low, high] = [low, high].map(|quartile| self.stretch(quartile).clamp(-700.0, 700.0));
        let edge = |piece: i32| {
            let t = 0.5 * (low + high) + (high - low) * (f64::from(piece) * 0.25).sinh();
            self.unstretch(t.min(700.0)).max(0.0)
        };

        // Even a normal distribution has some mass beyond the first few pieces.
        let outer = || FEWEST_PIECES..PIECES;
        let first = -outer().find(|&piece| mixture.cdf(edge(-piece)) < zero + FAINT).unwrap_or(PIECES);
        let last = outer().find(|&piece| mixture.cdf(edge(piece)) > 1.0 - FAINT).unwrap_or(PIECES);
        let inside: f64 = (first..last).map(|piece| mixture.crps_piece(edge(piece), edge(piece + 1), y)).sum();
        mixture.crps_piece(0.0, edge(first), y) + inside + (y - edge(last)).max(0.0)
    }
}
