//! The continuous ranked probability score of a mixture, ∫ (F(z) − \[z ≥ y\])² dz.

use super::bounded::Support;
use super::mixture::Mixture;

/// A tail with this mass adds nothing to a score, which takes its square.
const FAINT: f64 = 1e-5;
/// A score sums over this many counts one by one.
const SUMMED_COUNTS: f64 = 100.0;
/// The fewest and the most pieces on each side of the centre, on a stretched scale; and the most on the real line.
const FEWEST_PIECES: i32 = 7;
const STRETCHED_PIECES: i32 = 32;
const PIECES: i32 = 96;
/// A piece is halved, at most so many times, while F departs from a parabola by more than this.
const HALVINGS: u32 = 16;
const UNEVEN: f64 = 1e-3;

impl Mixture<'_> {
    pub fn crps(&self, y: f64) -> f64 {
        if let Some(support) = self.support {
            return self.stretched_crps(support, y);
        }
        if let Some(score) = self.normals().and_then(|normals| normals.crps(y)) {
            return score;
        }
        if self.is_discrete() {
            let (low, high) = (self.quantile(1e-6), self.quantile(1.0 - 1e-6));
            if high - low < 500.0 {
                return self.crps_by_count(low, y, 1.0 - 1e-6);
            }
        }
        // The pieces are fine in the bulk, and widen fast in the tails.
        let (low, high, (lower, upper)) = (self.quantile(0.25), self.quantile(0.75), self.range());
        // Where much of the probability lies on a bound, the quartiles say nothing of the spread of the rest.
        let is_on_bound = self.bounds().any(|bound| bound == low || bound == high);
        let width = if is_on_bound { (high - low).max(self.moments().1.sqrt().min(1.0)) } else { high - low };
        let edge = |piece: i32| (0.5 * (low + high) + width * (f64::from(piece) * 0.25).sinh()).clamp(lower, upper);
        let mut inside = 0.0;
        for direction in [-1, 1] {
            for piece in 0..PIECES {
                let (near, far) = (edge(direction * piece), edge(direction * (piece + 1)));
                if near == far {
                    break;
                }
                let score = self.crps_piece(near.min(far), near.max(far), y, HALVINGS);
                inside += score;
                // Past y, the integrand only falls.
                if f64::from(direction) * (near - y) > 0.0 && score < FAINT * FAINT * (far - near).abs() {
                    break;
                }
            }
        }
        inside + (edge(-PIECES) - y).max(0.0) + (y - edge(PIECES)).max(0.0)
    }

    fn stretched_crps(&self, support: Support, y: f64) -> f64 {
        if support == Support::Counts && self.cdf(SUMMED_COUNTS) > 1.0 - FAINT {
            return self.crps_by_count(0.0, y, 1.0 - FAINT);
        }
        // The pieces are fine between the quartiles of the values above zero, and widen fast beyond them.
        let zero = self.cdf(0.0).min(1.0 - FAINT);
        let [low, high] = [0.25, 0.75].map(|share| self.quantile(zero + share * (1.0 - zero)));
        let high = if support == Support::Counts { high.max(low + 1.0) } else { high };
        let [low, high] = [low, high].map(|quartile| support.stretch(quartile).clamp(-700.0, 700.0));
        let edge = |piece: i32| {
            let t = 0.5 * (low + high) + (high - low) * (f64::from(piece) * 0.25).sinh();
            support.unstretch(t.min(700.0)).max(0.0)
        };

        // Even a normal distribution has some mass beyond the first few pieces.
        let outer = || FEWEST_PIECES..STRETCHED_PIECES;
        let first = -outer().find(|&piece| self.cdf(edge(-piece)) < zero + FAINT).unwrap_or(STRETCHED_PIECES);
        let last = outer().find(|&piece| self.cdf(edge(piece)) > 1.0 - FAINT).unwrap_or(STRETCHED_PIECES);
        let inside: f64 = (first..last).map(|piece| self.crps_piece(edge(piece), edge(piece + 1), y, HALVINGS)).sum();
        self.crps_piece(0.0, edge(first), y, HALVINGS) + inside + (y - edge(last)).max(0.0)
    }

    /// The score, summed from the count `low` until P(Y ≤ count) has reached `enough`.
    fn crps_by_count(&self, low: f64, y: f64, enough: f64) -> f64 {
        let mut total = (low - y).max(0.0);
        let mut count = low;
        let mut probability = self.cdf(count);
        while probability < enough {
            total += (probability - f64::from(count >= y)).powi(2);
            count += 1.0;
            probability = self.cdf(count);
        }
        total + (y - count).max(0.0)
    }

    /// One piece of the score, by a two-point Gauss rule that breaks wherever the integrand may jump.
    fn crps_piece(&self, from: f64, to: f64, y: f64, halvings: u32) -> f64 {
        let cut_at = |cut, halvings| self.crps_piece(from, cut, y, halvings) + self.crps_piece(cut, to, y, halvings);
        if let Some(jump) = self.bounds().chain([y]).find(|&jump| from < jump && jump < to) {
            return cut_at(jump, halvings);
        }
        let (middle, half, root) = (0.5 * (from + to), 0.5 * (to - from), 3f64.sqrt());
        let [early, late] = [middle - half / root, middle + half / root].map(|z| self.cdf(z));
        // The quartiles set the pieces, and one term may be far narrower than that.
        if self.has_several_terms() && halvings > 0 && from < to {
            let rise = self.chance_below(to) - self.cdf(from);
            let cut = if self.is_discrete() { middle.floor() } else { middle };
            if (rise - root * (late - early)).abs() > UNEVEN && from < cut {
                return cut_at(cut, halvings - 1);
            }
        }
        let step = f64::from(middle >= y);
        half * ((early - step).powi(2) + (late - step).powi(2))
    }
}
