//! From data and options to a model and a run.

mod checks;
mod choose;
pub(crate) mod engine_name;
pub(crate) mod options;
mod planning;
mod preset_recipe;
mod refit;
pub(crate) mod run;
mod serde_forms;
mod sized_recipe;
mod start;
