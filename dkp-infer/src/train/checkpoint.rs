//! A fit, stopped between two steps.

use super::settings::Settings;
use crate::Fitted;
use dkp_core::{BatchSource, Error, Result};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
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
    pub(super) matrices: Matrices,
}

/// What a run remembers beside its parameters, by name: their last good values, and the optimiser's state.
pub(super) type Matrices = BTreeMap<String, Array2<f64>>;

/// What the names of last good values start with.
pub(super) const LAST_GOOD: &str = "last-good/";

/// The name of the last value of the parameter at `path` that gave a finite step. With none, its present value serves.
pub(super) fn last_good_name(path: &str) -> String {
    format!("{LAST_GOOD}{path}")
}

/// The name of the optimiser's state `name` for the parameter at `path`.
pub(super) fn state_name(path: &str, name: &str) -> String {
    format!("state/{path}/{name}")
}

/// The names of a gradient and of its point in the history of L-BFGS, which begins with the oldest.
pub(super) fn history_names(index: usize) -> [String; 2] {
    ["gradient", "point"].map(|part| format!("history/{index}/{part}"))
}

/// The error for a saved matrix that has no place in the run.
pub(super) fn misfit(name: &str) -> Error {
    Error::Format(format!(
        "the checkpoint holds `{name}`, which does not fit its model and optimiser; resume with the program that saved it, or start afresh"
    ))
}

/// The part of a [`Checkpoint`] that a file holds as text.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingState {
    pub(super) settings: Settings,
    pub(super) fingerprint: u32,
    /// The [`checksum`] of the inputs, which a checkpoint of version 1 lacks.
    #[serde(default)]
    pub(super) inputs_checksum: Option<u32>,
    pub(super) frozen: Vec<String>,
    pub(super) elapsed: Duration,
    /// What failed steps have left of the learning rate.
    pub(super) learning_rate_scale: f64,
    /// The failed steps since the last good one.
    pub(super) failures: usize,
    /// The updates that the optimiser has made.
    pub(super) updates: usize,
    /// The steps in a row in which L-BFGS has gained next to nothing.
    pub(super) stalls: usize,
}

impl Checkpoint {
    /// The model as it stood.
    pub fn fitted(&self) -> &Fitted {
        &self.fitted
    }

    /// All but the model: the settings and counters, and the matrices by name.
    #[doc(hidden)]
    pub fn parts(&self) -> (&TrainingState, &BTreeMap<String, Array2<f64>>) {
        (&self.state, &self.matrices)
    }

    /// Puts a checkpoint together from its model and its [`parts`](Self::parts).
    #[doc(hidden)]
    pub fn assemble(mut fitted: Fitted, state: TrainingState, matrices: BTreeMap<String, Array2<f64>>) -> Result<Self> {
        if let Some((name, _)) = matrices.iter().find(|(_, matrix)| !matrix.iter().all(|x| x.is_finite())) {
            return Err(Error::Format(format!("the checkpoint's `{name}` is not finite; start the run afresh")));
        }
        state.settings.check()?;
        for path in &state.frozen {
            fitted.parameters_mut().freeze_exactly(path)?;
        }
        Ok(Self { fitted, state, matrices })
    }

    /// Refuses data other than those that the run began on.
    pub(super) fn check_data(&self, data: &dyn BatchSource) -> Result<()> {
        let (own, given) = (self.fitted.schema(), data.schema());
        let same_columns = own.inputs() == given.inputs() && own.targets() == given.targets();
        let same_inputs = || self.state.inputs_checksum.is_none_or(|saved| saved == checksum(data));
        if same_columns && self.state.fingerprint == fingerprint(data) && same_inputs() {
            return Ok(());
        }
        Err(Error::Data(
            "the checkpoint is of a run on other data; give it the same data, with the same crops and flips if they are images, or start afresh".into(),
        ))
    }
}

/// The CRC-32 of every input of every row, as the user gave them.
pub(super) fn checksum(data: &dyn BatchSource) -> u32 {
    let (mut hasher, mut inputs) = (crc32fast::Hasher::new(), Array2::zeros((1, data.schema().inputs().len())));
    let mut bytes = Vec::new();
    for row in 0..data.rows() {
        data.inputs(&[row], inputs.view_mut());
        bytes.clear();
        inputs.iter().for_each(|value: &f64| bytes.extend(value.to_le_bytes()));
        hasher.update(&bytes);
    }
    hasher.finalize()
}

/// Tells one data set, with its random augmentation, from another, quickly.
pub(super) fn fingerprint(data: &dyn BatchSource) -> u32 {
    let (mut hasher, mut inputs) = (crc32fast::Hasher::new(), Array2::zeros((1, data.schema().inputs().len())));
    // Preprocessing is left out, since its rounding depends on the processor.
    let raw = data.schema().clone().with_transform(None);
    let mut add = |value: &f64| hasher.update(&value.to_le_bytes());
    data.targets().iter().chain(data.side().iter().flatten()).for_each(&mut add);
    // Each kind of term is marked, so that the same numbers in another role differ.
    for (mark, values) in [(1.0, data.row_weights()), (2.0, data.row_offsets()), (4.0, data.row_repeats())] {
        if let Some(values) = values {
            [mark].iter().chain(values).for_each(&mut add);
        }
    }
    if let Some(bounds) = data.target_bounds() {
        [3.0].iter().chain(bounds).for_each(&mut add);
    }
    for row in (0..data.rows()).step_by(data.rows().div_ceil(FINGERPRINT_ROWS).max(1)) {
        data.batch(&[row], &raw, Some(0), inputs.view_mut());
        inputs.iter().for_each(&mut add);
    }
    hasher.finalize() ^ data.adjacency().map_or(0, |adjacency| adjacency.checksum())
}
