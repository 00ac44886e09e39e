//! A checkpoint that can be written one matrix at a time, so that saving a large run takes little more memory.

use super::Checkpoint;
use dkp_core::{Result, Var};
use dkp_tensor::Runner;
use ndarray::{Array2, ShapeBuilder};

/// A [`Checkpoint`] whose optimiser's states and last good values are still in the step's program.
#[doc(hidden)]
#[derive(Debug)]
pub struct LiveCheckpoint<'a> {
    /// Everything else.
    pub rest: Checkpoint,
    pub live: Vec<LiveMatrix<'a>>,
}

/// A state of a step's program.
#[doc(hidden)]
#[derive(Debug)]
pub struct LiveMatrix<'a> {
    /// Its name among a checkpoint's matrices.
    pub name: String,
    state: Var,
    runner: &'a Runner,
}

impl<'a> LiveMatrix<'a> {
    pub(super) fn all(runner: &'a Runner, states: &[(String, Var)]) -> Vec<Self> {
        states.iter().map(|(name, state)| Self { name: name.clone(), state: *state, runner }).collect()
    }

    /// A column-major copy.
    pub fn read(&self) -> Result<Array2<f64>> {
        let shape = self.runner.shape(self.state)?;
        let mut values = Array2::zeros((shape.rows, shape.cols).f());
        self.runner.get(self.state, 0, 0, values.view_mut())?;
        Ok(values)
    }
}

impl LiveCheckpoint<'_> {
    pub(super) fn copied(mut self) -> Result<Checkpoint> {
        for matrix in self.live {
            self.rest.matrices.insert(matrix.name.clone(), matrix.read()?);
        }
        Ok(self.rest)
    }
}
