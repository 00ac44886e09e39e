//! What every inference shares: the problem that it is given, the loop that takes its steps, and its checkpoints.

pub(crate) mod batch_objective;
pub(crate) mod checkpoint;
pub(crate) mod company;
pub(crate) mod demands;
pub(crate) mod engine;
pub(crate) mod footprint;
pub(crate) mod inference;
pub(crate) mod memory;
pub(crate) mod problem;
pub(crate) mod refuge;
pub(crate) mod run_loop;
pub(crate) mod trainer;
