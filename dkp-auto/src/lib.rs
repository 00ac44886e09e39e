//! Recipes, which look at data and plan a fit, and the default for tables.
//!
//! A [`Recipe`] offers some [`Plan`]s, and chooses among them by [`Trials`] on held-out rows. A [`Planner`] takes any recipe from
//! the data to a trainer, and sees that its model is checked on rows that it has not seen.

#![warn(unnameable_types)]

// Each module imports only from those above it.
mod tuning;

mod order;

mod screening;

mod plan;

mod effort;
mod scores;

mod linear;

mod boosting;
mod weighing;

mod side_runs;

mod renewal;
mod trials;

mod mixing;

mod recipe;

mod memory;

mod planner;

pub mod table;

pub use boosting::Boosting;
pub use effort::{Effort, Stage};
pub use plan::{Companion, Plan, Procedure, Rehearsal};
pub use planner::Planner;
pub use recipe::Recipe;
pub use renewal::Renewal;
pub use scores::{RowScore, Trial};
pub use screening::screened::{Screened, Screening};
pub use side_runs::{Adjust, Observer};
pub use table::recipe::TableRecipe;
pub use trials::{Choice, Pace, Trials};
