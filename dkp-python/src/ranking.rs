//! Held-out densities, and the ranking of models by them.

use crate::boundary::released;
use dkp_models::HeldOut;
use pyo3::prelude::*;
use serde_json::json;

#[pyclass(frozen, module = "dkp._native")]
pub struct Densities(pub HeldOut);

#[pymethods]
impl Densities {
    fn pointwise(&self) -> Vec<f64> {
        self.0.log_densities().to_vec()
    }

    /// Their mean, and its standard error.
    fn mean(&self) -> (f64, f64) {
        let estimate = self.0.mean();
        (estimate.mean, estimate.se)
    }
}

/// JSON with the models, from the best.
#[pyfunction]
pub fn rank(py: Python<'_>, models: Vec<(String, Py<Densities>)>) -> PyResult<String> {
    released(py, || Ok(json!(HeldOut::rank(models.iter().map(|(name, own)| (name, &own.get().0)))?).to_string()))
}
