//! Vector `exp` and `acos`, to about one unit in the last place. The polynomials are Chebyshev fits.

use crate::cpu::simd::{Lanes, Real};
use std::f64::consts::{FRAC_PI_2, LOG2_E, PI};

/// (eʳ − 1 − r) / r² on |r| ≤ ½ ln 2, highest power first.
const EXP_DOUBLE: [f64; 10] = [
    2.5100472505694996e-08,
    2.7620201591031547e-07,
    2.7557268276905696e-06,
    2.4801521057868204e-05,
    0.00019841269863171557,
    0.0013888888917367081,
    0.008333333333330039,
    0.041666666666623824,
    0.16666666666666669,
    0.5000000000000001,
];
const EXP_SINGLE: [f64; 5] = [0.001392625083, 0.008363232884, 0.04166655421, 0.1666657667, 0.5];

/// (asin(√z) / √z − 1) / z on 0 ≤ z ≤ ¼, highest power first.
const ASIN_DOUBLE: [f64; 13] = [
    0.028757851367421566,
    -0.014851887071247204,
    0.01740087944269402,
    0.005457506718640358,
    0.01032281435018578,
    0.011479177415184906,
    0.013971212973552933,
    0.017352392720869973,
    0.02237217294214989,
    0.030381944138531247,
    0.04464285714635543,
    0.07499999999998433,
    0.16666666666666669,
];
const ASIN_SINGLE: [f64; 6] = [0.0336908472, 0.01714923836, 0.03110066274, 0.04459940153, 0.07500094543, 0.1666666634];

/// Horner's rule in x² on the even and the odd powers at once, which halves the chain of dependent operations.
#[inline(always)]
fn polynomial<L: Lanes, const N: usize>(lanes: L, coefficients: [f64; N], x: L::Vector) -> L::Vector {
    let square = lanes.mul(x, x);
    let mut pair = (lanes.constant(coefficients[0]), lanes.constant(coefficients[1]));
    for &coefficient in &coefficients[2..] {
        pair = (pair.1, lanes.mul_add(pair.0, square, lanes.constant(coefficient)));
    }
    lanes.mul_add(pair.0, x, pair.1)
}

/// eˣ. Results that would be subnormal are zero.
#[inline(always)]
pub(super) fn exp<L: Lanes>(lanes: L, x: L::Vector) -> L::Vector {
    let (lowest, highest) = if L::Scalar::IS_DOUBLE { (-708.0, 709.4) } else { (-87.0, 88.3) };
    let value = lanes.select(lanes.less(x, lanes.constant(lowest)), lanes.constant(0.0), exp_in_range(lanes, x));
    lanes.select(lanes.less(lanes.constant(highest), x), lanes.constant(f64::INFINITY), value)
}

/// eˣ = 2ⁿ eʳ, with n the integer nearest x / ln 2. It means nothing where eˣ would overflow or be subnormal.
#[inline(always)]
pub(super) fn exp_in_range<L: Lanes>(lanes: L, x: L::Vector) -> L::Vector {
    // Adding `rounder` leaves n plus the exponent's bias in the lowest bits; ln 2 is split so that n ln 2 is exact.
    let (rounder, ln2_high, ln2_low) = if L::Scalar::IS_DOUBLE {
        (6_755_399_441_055_744.0 + 1023.0, 0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10)
    } else {
        (12_582_912.0 + 127.0, 0.693_359_375, -2.121_944_400_546_905_8e-4)
    };
    let shifted = lanes.mul_add(x, lanes.constant(LOG2_E), lanes.constant(rounder));
    let n = lanes.sub(shifted, lanes.constant(rounder));
    let r = lanes.mul_add(n, lanes.constant(-ln2_low), lanes.mul_add(n, lanes.constant(-ln2_high), x));
    let tail = if L::Scalar::IS_DOUBLE { polynomial(lanes, EXP_DOUBLE, r) } else { polynomial(lanes, EXP_SINGLE, r) };
    let one = lanes.constant(1.0);
    lanes.mul(lanes.mul_add(lanes.mul_add(tail, r, one), r, one), lanes.into_exponent(shifted))
}

/// acos x = π/2 − asin x for |x| ≤ ½, and 2 asin √((1 − x)/2) above that.
#[inline(always)]
pub(super) fn acos<L: Lanes>(lanes: L, x: L::Vector) -> L::Vector {
    let (size, half) = (lanes.abs(x), lanes.constant(0.5));
    let central = lanes.less(size, half);
    let z = lanes.select(central, lanes.mul(x, x), lanes.mul_add(size, lanes.constant(-0.5), half));
    let root = lanes.select(central, x, lanes.sqrt(z));
    let tail = if L::Scalar::IS_DOUBLE { polynomial(lanes, ASIN_DOUBLE, z) } else { polynomial(lanes, ASIN_SINGLE, z) };
    let asin = lanes.mul_add(lanes.mul(root, z), tail, root);
    let twice = lanes.add(asin, asin);
    let outer = lanes.select(lanes.less(x, lanes.constant(0.0)), lanes.sub(lanes.constant(PI), twice), twice);
    lanes.select(central, lanes.sub(lanes.constant(FRAC_PI_2), asin), outer)
}
