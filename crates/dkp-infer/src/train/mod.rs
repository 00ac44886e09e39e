//! Fitting.

mod batches;
mod checkpoint;
mod engine;
mod objective;
mod optimiser;
mod schedule;
mod settings;
mod start;
mod trainer;
mod values;

pub use checkpoint::{Checkpoint, TrainingState};
pub use engine::{Dkm, Engine, Machine, Variational, Vi};
pub use objective::Objective;
pub use schedule::Schedule;
pub use trainer::{Progress, Trainer};

use dkp_core::{Error, Result, limits};

pub(crate) fn checked_draws(draws: usize) -> Result<usize> {
    if (1..=limits::DRAWS).contains(&draws) {
        return Ok(draws);
    }
    Err(Error::Setting(format!("the number of draws must be between 1 and {}, not {draws}", limits::DRAWS)))
}
