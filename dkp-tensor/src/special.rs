//! Scalar special functions. Each returns NaN outside its domain, where `statrs` would panic or loop.

use statrs::function::gamma;
use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::LazyLock;

pub(crate) fn ln_gamma(x: f64) -> f64 {
    if x > 0.0 { gamma::ln_gamma(x) } else { f64::NAN }
}

pub(crate) fn digamma(x: f64) -> f64 {
    if x > 0.0 { gamma::digamma(x) } else { f64::NAN }
}

/// ψ′(x), by ψ′(x) = ψ′(x + 1) + 1/x² and then the asymptotic series.
pub(crate) fn trigamma(mut x: f64) -> f64 {
    if x.is_nan() || x <= 0.0 {
        return f64::NAN;
    }
    let mut sum = 0.0;
    while x < 16.0 {
        sum += 1.0 / (x * x);
        x += 1.0;
    }
    let s = 1.0 / (x * x);
    let tail = s * (1.0 / 6.0 - s * (1.0 / 30.0 - s * (1.0 / 42.0 - s * (1.0 / 30.0 - s * 5.0 / 66.0))));
    sum + (1.0 + 0.5 / x + tail) / x
}

/// Below this, Φ(x) nears the smallest number, and an asymptotic series is exact to rounding.
const FAR_TAIL: f64 = -30.0;

/// ln Φ(x).
pub(crate) fn normal_ln_cdf(x: f64) -> f64 {
    if x < FAR_TAIL {
        normal_ln_density(x) - normal_ln_cdf_slope(x).ln()
    } else if x < 0.0 {
        (0.5 * libm::erfc(-x * FRAC_1_SQRT_2)).ln()
    } else {
        (-0.5 * libm::erfc(x * FRAC_1_SQRT_2)).ln_1p()
    }
}

/// φ(x) / Φ(x). In the far tail, Φ(x) = φ(x) / |x| × Σₙ (−1)ⁿ (2n − 1)!! / x²ⁿ.
pub(crate) fn normal_ln_cdf_slope(x: f64) -> f64 {
    if x < FAR_TAIL {
        let series = (1..=8).rev().fold(1.0, |rest, n| 1.0 - f64::from(2 * n - 1) / (x * x) * rest);
        return -x / series;
    }
    normal_ln_density(x).exp() / (0.5 * libm::erfc(-x * FRAC_1_SQRT_2))
}

fn normal_ln_density(x: f64) -> f64 {
    -0.5 * (x * x + TAU.ln())
}

const MAX_TERMS: usize = 10_000;

/// dx/dα along a fixed quantile of Gamma(α, 1).
pub(crate) fn gamma_slope(shape: f64, x: f64) -> f64 {
    if !(shape > 0.0 && x > 0.0 && shape.is_finite() && x.is_finite()) {
        return f64::NAN;
    }
    let log_ratio = (x / shape).ln();
    if shape >= 16.0 && log_ratio.abs() <= 1.0 {
        slope_for_large_shape(shape, log_ratio) * x / shape
    } else if x < shape + 1.0 {
        slope_by_series(shape, x)
    } else {
        slope_by_fraction(shape, x)
    }
}

/// F = f x S, with S = Σₙ xⁿ / (α (α + 1) … (α + n)); differentiate term by term.
fn slope_by_series(shape: f64, x: f64) -> f64 {
    let (mut term, mut harmonic) = (1.0 / shape, 1.0 / shape);
    let (mut sum, mut derivative) = (term, -term * harmonic);
    for n in 1..MAX_TERMS {
        let step = 1.0 / (shape + n as f64);
        term *= x * step;
        harmonic += step;
        sum += term;
        derivative -= term * harmonic;
        if term < 1e-17 * sum {
            break;
        }
    }
    -x * (sum * (x.ln() - digamma(shape)) + derivative)
}

/// 1 − F = f x / C, with C Legendre's continued fraction; Lentz's recurrence carries d ln C / dα along.
fn slope_by_fraction(shape: f64, x: f64) -> f64 {
    let mut b = x + 1.0 - shape;
    let (mut fraction, mut log_slope) = (b, -1.0 / b);
    let (mut c, mut c_slope, mut d, mut d_slope) = (b, -1.0, 0.0, 0.0);
    for n in (1..MAX_TERMS).map(|n| n as f64) {
        let a = n * (shape - n);
        b += 2.0;
        let (denominator, denominator_slope) = (b + a * d, -1.0 + n * d + a * d_slope);
        (d, d_slope) = (1.0 / denominator, -denominator_slope / (denominator * denominator));
        (c, c_slope) = (b + a / c, -1.0 + n / c - a * c_slope / (c * c));
        let change = c_slope / c + d_slope / d;
        fraction *= c * d;
        log_slope += change;
        if (c * d - 1.0).abs() < 1e-15 && change.abs() < 1e-15 {
            break;
        }
    }
    x / fraction * (x.ln() - digamma(shape) - log_slope)
}

pub(crate) const ORDERS: usize = 8;
pub(crate) const POWERS: usize = 20;

/// The coefficient of each power of u in each hₙ of [`slope_for_large_shape`].
pub(crate) static SLOPE_TAYLOR: LazyLock<[[f64; ORDERS]; POWERS]> = LazyLock::new(|| {
    let divide = |numerator: &[f64]| {
        // numerator / ((eᵘ − 1) / u), as power series.
        let mut quotient = numerator.to_vec();
        for power in 0..quotient.len() {
            let mut coefficient = 1.0;
            for lag in 1..=power {
                coefficient /= (lag + 1) as f64;
                quotient[power] -= coefficient * quotient[power - lag];
            }
        }
        quotient
    };
    let mut series: Vec<f64> = (0..POWERS + 2 * ORDERS).map(|power| f64::from(power == 0)).collect();
    let mut table = [[0.0; ORDERS]; POWERS];
    for order in 0..ORDERS {
        series = divide(&series);
        table.iter_mut().zip(&series).for_each(|(row, &coefficient)| row[order] = coefficient);
        series = series.iter().enumerate().skip(2).map(|(power, value)| power as f64 * value).collect();
    }
    table
});

/// Σₙ hₙ(u) / αⁿ, at a cost that doesn't grow with α.
///
/// With u = ln(x/α), h = (α/x) dx/dα obeys (eᵘ − 1) h = u + (ln α − ψ(α)) + h′/α. Matching powers of 1/α gives
/// h₀ = u / (eᵘ − 1) and hₙ = (h′ₙ₋₁ + cₙ) / (eᵘ − 1), where cₙ cancels the constant term.
fn slope_for_large_shape(shape: f64, log_ratio: f64) -> f64 {
    let mut orders = [0.0; ORDERS];
    for row in SLOPE_TAYLOR.iter().rev() {
        orders.iter_mut().zip(row).for_each(|(sum, coefficient)| *sum = *sum * log_ratio + coefficient);
    }
    let step = 1.0 / shape;
    orders.iter().rev().fold(0.0, |sum, order| sum * step + order)
}

/// The x with F(x) = `probability` under Gamma(α, 1), by bisection on ln x.
pub(crate) fn gamma_quantile(shape: f64, probability: f64) -> f64 {
    let (mut low, mut high) = (-700.0_f64, (2.0 * shape + 100.0).ln());
    for _ in 0..70 {
        let middle = 0.5 * (low + high);
        if gamma::gamma_lr(shape, middle.exp()) < probability { low = middle } else { high = middle }
    }
    high.exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gamma_slope_matches_known_answers() {
        for (shape, x, expected) in [
            (0.5, 7.854392895485092e-05, 0.0014905869260940848),
            (0.5, 0.227468211559786, 0.8583674447171229),
            (0.5, 3.3174483005106072, 3.0148309276167846),
            (3.0, 0.43604516507829316, 0.34402493840901543),
            (3.0, 2.674060313723559, 0.9972683761609127),
            (3.0, 8.405946914885464, 1.6917300196261917),
            (50.0, 35.03244746269989, 0.8354183355621103),
            (50.0, 49.66706461799423, 0.9999919830860904),
            (50.0, 67.90336158551338, 1.1646914255010188),
            (2000.0, 1897.4354179491156, 0.973990100874289),
            (2000.0, 1999.6666765450127, 0.9999999950593974),
            (2000.0, 2105.505709490844, 1.026009966892616),
        ] {
            // The reference values are central differences, good to about eight digits.
            assert!((gamma_slope(shape, x) / expected - 1.0).abs() < 1e-8, "shape {shape}, x {x}");
        }
    }

    #[test]
    fn the_expansion_agrees_with_the_exact_sums_at_its_edges() {
        for shape in [16.0, 40.0] {
            for log_ratio in [-0.999_f64, -0.3, 0.0, 0.4, 0.999] {
                let x = shape * log_ratio.exp();
                let exact = if x < shape + 1.0 { slope_by_series(shape, x) } else { slope_by_fraction(shape, x) };
                assert!((gamma_slope(shape, x) / exact - 1.0).abs() < 1e-10, "shape {shape}, x {x}");
            }
        }
    }

    #[test]
    fn the_normal_log_distribution_and_its_slope_match_sixty_digit_arithmetic() {
        for (x, value, slope) in [
            (-10000.0, -50000010.12927891, 10000.000099999997),
            (-30.5, -469.4627373229121, 30.53271677066016),
            (-29.5, -439.42947460915025, 29.533820844167984),
            (-3.0, -6.607726221510349, 3.2830986549304364),
            (0.0, -std::f64::consts::LN_2, 0.7978845608028654),
            (2.0, -0.02301290932896349, 0.055247862678989956),
            (9.0, -1.1285884059538405e-19, 1.0279773571668915e-18),
        ] {
            assert!((normal_ln_cdf(x) / value - 1.0).abs() < 1e-12, "the value at {x}");
            assert!((normal_ln_cdf_slope(x) / slope - 1.0).abs() < 1e-12, "the slope at {x}");
        }
    }

    #[test]
    fn trigamma_has_its_closed_forms() {
        let pi_squared = std::f64::consts::PI.powi(2);
        assert!((trigamma(1.0) - pi_squared / 6.0).abs() < 1e-13);
        assert!((trigamma(0.5) - pi_squared / 2.0).abs() < 1e-13);
    }
}
