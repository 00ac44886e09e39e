//! The distribution function, quantiles and score of a mixture of Gaussians, which a prediction asks for at every row.

use dkp_core::statrs::function::erf::erfc;
use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::LazyLock;

/// Φ is tabulated from −`REACH` to `REACH`, beyond which its tails are below 10⁻⁵⁰.
const REACH: f64 = 16.0;
const POINTS_A_UNIT: f64 = 32.0;
const POINTS: usize = (2.0 * REACH * POINTS_A_UNIT) as usize;
const TERMS: usize = 6;

/// The Taylor series of Φ about each point, in units of the points' spacing. Half-way to the next, it is off by under 10⁻¹³.
static SERIES: LazyLock<[[f64; TERMS]; POINTS]> = LazyLock::new(|| std::array::from_fn(series));

/// The n-th derivative of Φ is (−1)ⁿ⁻¹ Heₙ₋₁ φ, where He are the Hermite polynomials.
fn series(point: usize) -> [f64; TERMS] {
    let z = point as f64 / POINTS_A_UNIT - REACH;
    let mut terms = [0.5 * erfc(-z * FRAC_1_SQRT_2); TERMS];
    let (mut previous, mut derivative, mut factor) = (0.0, (-0.5 * z * z).exp() / TAU.sqrt(), 1.0);
    for (order, term) in terms.iter_mut().enumerate().skip(1) {
        factor /= order as f64 * POINTS_A_UNIT;
        *term = derivative * factor;
        (previous, derivative) = (derivative, -z * derivative - (order - 1) as f64 * previous);
    }
    terms
}

/// Φ near one score.
struct Expansion<'a> {
    terms: &'a [f64; TERMS],
    /// The score, in spacings from the point that the terms belong to.
    offset: f64,
}

impl<'a> Expansion<'a> {
    /// `score` is in spacings.
    #[inline(always)]
    fn about(table: &'a [[f64; TERMS]; POINTS], score: f64) -> Self {
        const LAST: f64 = (POINTS / 2 - 1) as f64;
        // Adding this rounds to a whole number, and leaves the nearest point in the lowest bits.
        const ROUNDER: f64 = 6_755_399_441_055_744.0 + (POINTS / 2) as f64;
        let score = score.clamp(-LAST, LAST);
        let rounded = score + ROUNDER;
        Self { terms: &table[rounded.to_bits() as usize % POINTS], offset: score - (rounded - ROUNDER) }
    }

    #[inline(always)]
    fn value(&self) -> f64 {
        let (c, t) = (self.terms, self.offset);
        let even = c[0] + t * t * (c[2] + t * t * c[4]);
        let odd = c[1] + t * t * (c[3] + t * t * c[5]);
        even + odd * t
    }

    /// The derivative, for each spacing.
    #[inline(always)]
    fn slope(&self) -> f64 {
        let (c, t) = (self.terms, self.offset);
        (c[1] + 2.0 * c[2] * t) + t * t * (3.0 * c[3] + t * (4.0 * c[4] + 5.0 * c[5] * t))
    }
}

struct Part {
    weight: f64,
    mean: f64,
    /// The table's spacings in one unit of y.
    sharpness: f64,
}

#[derive(Default)]
pub(super) struct Normals {
    parts: Vec<Part>,
    mean: f64,
    mean_square: f64,
    /// The greatest sharpness of any part.
    sharpest: f64,
}

impl Normals {
    pub fn add(&mut self, weight: f64, mean: f64, deviation: f64) {
        let sharpness = POINTS_A_UNIT / deviation;
        self.parts.push(Part { weight, mean, sharpness });
        self.mean += weight * mean;
        self.mean_square += weight * (mean * mean + deviation * deviation);
        self.sharpest = self.sharpest.max(sharpness);
    }

    /// Whether there are any, and all are proper.
    pub fn are_usable(&self) -> bool {
        let is_proper = |part: &Part| part.mean.is_finite() && part.sharpness.is_finite() && part.sharpness > 0.0;
        !self.parts.is_empty() && self.parts.iter().all(is_proper)
    }

    /// Each part, with Φ at its score for y.
    fn at(&self, y: f64) -> impl Iterator<Item = (&Part, Expansion<'static>)> {
        let table = &*SERIES;
        self.parts.iter().map(move |part| (part, Expansion::about(table, (y - part.mean) * part.sharpness)))
    }

    /// F(y) = Σₖ wₖ Φ((y − μₖ) / σₖ)
    pub fn cdf(&self, y: f64) -> f64 {
        self.at(y).map(|(part, normal)| part.weight * normal.value()).sum()
    }

    /// F and its first three derivatives.
    fn derivatives(&self, y: f64) -> [f64; 4] {
        let mut sums = [0.0; 4];
        for (part, normal) in self.at(y) {
            let precision = (part.sharpness / POINTS_A_UNIT).powi(2);
            let (density, pull) = (part.weight * part.sharpness * normal.slope(), (part.mean - y) * precision);
            sums[0] += part.weight * normal.value();
            sums[1] += density;
            sums[2] += density * pull;
            sums[3] += density * (pull * pull - precision);
        }
        sums
    }

    /// The y with F(y) = `probability`, by Householder's method of the third order; or `None` if that does not settle. It
    /// starts `score` deviations from the mean.
    pub fn quantile(&self, probability: f64, score: f64) -> Option<f64> {
        const MOST_STEPS: usize = 6;
        // A step leaves an error of about its fourth power, in deviations of the narrowest part.
        let settled = 1e-3 * POINTS_A_UNIT / self.sharpest;
        let mut y = self.mean + score * (self.mean_square - self.mean.powi(2)).sqrt();
        for _ in 0..MOST_STEPS {
            let [value, first, second, third] = self.derivatives(y);
            let newtons_step = (probability - value) / first;
            let (bend, twist) = (newtons_step * second / first, newtons_step.powi(2) * third / first);
            y += newtons_step * ((1.0 + 0.5 * bend) / (1.0 + bend + twist / 6.0)).clamp(0.25, 2.0);
            if newtons_step.abs() < settled {
                return Some(y);
            }
        }
        None
    }

    /// The continuous ranked probability score, E|Y − y| − ∫ F (1 − F); or `None` if F is too uneven for a few points.
    pub fn crps(&self, y: f64) -> Option<f64> {
        let distance = |(part, normal): (&Part, Expansion<'_>)| {
            let from_density = 2.0 * POINTS_A_UNIT * POINTS_A_UNIT * normal.slope() / part.sharpness;
            part.weight * ((y - part.mean) * (2.0 * normal.value() - 1.0) + from_density)
        };
        Some(self.at(y).map(distance).sum::<f64>() - self.half_mean_difference()?)
    }

    /// ∫ F (1 − F) dz, by the trapezium rule in t, where z = centre + width sinh t. On so smooth a function, it is right to
    /// about four digits once the points near each part are no further apart than its deviation.
    fn half_mean_difference(&self) -> Option<f64> {
        const LONGEST_STEP: f64 = 0.4;
        const SHORTEST_STEP: f64 = 0.05;
        const MOST_POINTS: u32 = 200;
        let deviation = |part: &Part| POINTS_A_UNIT / part.sharpness;
        let centre = self.mean;
        let width: f64 =
            self.parts.iter().map(|part| part.weight * (deviation(part) + (part.mean - centre).abs())).sum();
        let own_step = |part: &Part| deviation(part) / (width.powi(2) + (part.mean - centre).powi(2)).sqrt();
        let step = self.parts.iter().map(own_step).fold(LONGEST_STEP, f64::min);
        if step < SHORTEST_STEP {
            return None;
        }

        let height = |t: f64| {
            let below = self.cdf(centre + width * t.sinh());
            below * (1.0 - below) * t.cosh()
        };
        let mut sum = height(0.0);
        for direction in [-1.0, 1.0] {
            let heights = (1..=MOST_POINTS).map(|point| height(direction * step * f64::from(point)));
            // The search fails if the tail has not ended by the last point.
            heights.inspect(|height| sum += height).find(|&height| height < 1e-5)?;
        }
        Some(sum * step * width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn the_table_gives_the_normal_distribution() {
        let mut normals = Normals::default();
        normals.add(1.0, 3.0, 2.0);
        // From tables of the normal distribution.
        for (score, share) in [(0.0, 0.5), (1.0, 0.841_344_746_068_543), (-6.0, 9.865_876_450_377e-10), (40.0, 1.0)] {
            assert!((normals.cdf(3.0 + 2.0 * score) / share - 1.0).abs() < 1e-8, "{score}");
        }
        for score in (-1_300..1_300).map(|step| f64::from(step) / 100.0) {
            assert!((normals.cdf(3.0 + 2.0 * score) - 0.5 * erfc(-score * FRAC_1_SQRT_2)).abs() < 1e-10, "{score}");
        }
    }

    /// Weights, means and deviations, from nearly alike to far apart.
    fn random_mixture(random: &mut Xoshiro256PlusPlus) -> (Vec<[f64; 3]>, Normals) {
        let [apart, unlike] = [(); 2].map(|()| random.random_range(-3.0..1.0_f64).exp());
        let count = random.random_range(1..40);
        let mut any = || random.random_range(-1.0..1.0_f64);
        let mut parts =
            Vec::from_iter((0..count).map(|_| [(3.0 * any()).exp(), 3.0 * apart * any(), (unlike * any()).exp()]));
        let (total, mut normals) = (parts.iter().map(|part| part[0]).sum::<f64>(), Normals::default());
        for [weight, mean, deviation] in &mut parts {
            *weight /= total;
            normals.add(*weight, *mean, *deviation);
        }
        (parts, normals)
    }

    #[test]
    fn a_quantile_has_its_probability() {
        let (mut random, mut found) = (Xoshiro256PlusPlus::seed_from_u64(0), 0);
        for _ in 0..2_000 {
            let ((_, normals), probability) = (random_mixture(&mut random), random.random_range(0.001..0.999));
            if let Some(y) = normals.quantile(probability, 4.0 * probability - 2.0) {
                assert!((normals.cdf(y) - probability).abs() < 1e-11, "{probability} at {y}");
                found += 1;
            }
        }
        assert!(found > 1_500, "{found}");
    }

    #[test]
    fn the_score_is_the_closed_form() {
        // E|X| for X ~ N(mean, deviation²).
        let size = |mean: f64, deviation: f64| {
            let z = mean / deviation;
            mean * (1.0 - erfc(z * FRAC_1_SQRT_2)) + 2.0 * deviation * (-0.5 * z * z).exp() / TAU.sqrt()
        };
        let (mut random, mut found) = (Xoshiro256PlusPlus::seed_from_u64(0), 0);
        for _ in 0..2_000 {
            let ((parts, normals), y) = (random_mixture(&mut random), random.random_range(-3.0..3.0_f64).powi(3));
            let between = |a: &[f64; 3]| parts.iter().map(|b| b[0] * size(a[1] - b[1], a[2].hypot(b[2]))).sum::<f64>();
            let exact: f64 = parts.iter().map(|a| a[0] * (size(y - a[1], a[2]) - 0.5 * between(a))).sum();
            if let Some(score) = normals.crps(y) {
                assert!((score / exact - 1.0).abs() < 1e-4, "{score} for {exact}");
                found += 1;
            }
        }
        assert!(found > 1_500, "{found}");
    }
}
