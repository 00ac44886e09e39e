//! What a run remembers between two steps.

use crate::fitted::mixture::Fitted;
use dkp_core::{Error, Result, Var};
use dkp_tensor::Runner;
use ndarray::{Array2, ShapeBuilder};
use std::collections::BTreeMap;

/// All that a [`Run`](crate::Run) needs to go on.
#[derive(Clone, Debug)]
pub struct Memory {
    /// The model as it stands.
    pub fitted: Fitted,
    /// Counters and the like.
    pub notes: serde_json::Value,
    /// Arrays by name, such as an optimiser's state.
    pub matrices: Matrices,
}

pub(crate) type Matrices = BTreeMap<String, Array2<f64>>;

impl Memory {
    /// The note with this name, which must be there.
    pub fn note<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<T> {
        T::deserialize(&self.notes[name])
            .map_err(|cause| Error::Format(format!("the checkpoint's `{name}` cannot be read: {cause}")))
    }
}

/// A matrix of a run's memory that is still in its program. It is read only when it is written, so that saving a large run takes
/// little more memory.
#[derive(Debug)]
pub struct LiveMatrix<'a> {
    /// Its name among the memory's matrices.
    pub name: String,
    /// The state that holds it.
    pub state: Var,
    /// The runner that has that state.
    pub runner: &'a Runner,
}

impl LiveMatrix<'_> {
    /// A column-major copy.
    pub fn read(&self) -> Result<Array2<f64>> {
        let shape = self.runner.shape(self.state)?;
        let mut values = Array2::zeros((shape.rows, shape.cols).f());
        self.runner.get(self.state, 0, 0, values.view_mut())?;
        Ok(values)
    }
}

/// What the names of last good values start with.
pub(crate) const LAST_GOOD: &str = "last-good/";

/// The name of the last value of the parameter at `path` that gave a finite step. With none, its present value serves.
pub(crate) fn last_good_name(path: &str) -> String {
    format!("{LAST_GOOD}{path}")
}

/// The error for a saved matrix that has no place in the run.
pub(crate) fn misfit(name: &str) -> Error {
    Error::Format(format!(
        "the checkpoint holds `{name}`, which does not fit its model and optimiser; resume with the program that saved it, or start afresh"
    ))
}
