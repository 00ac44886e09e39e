//! Fitting.

mod adam;
mod batches;
mod blocks;
mod checkpoint;
mod chosen;
mod conformance;
mod engine;
mod evaluation;
mod evidence;
mod first_order;
mod footprint;
mod line_search;
mod live_checkpoint;
mod loader;
mod members;
mod method;
mod migration;
mod nuts;
mod objective;
mod objective_program;
mod optimiser;
mod owned;
mod quasi_newton;
mod same_rows;
mod schedule;
mod settings;
mod settling;
mod setup;
mod shared_update;
mod sharing;
mod start;
mod step_program;
mod target_groups;
mod trainer;

pub use adam::Adam;
pub use checkpoint::{Checkpoint, TrainingState};
pub use conformance::check_optimiser;
pub use engine::{Dkm, Engine, Machine, Variational, Vi};
pub use evaluation::Objective;
pub use evidence::Evidence;
pub use footprint::Footprint;
pub use live_checkpoint::{LiveCheckpoint, LiveMatrix};
pub use nuts::{Chains, Convergence, LogJoint, Nuts};
pub use optimiser::{Optimiser, OptimiserStep};
pub use owned::OwnedData;
pub use schedule::Schedule;
pub use trainer::{Progress, Trainer};

use dkp_core::{Error, Result, limits};

pub(crate) fn checked_draws(draws: usize) -> Result<usize> {
    if (1..=limits::DRAWS).contains(&draws) {
        return Ok(draws);
    }
    Err(Error::Setting(format!("the number of draws must be between 1 and {}, not {draws}", limits::DRAWS)))
}
