//! From data and options to a model and a run.

mod checks;
mod choose;
mod forms;
mod held;
mod inference;
mod memory;
mod options;
mod refit;
mod run;
mod serde_forms;
mod start;

pub use inference::Inference;
pub use options::FitOptions;
pub use run::{Fit, FitEvent};
