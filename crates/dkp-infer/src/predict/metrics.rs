//! Scores on held-out rows.

use super::Prediction;
use super::prediction::Distributions;
use dkp_core::{Error, Result};
use ndarray::{AsArray, Ix2};
use serde::Serialize;

/// Scores in the user's units, each a mean over rows and targets. Those that don't apply are `None`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// The number of rows scored.
    pub rows: usize,
    /// The mean log predictive density of a row; higher is better.
    pub test_ll: f64,
    /// The root mean squared error of the predictive mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The continuous ranked probability score; lower is better.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crps: Option<f64>,
    /// The share of targets inside their central interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    /// The share of rows whose likeliest class is the right one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
}

impl Metrics {
    /// The scores of several blocks together, each given with its number of target values.
    pub(crate) fn pooled(blocks: &[(Self, usize)]) -> Result<Self> {
        let (rows, values) = blocks.iter().fold((0, 0), |sums, (block, values)| (sums.0 + block.rows, sums.1 + values));
        if rows == 0 {
            return Err(no_rows());
        }
        let mean = |score: fn(&Self) -> Option<f64>| {
            blocks.iter().map(|(block, own)| Some(score(block)? * (*own as f64 / values as f64))).sum::<Option<f64>>()
        };
        Ok(Self {
            rows,
            test_ll: blocks.iter().map(|(block, _)| block.test_ll * (block.rows as f64 / rows as f64)).sum(),
            rmse: mean(|block| Some(block.rmse?.powi(2))).map(f64::sqrt),
            crps: mean(|block| block.crps),
            coverage: mean(|block| block.coverage),
            accuracy: mean(|block| block.accuracy),
        })
    }
}

fn no_rows() -> Error {
    Error::Data("there are no rows with a target to score".into())
}

impl Prediction {
    /// Scores the predictions against the true `y`, with intervals that should cover `level` of them. NaN marks a missing value.
    pub fn score<'a>(&self, y: impl AsArray<'a, f64, Ix2>, level: f64) -> Result<Metrics> {
        let y = y.into();
        let (total, rows) =
            (self.log_density(y)?.sum(), y.rows().into_iter().filter(|row| row.iter().any(|y| !y.is_nan())).count());
        if rows == 0 {
            return Err(no_rows());
        }
        let mut metrics =
            Metrics { rows, test_ll: total / rows as f64, rmse: None, crps: None, coverage: None, accuracy: None };
        let present = || y.indexed_iter().filter(|(_, y)| !y.is_nan());
        let mean = |score: &dyn Fn((usize, usize), f64) -> f64| {
            present().map(|(at, &y)| score(at, y)).sum::<f64>() / present().count() as f64
        };
        if let Distributions::Mixtures(all) = &self.0 {
            let (interval, centre) = (self.interval(level)?, self.mean());
            let crps = all.each(|one, at| {
                if y[at].is_nan() { 0.0 } else { all.scales[at.1] * one.crps(all.to_model_units(y[at], at.1)) }
            });
            metrics.rmse = Some(mean(&|at, y| (centre[at] - y).powi(2)).sqrt());
            metrics.crps = Some(mean(&|at, _| crps[at]));
            metrics.coverage = Some(mean(&|at, y| f64::from(interval.lower[at] <= y && y <= interval.upper[at])));
        }
        metrics.accuracy = self.labels().map(|labels| mean(&|(row, _), y| f64::from(labels[row] as f64 == y)));
        Ok(metrics)
    }
}
