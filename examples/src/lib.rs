//! Four plug-ins, written as a researcher's own crate would write them. The programs in `examples/` use them.

mod bell;
mod laplace;
mod lion;
mod tilted_wishart;

pub use bell::Bell;
pub use laplace::Laplace;
pub use lion::Lion;
pub use tilted_wishart::TiltedWishart;

use dkp_models::prelude::*;

/// A step with a slope and a little noise, in `columns` inputs of which only the first matters.
pub fn step_data(rows: usize, columns: usize) -> dkp_models::Result<Dataset> {
    let scatter = |index: usize| (index as f64).powi(2).sin();
    let x = Array2::from_shape_fn((rows, columns), |(row, col)| scatter(row * columns + col).asin());
    let y = Array2::from_shape_fn((rows, 1), |(row, _)| {
        x[[row, 0]].signum() + 0.3 * x[[row, 0]] + 0.1 * scatter(7 * row + 100_001)
    });
    Dataset::new(x, y)
}

/// The Rust in the manual is compiled and run with the tests.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/tutorial-rust.md")]
#[doc = include_str!("../../docs/library.md")]
#[doc = include_str!("../../docs/extending.md")]
#[doc = include_str!("../../docs/priors.md")]
#[doc = include_str!("../../docs/model-graphs.md")]
#[doc = include_str!("../../docs/inference.md")]
#[doc = include_str!("../../docs/structure.md")]
#[doc = include_str!("../../docs/queries.md")]
#[doc = include_str!("../../docs/campaigns.md")]
struct Manual;
