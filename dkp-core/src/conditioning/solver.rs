//! What a read-out implements to condition on training rows.

use super::observations::{Explanation, Observations};
use crate::{Context, Gram, Task, Var};

/// The part of a [`Readout`](crate::Readout) that solves for the latent functions given training rows, in place of a learned
/// posterior.
///
/// The engine keeps the training rows, saves them with the model, and makes a block of them the inducing points. The
/// likelihood reaches the solver only as Gaussian [`Observations`] of the functions at those points. Training maximises what
/// [`explain`](Self::explain) gives, and the read-out's `forward` predicts from [`Task::observations`].
pub trait Solver {
    /// How many training rows it takes at a time.
    fn conditioning(&self) -> Conditioning;

    /// What the prior N(0, `kernel.ii()`) makes of `observations`. Parameters are shared by name with `forward`.
    fn explain(&self, kernel: &Gram, observations: &Observations, task: &Task, cx: &Context) -> Explanation;

    /// The nodes of the model graph that it reads with [`Context::node_gram`], beside the output's own.
    fn nodes(&self) -> &[String] {
        &[]
    }

    /// The most made-up points in a summary of the rows. If there are any, the read-out's `forward` must predict from
    /// [`Context::row_summary`] where there is one. With none, the model cannot do without its rows, and takes no table of more
    /// than [`most_rows`](Conditioning::most_rows).
    fn summary_points(&self) -> usize {
        0
    }

    /// The multiple of the kernel that is the prior of each of this many functions, as a row. Only a summary needs it.
    fn multiples(&self, functions: usize, _task: &Task, _cx: &Context) -> Var {
        Var::full((1, functions), 1.0)
    }
}

/// How many training rows a read-out takes at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conditioning {
    /// Up to this many rows, a prediction conditions on all of them. A larger table has a summary, which near rows correct.
    pub most_rows: usize,
    /// The fewest rows that correct the summary in each prediction.
    pub nearest: usize,
    /// The fewest neighbouring rows whose sites are fitted together, however large the table.
    pub neighbours: usize,
    /// The share of training steps whose rows are neighbours, and not a random sample.
    pub nearby: f64,
    /// The most input values that the model keeps, where a row counts as at least 12. Any further rows only stream through the summary.
    pub most_values: usize,
}

impl Default for Conditioning {
    fn default() -> Self {
        Self { most_rows: 3_000, nearest: 64, neighbours: 1_200, nearby: 0.5, most_values: 1 << 24 }
    }
}

impl Conditioning {
    /// How much more care the predictions of a table of this many rows get than those of a very large one. It rises from one to 16
    /// towards `most_rows`, so that little is lost where the exact solution ends.
    pub fn care(&self, rows: usize) -> f64 {
        (16.0 * self.most_rows as f64 / rows as f64).clamp(1.0, 16.0)
    }

    /// The rows that correct the summary of a table of this many: from `nearest` to twice that, as its [`care`](Self::care) rises.
    pub fn nearest_in(&self, rows: usize) -> usize {
        (self.nearest as f64 * self.care(rows).sqrt().min(2.0)) as usize
    }

    /// The rows whose sites are fitted together. Past `most_rows` it falls gradually, at about the same total cost.
    pub fn rows_at_once(&self, rows: usize) -> usize {
        (self.most_rows.saturating_pow(2) / rows.max(1)).max(self.neighbours).min(rows)
    }
}
