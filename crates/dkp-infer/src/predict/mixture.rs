//! The predictive distribution of one target at one row.

use dkp_core::engine::Family;

/// Σₖ wₖ p(y | θₖ), in the model's units.
#[derive(Clone, Copy)]
pub(super) struct Mixture<'a> {
    pub family: &'a dyn Family,
    pub weights: &'a [f64],
    /// Those of each component in turn.
    pub parameters: &'a [f64],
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

    pub fn cdf(&self, y: f64) -> f64 {
        self.components().map(|(weight, parameters)| weight * self.family.cdf(parameters, y)).sum()
    }

    pub fn log_density(&self, y: f64) -> f64 {
        let (mut largest, mut sum) = (f64::MIN, 0.0);
        for (weight, parameters) in self.components() {
            let term = self.family.log_density(parameters, y);
            if term > largest {
                (sum, largest) = (sum * (largest - term).exp(), term);
            }
            sum += weight * (term - largest).exp();
        }
        largest + sum.ln()
    }

    /// The least y with P(Y ≤ y) ≥ `probability`. `score` is the standard normal's quantile, which gives a first guess.
    pub fn quantile(&self, probability: f64, score: f64) -> f64 {
        let (mean, variance) = self.moments();
        let (centre, spread) = if variance.is_finite() { (mean, variance.sqrt().max(1e-12)) } else { (0.0, 1.0) };
        let excess = |y: f64| (y, self.cdf(y) - probability);
        let (mut near, mut stride) = (excess(centre + score * spread), 0.1 * spread);
        let (mut low, mut high) = loop {
            let far = excess(near.0 - stride.copysign(near.1));
            if (far.1 < 0.0) != (near.1 < 0.0) || !far.0.is_finite() {
                break if far.0 < near.0 { (far, near) } else { (near, far) };
            }
            (near, stride) = (far, 4.0 * stride);
        };
        if self.family.is_discrete() {
            let (mut low, mut high) = (low.0.floor(), high.0.floor());
            while high - low > 1.0 && high < 1e15 {
                let middle = (0.5 * (low + high)).floor();
                if self.cdf(middle) < probability { low = middle } else { high = middle }
            }
            return high;
        }
        // The Illinois method: false position, halving the value at an end that keeps being retained.
        let (mut guess, mut moved_low) = (high, None);
        for _ in 0..100 {
            if guess.1.abs() <= 1e-11 * probability.min(1.0 - probability) || high.0 - low.0 <= 1e-13 * spread {
                break;
            }
            guess = excess(low.0 - low.1 * (high.0 - low.0) / (high.1 - low.1));
            let (moved, retained) = if guess.1 < 0.0 { (&mut low, &mut high) } else { (&mut high, &mut low) };
            *moved = guess;
            if moved_low.replace(guess.1 < 0.0) == Some(guess.1 < 0.0) {
                retained.1 *= 0.5;
            }
        }
        guess.0
    }

    /// The continuous ranked probability score, ∫ (F(z) − \[z ≥ y\])² dz.
    pub fn crps(&self, y: f64) -> f64 {
        const PIECES: i32 = 24;
        const QUARTILE: f64 = 0.674_489_750_196;
        let squared_gap = |z: f64| (self.cdf(z) - f64::from(z >= y)).powi(2);
        if self.family.is_discrete() {
            let (low, high) = (self.quantile(1e-6, -4.75), self.quantile(1.0 - 1e-6, 4.75));
            if high - low < 500.0 {
                let inside: f64 = (low as u64..high as u64).map(|count| squared_gap(count as f64)).sum();
                return inside + (low - y).max(0.0) + (y - high).max(0.0);
            }
        }
        // Two-point Gauss rules on pieces that are fine in the bulk, widen fast in the tails, and break at y.
        let (low, high) = (self.quantile(0.25, -QUARTILE), self.quantile(0.75, QUARTILE));
        let edge = |piece: i32| 0.5 * (low + high) + (high - low) * (f64::from(piece) * 0.25).sinh();
        let integral = |from: f64, to: f64| {
            let (middle, half) = (0.5 * (from + to), 0.5 * (to - from));
            half * (squared_gap(middle - half / 3f64.sqrt()) + squared_gap(middle + half / 3f64.sqrt()))
        };
        let pieces = (-PIECES..PIECES).map(|piece| (edge(piece), edge(piece + 1)));
        let inside =
            pieces.map(
                |(from, to)| if from < y && y < to { integral(from, y) + integral(y, to) } else { integral(from, to) },
            );
        inside.sum::<f64>() + (edge(-PIECES) - y).max(0.0) + (y - edge(PIECES)).max(0.0)
    }
}
