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
    pass: Option<usize>,
    /// Whether the same rows can give other inputs in another step.
    is_augmented: bool,
}

impl Batches {
    pub fn new(rows: usize, size: usize, seed: u64, is_augmented: bool) -> Self {
        Self { order: (0..rows).collect(), size, seed, pass: None, is_augmented }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn per_pass(&self) -> usize {
        self.order.len() / self.size
    }

    /// The rows of `step`, or `None` if they are all the rows and have been given before.
    pub fn rows(&mut self, step: usize) -> Option<&[usize]> {
        if self.size == self.order.len() && !self.is_augmented {
            return self.pass.replace(0).is_none().then_some(&self.order);
        }
        let (pass, start) = (step / self.per_pass(), step % self.per_pass() * self.size);
        if self.pass.replace(pass) != Some(pass) {
            shuffled(&mut self.order, self.seed, pass as u64);
        }
        Some(&self.order[start..start + self.size])
    }
}
