//! The default for tables: its recipe, and the parts of its model, which the presets share.

mod bounds;
mod candidates;
mod columns;
mod cycles;
mod design;
mod forecast;
mod members;
mod picking;
pub(crate) mod recipe;
mod report;
mod roster;
mod search;
mod survey;
mod team;
mod terms;

pub use candidates::Candidate;
pub use columns::count_numeric_columns;
pub use cycles::Cycle;
pub use design::{Design, Slots, check_depth, read_out, wishart_kernel, wishart_posterior};
