//! The nodes of a model graph: those that read columns, and those that join other nodes. Any layer is a node too.
//!
//! ```
//! use dkp_models::prelude::*;
//!
//! let model = Model::builder()
//!     .inducing(50)
//!     .node("trend", nodes::Ard::new(["day"]))
//!     .node("phase", nodes::Periodic::new(["day"], 365.25))
//!     .layer_from("season", "phase", Fixed::new(SquaredExponential::new()))
//!     .node_from("all", ["trend", "season"], nodes::Sum::new())
//!     .output_from("all", Linear::new(), GlobalInducing::new())
//!     .likelihood(Gaussian::new())
//!     .build()?;
//! assert_eq!(model.components(), ["trend", "season", "all"]);
//! # Ok::<(), Error>(())
//! ```

mod ard;
mod branch;
mod calendar;
mod categories;
mod change_point;
mod derivatives;
mod forest;
mod free_points;
mod frozen;
mod latent_inputs;
mod periodic;
mod product;
mod random_effects;
mod raw;
mod smooth_and_rough;
mod sum;
mod tasks;
mod trend;

pub use ard::Ard;
pub use branch::Branch;
pub use calendar::{Calendar, DayOf};
pub use categories::Categories;
pub use change_point::ChangePoint;
pub use derivatives::Derivatives;
pub use forest::Forest;
pub use free_points::FreePoints;
pub use frozen::Frozen;
pub use latent_inputs::LatentInputs;
pub use periodic::Periodic;
pub use product::Product;
pub use random_effects::RandomEffects;
pub use raw::Raw;
pub use smooth_and_rough::SmoothAndRough;
pub use sum::Sum;
pub use tasks::Tasks;
pub use trend::Trend;

fn names(columns: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    columns.into_iter().map(|column| column.to_string()).collect()
}
