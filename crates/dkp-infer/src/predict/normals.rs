//! The distribution function of a mixture of Gaussians, which quantiles and scores ask for many times.

use dkp_core::statrs::function::erf::erfc;
use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::LazyLock;

/// Φ is tabulated from −`REACH` to `REACH`, beyond which its tails are below 10⁻³².
const REACH: f64 = 12.0;
const POINTS_A_UNIT: f64 = 32.0;
const POINTS: usize = (2.0 * REACH * POINTS_A_UNIT) as usize;
const TERMS: usize = 6;

/// The Taylor series of Φ about the middle of each interval, in units of the interval's length. It is off by under 10⁻¹³.
static SERIES: LazyLock<[[f64; TERMS]; POINTS]> = LazyLock::new(|| std::array::from_fn(series));

/// The n-th derivative of Φ is (−1)ⁿ⁻¹ Heₙ₋₁ φ, where He are the Hermite polynomials.
fn series(interval: usize) -> [f64; TERMS] {
    let z = (interval as f64 + 0.5) / POINTS_A_UNIT - REACH;
    let mut terms = [0.5 * erfc(-z * FRAC_1_SQRT_2); TERMS];
    let (mut previous, mut derivative, mut factor) = (0.0, (-0.5 * z * z).exp() / TAU.sqrt(), 1.0);
    for (order, term) in terms.iter_mut().enumerate().skip(1) {
        factor /= order as f64 * POINTS_A_UNIT;
        *term = derivative * factor;
        (previous, derivative) = (derivative, -z * derivative - (order - 1) as f64 * previous);
    }
    terms
}

#[derive(Default)]
pub(super) struct Normals {
    /// Each one's weight, its mean, and the intervals of the table in one unit of y.
    parts: Vec<[f64; 3]>,
}

impl Normals {
    pub fn add(&mut self, weight: f64, mean: f64, deviation: f64) {
        self.parts.push([weight, mean, POINTS_A_UNIT / deviation]);
    }

    /// Whether there are any, and all are proper.
    pub fn are_usable(&self) -> bool {
        !self.parts.is_empty()
            && self.parts.iter().all(|part| part[1].is_finite() && part[2].is_finite() && part[2] > 0.0)
    }

    /// Σₖ wₖ Φ((y − μₖ) / σₖ)
    pub fn cdf(&self, y: f64) -> f64 {
        let table = &*SERIES;
        let term = |&[weight, mean, density]: &[f64; 3]| {
            let place = ((y - mean) * density + 0.5 * POINTS as f64).clamp(0.0, POINTS as f64 - 0.5);
            let interval = place as i32;
            let (c, t) = (&table[interval as usize], place - f64::from(interval) - 0.5);
            let square = t * t;
            weight * ((c[0] + c[1] * t) + square * ((c[2] + c[3] * t) + square * (c[4] + c[5] * t)))
        };
        self.parts.iter().map(term).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
