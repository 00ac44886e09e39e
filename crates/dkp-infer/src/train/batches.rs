//! Which rows a step sees. That depends on the seed and the step alone.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

pub(super) fn shuffled(order: &mut [usize], seed: u64, pass: u64) {
    order.iter_mut().enumerate().for_each(|(index, row)| *row = index);
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed ^ pass.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
}

/// Minibatches without replacement. The rows left over at the end of a pass wait for a later one.
pub(super) struct Batches {
    order: Vec<usize>,
    size: usize,
    seed: u64,
    /// The pass for which `order` was last shuffled.
    pass: Option<usize>,
    /// Whether even a batch of all rows is shuffled for each step.
    always_shuffles: bool,
}

impl Batches {
    pub fn new(rows: usize, size: usize, seed: u64, always_shuffles: bool) -> Self {
        Self { order: (0..rows).collect(), size, seed, pass: None, always_shuffles }
    }

    pub fn per_pass(&self) -> usize {
        self.order.len() / self.size
    }

    /// Whether every step has the same rows, in the same order.
    pub fn are_all_alike(&self) -> bool {
        self.size == self.order.len() && !self.always_shuffles
    }

    /// The rows of `step`.
    pub fn rows(&mut self, step: usize) -> &[usize] {
        if self.are_all_alike() {
            return &self.order;
        }
        let pass = step / self.per_pass();
        if self.pass != Some(pass) {
            shuffled(&mut self.order, self.seed, pass as u64);
            self.pass = Some(pass);
        }
        let start = step % self.per_pass() * self.size;
        &self.order[start..start + self.size]
    }
}
