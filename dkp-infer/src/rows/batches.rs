//! Which rows a step sees. That depends on the seed and the step alone.

use super::packing::Packing;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use std::sync::Arc;

pub(crate) fn shuffled(order: &mut [usize], seed: u64, pass: u64) {
    order.iter_mut().enumerate().for_each(|(index, row)| *row = index);
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed_of_pass(seed, pass)));
}

fn seed_of_pass(seed: u64, pass: u64) -> u64 {
    seed ^ pass.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Minibatches without replacement. The rows left over at the end of a pass wait for a later one.
pub(crate) struct Batches {
    order: Vec<usize>,
    size: usize,
    seed: u64,
    /// The pass for which `order` was last shuffled.
    pass: Option<usize>,
    /// Whether even a batch of all rows is shuffled for each step.
    always_shuffles: bool,
    /// For sequences, how they are packed, and the batches of the pass.
    packed: Option<(Arc<Packing>, Vec<Vec<usize>>)>,
}

impl Batches {
    pub fn new(rows: usize, size: usize, seed: u64, always_shuffles: bool) -> Self {
        Self { order: (0..rows).collect(), size, seed, pass: None, always_shuffles, packed: None }
    }

    pub fn packed(self, packing: Option<Arc<Packing>>) -> Self {
        Self { packed: packing.map(|packing| (packing, Vec::new())), ..self }
    }

    pub fn per_pass(&self) -> usize {
        self.packed.as_ref().map_or(self.order.len() / self.size, |(packing, _)| packing.batches_per_pass())
    }

    /// Whether every step has the same rows, in the same order.
    pub fn are_all_alike(&self) -> bool {
        self.size == self.order.len() && !self.always_shuffles && self.packed.is_none()
    }

    /// The rows of `step`.
    pub fn rows(&mut self, step: usize) -> &[usize] {
        if self.are_all_alike() {
            return &self.order;
        }
        let (pass, index) = (step / self.per_pass(), step % self.per_pass());
        let is_new = self.pass.replace(pass) != Some(pass);
        if let Some((packing, batches)) = &mut self.packed {
            if is_new {
                *batches = packing.pass(seed_of_pass(self.seed, pass as u64));
            }
            return &batches[index];
        }
        if is_new {
            shuffled(&mut self.order, self.seed, pass as u64);
        }
        &self.order[index * self.size..(index + 1) * self.size]
    }
}
