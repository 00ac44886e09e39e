//! Noise that depends on its key alone, and never on a thread or on what ran before. Saved models rely on these streams.

use crate::special;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Gamma, Open01, StandardNormal};

/// Chooses all the noise of a run: equal keys give equal draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoiseKey {
    pub(crate) seed: u64,
    pub(crate) step: u64,
}

impl NoiseKey {
    /// The noise of one step of one seeded run.
    pub fn new(seed: u64, step: u64) -> Self {
        Self { seed, step }
    }
}

/// The numbers of one random matrix, down each column in turn.
pub(crate) struct NoiseStream {
    generator: Xoshiro256PlusPlus,
    seed: u64,
    /// The index of the next entry, if each has a generator of its own.
    next_entry: Option<u64>,
}

impl NoiseStream {
    /// `draw` and `chunk` are zero where the matrix does not vary along them.
    pub fn new(key: NoiseKey, name: u64, draw: usize, chunk: usize, is_by_entry: bool) -> Self {
        let parts = [key.seed, key.step, name, draw as u64, chunk as u64];
        let seed = parts.into_iter().fold(0, |state, part| scramble(state ^ part));
        Self { generator: Xoshiro256PlusPlus::seed_from_u64(seed), seed, next_entry: is_by_entry.then_some(0) }
    }

    /// The generator for the next entry.
    #[inline]
    fn generator(&mut self) -> &mut Xoshiro256PlusPlus {
        if let Some(entry) = &mut self.next_entry {
            self.generator = Xoshiro256PlusPlus::seed_from_u64(scramble(self.seed ^ *entry));
            *entry += 1;
        }
        &mut self.generator
    }

    #[inline]
    pub fn normal(&mut self) -> f64 {
        self.generator().sample(StandardNormal)
    }

    /// A Gamma(α, 1) draw, or NaN if α is not positive.
    ///
    /// `by_quantile` inverts the distribution function, so that the draw moves smoothly with α. Otherwise the draw is
    /// kept above a floor that suits the precision, since a small α often gives one whose logarithm would be infinite.
    pub fn gamma(&mut self, shape: f64, by_quantile: bool, is_double: bool) -> f64 {
        let generator = self.generator();
        let Ok(distribution) = Gamma::new(shape, 1.0) else { return f64::NAN };
        if by_quantile && shape.is_finite() {
            return special::gamma_quantile(shape, generator.sample(Open01));
        }
        let floor = if is_double { 1e-200 } else { 1e-24 };
        distribution.sample(generator).max(floor)
    }
}

/// SplitMix64's output function.
fn scramble(state: u64) -> u64 {
    let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}
