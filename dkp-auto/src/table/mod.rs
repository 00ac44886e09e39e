//! The default for tables: its recipe, and the parts of its model, which the presets share.

mod bounds;
mod candidates;
mod columns;
mod cycles;
mod design;
pub(crate) mod recipe;
mod report;
mod search;
mod survey;

pub use candidates::Candidate;
pub use columns::count_numeric_columns;
pub use cycles::Cycle;
pub use design::{Design, Slots, check_depth, read_out, wishart_kernel, wishart_posterior};
