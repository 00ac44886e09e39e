//! Models whose read-out conditions on training rows themselves, and so has no posterior to learn.
//!
//! The engine hands such a model a [`Block`] of training rows. They join the inducing side of every Gram matrix, after the
//! model's own inducing rows, which only its hidden layers use. The likelihood reaches the read-out as Gaussian
//! [`Observations`]: exactly if its noise is Gaussian, and otherwise through sites.

mod block;
mod careful;
mod errors;
mod hidden;
mod neighbours;
mod observations;
mod sites;
mod solver;
mod summary;

pub use block::Block;
pub use errors::{ErrorSample, LeftOut};
pub use neighbours::{Corrections, Neighbourhood};
pub use observations::{Counts, Explanation, Observations, Solution};
pub use sites::BlockFit;
pub use solver::{Conditioning, Solver};
pub use summary::{RowSummary, SummarySolution, SummaryTerms};
