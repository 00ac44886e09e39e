//! The UCI regression sets with their published splits, and a model's scores on one.

use super::{Protocol, Train};
use crate::FitOptions;
use dkp_core::ndarray::{Array2, Axis};
use dkp_core::{BatchSource, Error, Result, Schema};
use dkp_data::{Dataset, Format};
use serde::{Deserialize, Serialize};
use std::path::Path;

const ELBO_DRAWS: usize = 100;

/// How a model did on one split.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scores {
    /// The split's number.
    pub split: usize,
    /// The ELBO of a training row, in standardised units.
    pub elbo: f64,
    /// The log-likelihood of a test row, in the original units.
    pub test_ll: f64,
    /// The error on the test rows, in the original units.
    pub rmse: f64,
    /// The share of the test rows inside their 95% intervals.
    pub coverage: f64,
    /// The mean time of a step.
    pub ms_per_step: f64,
    /// The time of all steps.
    pub seconds: f64,
}

/// One split of a set.
#[derive(Debug)]
pub struct Split {
    /// Its number among the set's splits.
    pub number: usize,
    /// The rows to train on.
    pub train: Dataset,
    test: Dataset,
}

/// Reads all these splits of the set in `folder`, so that a missing one is found before any training.
pub fn read_splits(folder: &Path, numbers: impl IntoIterator<Item = usize>) -> Result<Vec<Split>> {
    let table = read_numbers(&folder.join("data.txt"))?;
    let features = read_indices(folder, "features", table.ncols())?;
    let targets = read_indices(folder, "target", table.ncols())?;
    let all = Dataset::new(table.select(Axis(1), &features), table.select(Axis(1), &targets))?;

    let mut splits = Vec::new();
    for number in numbers {
        let train = all.select(&read_indices(folder, &format!("train_{number}"), all.rows())?)?;
        let test = all.select(&read_indices(folder, &format!("test_{number}"), all.rows())?)?;
        splits.push(Split { number, train, test });
    }
    Ok(splits)
}

impl Split {
    /// Fits a model and scores it. `None` if `train` stopped before the end.
    pub fn score(&self, options: &FitOptions, protocol: Protocol, train: Train<'_>) -> Result<Option<Scores>> {
        let mut fit = protocol.start(options, &self.train)?;
        train(&mut fit, &format!("split {}", self.number))?;
        let trainer = fit.trainer();
        if !trainer.is_finished() {
            return Ok(None);
        }
        let fitted = trainer.fitted();
        let seconds = trainer.elapsed().as_secs_f64();
        let metrics = fitted.evaluate(&self.test, 0.95)?;
        // Each pass over the rows has noise of its own, so a large set needs fewer passes for the same error.
        let draws = (ELBO_DRAWS / trainer.steps_per_epoch()).max(10);
        Ok(Some(Scores {
            split: self.number,
            elbo: if trainer.chains().is_some() { f64::NAN } else { trainer.objective(draws)?.total() },
            test_ll: metrics.test_ll,
            rmse: metrics.rmse.unwrap_or(f64::NAN),
            coverage: metrics.coverage.unwrap_or(f64::NAN),
            ms_per_step: 1e3 * seconds / fitted.summary().steps.max(1) as f64,
            seconds,
        }))
    }
}

/// The indices in `index_STEM.txt`, which must be below `end`.
fn read_indices(folder: &Path, stem: &str, end: usize) -> Result<Vec<usize>> {
    let path = folder.join(format!("index_{stem}.txt"));
    let mut indices = Vec::new();
    for value in read_numbers(&path)? {
        if value.fract() != 0.0 || !(0.0..end as f64).contains(&value) {
            return Err(Error::Data(format!("{}: {value} is not an index below {end}", path.display())));
        }
        indices.push(value as usize);
    }
    Ok(indices)
}

/// Every cell of a table with no header.
fn read_numbers(path: &Path) -> Result<Array2<f64>> {
    let table = Format::new().header(false).open(path)?;
    let schema = Schema::new(table.names().to_vec(), Vec::new());
    Ok(table.inputs(&schema)?.all()?.inputs)
}
