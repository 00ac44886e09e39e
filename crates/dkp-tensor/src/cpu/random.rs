//! Noise that depends on its key alone, and never on a thread or on what ran before.

use super::matrix::Matrix;
use super::simd::Real;
use crate::special;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Gamma, Open01, StandardNormal};

/// Chooses all the noise of a run: equal keys give equal draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoiseKey {
    seed: u64,
    step: u64,
}

impl NoiseKey {
    /// The noise of one step of one seeded run.
    pub fn new(seed: u64, step: u64) -> Self {
        Self { seed, step }
    }

    pub(super) fn generator(self, stream: u64, draw: usize, chunk: usize) -> Xoshiro256PlusPlus {
        let parts = [self.seed, self.step, stream, draw as u64, chunk as u64];
        Xoshiro256PlusPlus::seed_from_u64(parts.into_iter().fold(0, |state, part| scramble(state ^ part)))
    }
}

/// SplitMix64's output function.
fn scramble(state: u64) -> u64 {
    let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}

/// # Safety
/// The contract of [`Matrix`].
pub(super) unsafe fn normal<T: Real>(mut generator: Xoshiro256PlusPlus, to: Matrix<T>) {
    for col in 0..to.cols {
        // SAFETY: the caller's contract.
        unsafe { to.column_mut(col) }.fill_with(|| T::narrow(generator.sample(StandardNormal)));
    }
}

/// Gamma(α, 1) draws; `by_quantile` inverts the distribution function, so that they move smoothly with α.
///
/// # Safety
/// The contract of [`Matrix`], with both of one shape.
pub(super) unsafe fn gamma<T: Real>(
    mut generator: Xoshiro256PlusPlus,
    shapes: Matrix<T>,
    to: Matrix<T>,
    by_quantile: bool,
) {
    // A small shape often gives a draw that underflows, whose logarithm would then be infinite.
    let floor = if T::IS_DOUBLE { 1e-200 } else { 1e-24 };
    for col in 0..to.cols {
        // SAFETY: the caller's contract.
        let (shapes, draws) = unsafe { (shapes.column(col), to.column_mut(col)) };
        for (shape, draw) in shapes.iter().map(|shape| shape.widen()).zip(draws) {
            *draw = T::narrow(match Gamma::new(shape, 1.0) {
                Ok(_) if by_quantile && shape.is_finite() => special::gamma_quantile(shape, generator.sample(Open01)),
                Ok(gamma) => gamma.sample(&mut generator).max(floor),
                Err(_) => f64::NAN,
            });
        }
    }
}
