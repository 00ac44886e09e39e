//! Latent inputs for a table with no target.

use crate::boundary::released;
use dkp_models::Embed;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

/// The settings of an [`Embed`], and the level of its intervals.
#[derive(FromPyObject)]
pub struct Settings {
    dimensions: usize,
    depth: usize,
    steps: Option<usize>,
    level: f64,
    seed: u64,
    threads: usize,
}

/// The means and the deviations of the latent inputs; then each cell's mean, and the two ends of its interval.
#[pyfunction]
pub fn embed<'py>(
    py: Python<'py>,
    table: PyReadonlyArray2<'_, f64>,
    settings: Settings,
) -> PyResult<[Bound<'py, PyArray2<f64>>; 5]> {
    let (table, Settings { dimensions, depth, steps, level, seed, threads }) = (table.as_array().to_owned(), settings);
    let embed = Embed::new().dimensions(dimensions).depth(depth).seed(seed).threads(threads);
    let arrays = released(py, || {
        let found = steps.into_iter().fold(embed, Embed::steps).fit(&table)?;
        let interval = found.filled.interval(level)?;
        Ok([found.means, found.deviations, found.filled.mean(), interval.lower, interval.upper])
    })?;
    Ok(arrays.map(|array| array.into_pyarray(py)))
}
