//! What an experiment is worth, given a Gaussian belief about its result.

use dkp_core::statrs::function::erf::erfc;
use std::f64::consts::{FRAC_1_SQRT_2, TAU};

/// Below this score the improvement underflows, and its asymptote takes over.
const FAR_BELOW: f64 = -6.0;

/// ln E\[max(f − best, 0)\] for f ~ N(`mean`, `deviation`²). The logarithm still ranks rows that have next to no chance.
pub(super) fn ln_expected_improvement(mean: f64, deviation: f64, best: f64) -> f64 {
    let deviation = deviation.max(f64::MIN_POSITIVE.sqrt());
    let z = ((mean - best) / deviation).clamp(-1e100, 1e100);
    let ln_density = -0.5 * (z * z + TAU.ln());
    let in_deviations = if z < FAR_BELOW {
        ln_density - (z * z + 3.0).ln()
    } else {
        (ln_density.exp() + z * 0.5 * erfc(-z * FRAC_1_SQRT_2)).ln()
    };
    deviation.ln() + in_deviations
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_integral() {
        for (best, tolerance) in [(-2.0, 1e-6), (1.0, 1e-6), (6.0, 1e-6), (15.0, 0.01), (40.0, 0.01)] {
            let gains = (0..200_000).map(|step| (f64::from(step) + 0.5) * 1e-4);
            let density = |f: f64| (-0.5 * ((f - 1.0) / 2.0).powi(2)).exp() / (2.0 * TAU.sqrt());
            let integral: f64 = gains.map(|gain| gain * density(best + gain) * 1e-4).sum();
            assert!((ln_expected_improvement(1.0, 2.0, best) - integral.ln()).abs() < tolerance, "{best}");
        }
    }
}
