//! Reads the checkpoints of format version 1, which knew their vectors by position.
//!
//! Each vector was as long as the raw parameters. The last good values came first. After them came Adam's mean and mean
//! square, or else the pairs of a gradient and a point that L-BFGS remembers.

use super::checkpoint::{Matrices, history_names, last_good_name, state_name};
use super::{Checkpoint, TrainingState};
use crate::Fitted;
use dkp_core::{Error, Result};
use ndarray::{Array1, Array2, Axis, ShapeBuilder};
use serde_json::{Value, json};

impl Checkpoint {
    /// Puts a checkpoint together from the parts of a file of version 1.
    #[doc(hidden)]
    pub fn from_version_one(fitted: Fitted, state: Value, vectors: Vec<Vec<f64>>) -> Result<Self> {
        let state: TrainingState = serde_json::from_value(with_present_keys(state).ok_or_else(mismatch)?)
            .map_err(|cause| Error::Format(format!("the checkpoint's settings cannot be read: {cause}")))?;
        let parameters = fitted.parameters();
        if vectors.iter().any(|vector| vector.len() != parameters.raw().len()) {
            return Err(mismatch());
        }

        let mut matrices = Matrices::new();
        let mut split_by_path = |vector: &[f64], name: &dyn Fn(&str) -> String| -> Result<()> {
            for (path, values) in parameters.learned_matrices() {
                let (range, _) = parameters.locate(path)?;
                let matrix = Array2::from_shape_vec(values.dim().f(), vector[range].to_vec());
                matrices.insert(name(path), matrix.map_err(|_| mismatch())?);
            }
            Ok(())
        };
        match &vectors[..] {
            [last_good, mean, mean_square] if !state.settings.quasi_newton => {
                split_by_path(last_good, &last_good_name)?;
                split_by_path(mean, &|path| state_name(path, "mean"))?;
                split_by_path(mean_square, &|path| state_name(path, "mean-square"))?;
            }
            [last_good, history @ ..] if state.settings.quasi_newton && history.len() % 2 == 0 => {
                split_by_path(last_good, &last_good_name)?;
                for (name, vector) in (0..).flat_map(history_names).zip(history) {
                    matrices.insert(name, Array1::from(vector.clone()).insert_axis(Axis(1)));
                }
            }
            _ => return Err(mismatch()),
        }
        Self::assemble(fitted, state, matrices)
    }
}

/// The settings and counters as version 2 spells them, or `None` if a key of version 1 is missing.
fn with_present_keys(mut state: Value) -> Option<Value> {
    let counters = state.as_object_mut()?;
    let settings = counters.get_mut("settings")?.as_object_mut()?;
    let betas = settings.remove("betas")?;
    settings.insert("optimiser".into(), json!({ "type": "adam", "betas": betas }));
    settings.insert("learning_rates".into(), json!([]));
    let is_quasi_newton = settings.get("quasi_newton")?.as_bool()?;

    let learning_rate_scale = counters.remove("caution")?;
    counters.insert("learning_rate_scale".into(), learning_rate_scale);
    // One counter served both optimisers.
    let count = counters.remove("count")?;
    let (updates, stalls) = if is_quasi_newton { (json!(0), count) } else { (count, json!(0)) };
    counters.insert("updates".into(), updates);
    counters.insert("stalls".into(), stalls);
    Some(state)
}

fn mismatch() -> Error {
    Error::Format("the optimiser's state and the model don't belong together".into())
}
