//! Models whose read-out conditions on training rows themselves, and so has no posterior to learn.
//!
//! The engine hands such a model a [`Block`] of training rows. They join the inducing side of every Gram matrix, after the
//! model's own inducing rows, which only its hidden layers use. The likelihood reaches the read-out as Gaussian
//! [`Observations`]: exactly if its noise is Gaussian, and otherwise through sites.

mod block;
mod careful;
mod hidden;
mod observations;
mod sites;

pub use block::Block;
pub use observations::{Counts, Explanation, Observations, Posterior};
pub use sites::BlockFit;

/// How many regions each row of a large table is conditioned on in, on average.
const OVERLAP: usize = 4;

/// How many training rows a read-out takes at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conditioning {
    /// Up to this many rows, a prediction conditions on all of them.
    pub most_rows: usize,
    /// The fewest rows that a prediction conditions on, however large the table.
    pub neighbours: usize,
    /// The share of training steps whose rows are neighbours, and not a random sample.
    pub nearby: f64,
}

impl Conditioning {
    /// The rows that one prediction conditions on. Past `most_rows` it falls gradually, at about the same total cost.
    pub fn rows_at_once(&self, rows: usize) -> usize {
        (self.most_rows.saturating_pow(2) / rows.max(1)).max(self.neighbours).min(rows)
    }

    /// The regions into which a table of this many rows is split, each with training rows of its own.
    pub fn regions(&self, rows: usize) -> usize {
        let at_once = self.rows_at_once(rows).max(1);
        (OVERLAP * rows.saturating_sub(at_once)).div_ceil(at_once).clamp(1, rows.max(1))
    }
}
