//! The predictive distribution of one target at one row.

use super::bounded::Support;
use super::normals::Normals;
use dkp_core::engine::Family;
use std::cell::OnceCell;

/// A difference of probabilities that is smaller than this has lost too many digits.
const RESOLVED: f64 = 1e-9;

/// Σₖ wₖ p(y | θₖ), in the model's units.
#[derive(Clone, Copy)]
pub(super) struct Mixture<'a> {
    pub family: &'a dyn Family,
    pub weights: &'a [f64],
    /// Those of each component in turn.
    pub parameters: &'a [f64],
    /// `None` to search the whole real line for quantiles.
    pub support: Option<Support>,
    /// The least and the greatest value, each of which may have a probability of its own.
    pub range: (f64, f64),
    /// The components as Gaussians, if they are such, once a probability has been asked for.
    pub normals: &'a OnceCell<Option<Normals>>,
}

impl Mixture<'_> {
    fn components(&self) -> impl Iterator<Item = (f64, &[f64])> {
        self.weights.iter().copied().zip(self.parameters.chunks_exact(self.parameters.len() / self.weights.len()))
    }

    /// The mean, and the variance, which includes the spread of the components' means.
    pub fn moments(&self) -> (f64, f64) {
        let (mut mass, mut mean, mut scatter) = (0.0, 0.0, 0.0);
        for (weight, parameters) in self.components() {
            let (own_mean, own_variance) = self.family.moments(parameters);
            let gap = own_mean - mean;
            mass += weight;
            mean += gap * weight / mass;
            scatter += weight * (own_variance + gap * (own_mean - mean));
        }
        (mean, scatter / mass)
    }

    fn as_normals(&self) -> Option<Normals> {
        let mut normals = Normals::default();
        for (weight, parameters) in self.components() {
            self.family.normals(parameters, &mut |share, mean, deviation| normals.add(weight * share, mean, deviation));
        }
        normals.are_usable().then_some(normals)
    }

    fn normals(&self) -> Option<&Normals> {
        self.normals.get_or_init(|| self.as_normals()).as_ref()
    }

    /// Whether F is known to rise everywhere and never to jump, so that it is the inverse of the quantile.
    pub fn is_smooth(&self) -> bool {
        self.support.is_none() && self.range == (f64::NEG_INFINITY, f64::INFINITY) && self.normals().is_some()
    }

    pub fn cdf(&self, y: f64) -> f64 {
        if let Some(normals) = self.normals() {
            return normals.cdf(y);
        }
        self.components().map(|(weight, parameters)| weight * self.family.cdf(parameters, y)).sum()
    }

    pub fn log_density(&self, y: f64) -> f64 {
        ln_weighted_sum(self.components().map(|(weight, parameters)| (weight, self.family.log_density(parameters, y))))
    }

    /// P(Y < `lower`) and P(Y ≤ `upper`), where either bound may be infinite.
    pub fn probabilities_of(&self, lower: f64, upper: f64) -> (f64, f64) {
        let excluded = if self.family.is_discrete() { lower.ceil() - 1.0 } else { lower.next_down() };
        let below = if lower.is_finite() { self.cdf(excluded) } else { 0.0 };
        (below, if upper.is_finite() { self.cdf(upper) } else { 1.0 })
    }

    /// ln P(lower ≤ Y ≤ upper), where one bound may be infinite.
    pub fn log_probability(&self, lower: f64, upper: f64) -> f64 {
        let (is_discrete, (below, up_to)) = (self.family.is_discrete(), self.probabilities_of(lower, upper));
        if up_to - below > RESOLVED {
            return (up_to - below).ln();
        }

        // Far in a tail, the density is summed from the nearer bound outwards, over pieces that widen slowly.
        let (near, direction) = if below > 0.5 { (lower, 1.0) } else { (upper, -1.0) };
        let mut terms = Vec::new();
        let mut distance = 0.0;
        while distance < upper - lower + f64::from(is_discrete) && distance < 1e6 * (1.0 + near.abs()) {
            let (length, place) = if is_discrete {
                let length = (0.05 * distance).floor().max(1.0);
                (length, (distance + 0.5 * length).floor())
            } else {
                let length = (0.05 * distance).max(1e-7 * near.abs().max(1e-3)).min(upper - lower - distance);
                (length, distance + 0.5 * length)
            };
            terms.push((length, self.log_density(near + direction * place)));
            distance = (distance + length).max(distance.next_up());
        }
        ln_weighted_sum(terms.into_iter())
    }

    /// The least y with P(Y ≤ y) ≥ `probability`. `score` is the standard normal's quantile, which gives a first guess.
    pub fn quantile(&self, probability: f64, score: f64) -> f64 {
        if let Some(support) = self.support {
            return support.quantile(self, probability);
        }
        let (lower, upper) = self.range;
        // The bounds reach a family through other arithmetic, so they are tried from just inside.
        let margin = |bound: f64| 1e-12 * (1.0 + bound.abs());
        if lower.is_finite() && self.cdf(lower + margin(lower)) >= probability {
            return lower;
        }
        if upper.is_finite() && self.cdf(upper - margin(upper)) < probability {
            return upper;
        }
        if let Some(quantile) = self.normals().and_then(|normals| normals.quantile(probability, score)) {
            return quantile;
        }
        let (mean, variance) = self.moments();
        let (centre, spread) = if variance.is_finite() { (mean, variance.sqrt().max(1e-12)) } else { (0.0, 1.0) };
        let guess = centre + score * spread;
        let excess = |y: f64| self.cdf(y) - probability;
        if self.family.is_discrete() {
            let (low, high) = bracket(excess, guess, spread);
            return self.least_count(low.0.floor(), high.0.floor(), probability);
        }
        find_root(excess, guess, spread, 1e-11 * probability.min(1.0 - probability))
    }

    /// The least count with P(Y ≤ count) ≥ `probability`, which is above `low` and at most `high`.
    pub fn least_count(&self, mut low: f64, mut high: f64, probability: f64) -> f64 {
        while high - low > 1.0 && high < 1e15 {
            let middle = (0.5 * (low + high)).floor();
            if self.cdf(middle) < probability { low = middle } else { high = middle }
        }
        high
    }

    /// The continuous ranked probability score, ∫ (F(z) − \[z ≥ y\])² dz.
    pub fn crps(&self, y: f64) -> f64 {
        const PIECES: i32 = 24;
        const NEGLIGIBLE: f64 = 1e-10;
        const QUARTILE: f64 = 0.674_489_750_196;
        if let Some(support) = self.support {
            return support.crps(self, y);
        }
        if let Some(score) = self.normals().and_then(|normals| normals.crps(y)) {
            return score;
        }
        if self.family.is_discrete() {
            let (low, high) = (self.quantile(1e-6, -4.75), self.quantile(1.0 - 1e-6, 4.75));
            if high - low < 500.0 {
                return self.crps_by_count(low, y, 1.0 - 1e-6);
            }
        }
        // The pieces are fine in the bulk, and widen fast in the tails.
        let (low, high) = (self.quantile(0.25, -QUARTILE), self.quantile(0.75, QUARTILE));
        let (lower, upper) = self.range;
        // Where much of the probability lies on a bound, the quartiles say nothing of the spread of the rest.
        let width = if low > lower && high < upper { high - low } else { (high - low).max(self.moments().1.sqrt()) };
        let edge = |piece: i32| (0.5 * (low + high) + width * (f64::from(piece) * 0.25).sinh()).clamp(lower, upper);
        let mut inside = 0.0;
        for direction in [-1, 1] {
            for piece in 0..PIECES {
                let (near, far) = (edge(direction * piece), edge(direction * (piece + 1)));
                let score = if near == far { 0.0 } else { self.crps_piece(near.min(far), near.max(far), y) };
                inside += score;
                // Past y, the integrand only falls.
                if f64::from(direction) * (near - y) > 0.0 && score < NEGLIGIBLE * (far - near).abs() {
                    break;
                }
            }
        }
        inside + (edge(-PIECES) - y).max(0.0) + (y - edge(PIECES)).max(0.0)
    }

    /// The score, summed from the count `low` until P(Y ≤ count) has reached `enough`.
    pub fn crps_by_count(&self, low: f64, y: f64, enough: f64) -> f64 {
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

    /// One piece of the score, by a two-point Gauss rule that breaks at y.
    pub fn crps_piece(&self, from: f64, to: f64, y: f64) -> f64 {
        if from < y && y < to {
            return self.crps_piece(from, y, y) + self.crps_piece(y, to, y);
        }
        let squared_gap = |z: f64| (self.cdf(z) - f64::from(z >= y)).powi(2);
        let (middle, half) = (0.5 * (from + to), 0.5 * (to - from));
        half * (squared_gap(middle - half / 3f64.sqrt()) + squared_gap(middle + half / 3f64.sqrt()))
    }
}

/// ln Σ weight × exp(term), without overflow.
fn ln_weighted_sum(terms: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut largest, mut sum) = (f64::MIN, 0.0);
    for (weight, term) in terms {
        if term > largest {
            sum *= (largest - term).exp();
            largest = term;
        }
        sum += weight * (term - largest).exp();
    }
    largest + sum.ln()
}

/// Two points, each with its value, between which an increasing function crosses zero.
pub(super) fn bracket(function: impl Fn(f64) -> f64, guess: f64, spread: f64) -> ((f64, f64), (f64, f64)) {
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
pub(super) fn find_root(function: impl Fn(f64) -> f64, guess: f64, spread: f64, tolerance: f64) -> f64 {
    let (mut low, mut high) = bracket(&function, guess, spread);
    let mut guess = high;
    let mut moved_low = None;
    for _ in 0..100 {
        if guess.1.abs() <= tolerance || high.0 - low.0 <= 1e-13 * spread {
            break;
        }
        let x = low.0 - low.1 * (high.0 - low.0) / (high.1 - low.1);
        guess = (x, function(x));
        let (moved, retained) = if guess.1 < 0.0 { (&mut low, &mut high) } else { (&mut high, &mut low) };
        *moved = guess;
        if moved_low.replace(guess.1 < 0.0) == Some(guess.1 < 0.0) {
            retained.1 *= 0.5;
        }
    }
    guess.0
}
