//! The quantiles of a mixture.

use super::bounded::Support;
use super::mixture::Mixture;
use dkp_core::statrs::function::erf::erf_inv;

/// Probabilities on a support are integrated to about this accuracy, so a quantile is sought no further.
const TOLERANCE: f64 = 1e-9;
/// The targets are standardised, so a variance above this comes from a tail, and says nothing of where the quantiles are.
const TELLING_VARIANCE: f64 = 1e6;

impl Mixture<'_> {
    /// The least y with P(Y ≤ y) ≥ `probability`.
    pub fn quantile(&self, probability: f64) -> f64 {
        let holds_it = |&bound: &f64| self.cdf(bound) >= probability && self.chance_below(bound) < probability;
        if let Some(bound) = self.bounds().find(holds_it) {
            return bound;
        }
        // The standard normal's quantile gives a first guess.
        let score = (std::f64::consts::SQRT_2 * erf_inv(2.0 * probability - 1.0)).clamp(-8.0, 8.0);
        if let Some(support) = self.support {
            return self.stretched_quantile(support, probability, score);
        }
        if let Some(quantile) = self.normals().and_then(|normals| normals.quantile(probability, score)) {
            return quantile;
        }
        let (mean, variance) = self.moments();
        let (centre, spread) =
            if variance < TELLING_VARIANCE { (mean, variance.sqrt().max(1e-12)) } else { (0.0, 1.0) };
        let guess = centre + score * spread;
        let excess = |y: f64| self.cdf(y) - probability;
        if self.is_discrete() {
            let (low, high) = bracket(excess, guess, spread);
            return self.least_count(low.0.floor(), high.0.floor(), probability);
        }
        find_root(excess, guess, spread, 1e-11 * probability.min(1.0 - probability))
    }

    fn stretched_quantile(&self, support: Support, probability: f64, score: f64) -> f64 {
        let (centre, spread) = support.guess(self.moments());
        let guess = centre + score * spread;
        let excess = |t: f64| self.cdf(support.unstretch(t)) - probability;
        if support != Support::Counts {
            let tolerance = TOLERANCE * probability.min(1.0 - probability);
            return support.unstretch(find_root(excess, guess, spread, tolerance));
        }
        let (low, high) = bracket(excess, guess.max(0.0), spread);
        self.least_count(support.unstretch(low.0), support.unstretch(high.0), probability)
    }

    /// The least count with P(Y ≤ count) ≥ `probability`, which is above `low` and at most `high`.
    fn least_count(&self, mut low: f64, mut high: f64, probability: f64) -> f64 {
        while high - low > 1.0 && high < 1e15 {
            let middle = (0.5 * (low + high)).floor();
            if self.cdf(middle) < probability { low = middle } else { high = middle }
        }
        high
    }
}

/// Two points, each with its value, between which an increasing function crosses zero.
fn bracket(function: impl Fn(f64) -> f64, guess: f64, spread: f64) -> ((f64, f64), (f64, f64)) {
    let point = |x: f64| (x, function(x));
    let mut near = point(guess);
    let mut stride = 0.1 * spread;
    loop {
        let far = point(near.0 - stride.copysign(near.1));
        if (far.1 < 0.0) != (near.1 < 0.0) || !far.0.is_finite() {
            return if far.0 < near.0 { (far, near) } else { (near, far) };
        }
        near = far;
        stride *= 4.0;
    }
}

/// Where an increasing function is within `tolerance` of zero, by the Illinois method: false position, halving the value
/// at an end that keeps being retained.
fn find_root(function: impl Fn(f64) -> f64, guess: f64, spread: f64, tolerance: f64) -> f64 {
    let (mut low, mut high) = bracket(&function, guess, spread);
    let mut guess = high;
    let mut moved_low = None;
    for round in 0..130 {
        if guess.1.abs() <= tolerance || high.0 - low.0 <= 1e-13 * spread {
            break;
        }
        // Between two distant modes the function is flat, and false position stalls.
        let share = if round < 30 { low.1 / (low.1 - high.1) } else { 0.5 };
        let x = low.0 + share * (high.0 - low.0);
        guess = (x, function(x));
        let (moved, retained) = if guess.1 < 0.0 { (&mut low, &mut high) } else { (&mut high, &mut low) };
        *moved = guess;
        if moved_low.replace(guess.1 < 0.0) == Some(guess.1 < 0.0) {
            retained.1 *= 0.5;
        }
    }
    guess.0
}
