//! A fit, stopped between two steps.

use super::settings::Settings;
use crate::Fitted;
use dkp_core::{BatchSource, Error, Result};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The most rows whose inputs go into a fingerprint. All targets do.
const FINGERPRINT_ROWS: usize = 2_000;

/// Everything that a run needs to go on: the model as it stands, its settings and the optimiser's state.
///
/// [`Trainer::checkpoint`](super::Trainer::checkpoint) makes one, and [`Engine::resume`](super::Engine::resume) takes it.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub(super) fitted: Fitted,
    pub(super) state: TrainingState,
    /// Each as long as the parameters: first the last good ones, then the optimiser's.
    pub(super) vectors: Vec<Vec<f64>>,
}

/// The part of a [`Checkpoint`] that a file holds as text.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingState {
    pub(super) settings: Settings,
    pub(super) fingerprint: u32,
    pub(super) frozen: Vec<String>,
    pub(super) elapsed: Duration,
    pub(super) caution: f64,
    pub(super) failures: usize,
    /// Adam's steps, or those in a row in which L-BFGS has gained next to nothing.
    pub(super) count: usize,
}

impl Checkpoint {
    /// The model as it stood.
    pub fn fitted(&self) -> &Fitted {
        &self.fitted
    }

    #[doc(hidden)]
    pub fn parts(&self) -> (&TrainingState, &[Vec<f64>]) {
        (&self.state, &self.vectors)
    }

    #[doc(hidden)]
    pub fn assemble(fitted: Fitted, state: TrainingState, vectors: Vec<Vec<f64>>) -> Result<Self> {
        let fits = |vector: &Vec<f64>| vector.len() == fitted.parameters().raw().len();
        let counted = if state.settings.quasi_newton { vectors.len() % 2 == 1 } else { vectors.len() == 3 };
        if !counted || !vectors.iter().all(fits) {
            return Err(Error::Format("the optimiser's state and the model don't belong together".into()));
        }
        state.settings.check()?;
        Ok(Self { fitted, state, vectors })
    }
}

/// Tells one data set, with its random augmentation, from another, quickly.
pub(super) fn fingerprint(data: &dyn BatchSource) -> u32 {
    let (mut hasher, mut inputs) = (crc32fast::Hasher::new(), Array2::zeros((1, data.schema().inputs().len())));
    // Preprocessing is left out, since its rounding depends on the processor.
    let raw = data.schema().clone().with_transform(None);
    let mut add = |value: &f64| hasher.update(&value.to_le_bytes());
    data.targets().iter().chain(data.side().iter().flatten()).for_each(&mut add);
    for row in (0..data.rows()).step_by(data.rows().div_ceil(FINGERPRINT_ROWS).max(1)) {
        data.batch(&[row], &raw, Some(0), inputs.view_mut());
        inputs.iter().for_each(&mut add);
    }
    hasher.finalize() ^ data.adjacency().map_or(0, |adjacency| adjacency.checksum())
}
