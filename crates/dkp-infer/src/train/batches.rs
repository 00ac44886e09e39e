//! Which rows a step, or a start, sees. Both depend on the seed and the step alone.

use crate::Description;
use dkp_core::engine::StartRows;
use dkp_core::{BatchSource, Result, limits};
use ndarray::{Array2, Axis};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use std::collections::HashSet;

fn shuffled(order: &mut [usize], seed: u64, pass: u64) {
    order.iter_mut().enumerate().for_each(|(index, row)| *row = index);
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed ^ pass.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
}

/// Minibatches without replacement. The rows left over at the end of a pass wait for a later one.
pub(super) struct Batches {
    order: Vec<usize>,
    size: usize,
    seed: u64,
    pass: Option<usize>,
}

impl Batches {
    pub fn new(rows: usize, size: usize, seed: u64) -> Self {
        Self { order: (0..rows).collect(), size, seed, pass: None }
    }

    pub fn per_pass(&self) -> usize {
        self.order.len() / self.size
    }

    /// The rows of `step`, or `None` if they are all the rows and have been given before.
    pub fn rows(&mut self, step: usize) -> Option<&[usize]> {
        if self.size == self.order.len() {
            return self.pass.replace(0).is_none().then_some(&self.order);
        }
        let (pass, start) = (step / self.per_pass(), step % self.per_pass() * self.size);
        if self.pass.replace(pass) != Some(pass) {
            shuffled(&mut self.order, self.seed, pass as u64);
        }
        Some(&self.order[start..start + self.size])
    }
}

/// As many random rows as any layer can want, with those that repeat an earlier one's inputs last.
pub(super) fn start_rows(description: &Description, data: &dyn BatchSource) -> Result<StartRows> {
    let mut order = vec![0; data.rows()];
    shuffled(&mut order, description.seed, u64::MAX);
    order.truncate(limits::INDUCING);
    let mut inputs = Array2::zeros((order.len(), description.signature.inputs()));
    data.inputs(&order, inputs.view_mut());
    let inputs = description.prepare(inputs.view())?;

    let mut seen = HashSet::new();
    let is_new = |&position: &usize| seen.insert(inputs.row(position).map(|x| (x + 0.0).to_bits()));
    let (mut positions, repeats): (Vec<_>, Vec<_>) = (0..order.len()).partition(is_new);
    positions.extend(repeats);

    let mut targets = Array2::zeros((order.len(), description.signature.targets()));
    for (&position, encoded) in positions.iter().zip(targets.rows_mut()) {
        description.encoding.encode(data.targets().row(order[position]), encoded);
    }
    Ok(StartRows::new(inputs.select(Axis(0), &positions), targets))
}
