//! What a device must do to run a program.

use crate::graph::Id;
use crate::{Jitter, NoiseKey, Parallelism, Program, Result};
use ndarray::{ArrayView2, ArrayViewMut2};

/// Holds a [`Program`]'s values, and schedules its steps in a way of its own.
///
/// Only a [`Runner`](crate::Runner) calls one, and it has checked every node, shape and index first.
pub(crate) trait Executor: Send {
    fn program(&self) -> &Program;

    /// Sets an input or a state. Both start at zero.
    fn write(&mut self, id: Id, draw: usize, chunk: usize, values: ArrayView2<'_, f64>) -> Result<()>;

    /// Copies an output, a requirement's check or a state. An index is ignored where the node does not vary.
    fn read(&self, id: Id, draw: usize, chunk: usize, into: ArrayViewMut2<'_, f64>) -> Result<()>;

    /// Computes the outputs, the requirements' checks and the states' next values, or sets the device to doing so.
    fn run(&mut self, request: Run) -> Result<()>;

    /// Waits for the end of a run that has left the host free. It follows each `run` that gave no error.
    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    /// Gives every state the value that its `next` had in the last run. It follows each run that has met its requirements,
    /// and no other, so an executor that can tell which those are may do this at the end of `run` instead.
    fn replace_states(&mut self);

    /// What the factorisations of the last run needed.
    fn jitter(&self) -> Jitter;

    /// The size of all buffers.
    fn bytes(&self) -> usize;

    /// The seconds spent in each of the program's steps, over all runs and threads, if they were timed.
    fn seconds_by_step(&self) -> Vec<f64> {
        Vec::new()
    }

    /// The work and the critical path of all runs together, if they were timed.
    fn parallelism(&self) -> Parallelism {
        Parallelism::default()
    }
}

/// What one run is to do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub key: NoiseKey,
    /// The leading chunks whose outputs are wanted. Only a streaming program is asked for fewer than it has.
    pub chunks: usize,
    /// Whether the last run's work that sees no chunk still holds, and so may be kept.
    pub only_chunks_changed: bool,
}
