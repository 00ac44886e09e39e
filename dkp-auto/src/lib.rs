//! Recipes, which look at data and plan a fit, and the default for tables.
//!
//! A [`Recipe`] offers some [`Plan`]s, and chooses among them by [`Trials`] on held-out rows. A [`Planner`] takes any recipe from
//! the data to a trainer, and sees that its model is checked on rows that it has not seen.

#![warn(unnameable_types)]

// Each module imports only from those above it.
mod order;

mod screening;

mod plan;

mod effort;
mod scores;

mod linear;

mod trials;

mod recipe;

mod memory;

mod planner;

pub mod table;

pub use effort::{Effort, Stage};
pub use plan::{Plan, Procedure, Rehearsal};
pub use planner::Planner;
pub use recipe::Recipe;
pub use scores::{RowScore, Trial};
pub use screening::screened::{Screened, Screening};
pub use table::recipe::TableRecipe;
pub use trials::{Adjust, Choice, Observer, Pace, Trials};
