//! Scores on held-out rows.

use super::Prediction;
use super::prediction::Distributions;
use dkp_core::{Error, Result};
use ndarray::{AsArray, Ix2, Zip};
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
    /// The scores of all the rows of several blocks.
    pub(crate) fn pooled(blocks: &[Self]) -> Result<Self> {
        let rows = blocks.iter().map(|block| block.rows).sum();
        let mean = |score: fn(&Self) -> Option<f64>| {
            blocks.iter().map(|block| Some(score(block)? * (block.rows as f64 / rows as f64))).sum::<Option<f64>>()
        };
        Ok(Self {
            rows,
            test_ll: mean(|block| Some(block.test_ll)).filter(|_| rows > 0).ok_or_else(no_rows)?,
            rmse: mean(|block| Some(block.rmse?.powi(2))).map(f64::sqrt),
            crps: mean(|block| block.crps),
            coverage: mean(|block| block.coverage),
            accuracy: mean(|block| block.accuracy),
        })
    }
}

fn no_rows() -> Error {
    Error::Data("there are no rows to score".into())
}

impl Prediction {
    /// Scores the predictions against the true `y`, with intervals that should cover `level` of them.
    pub fn score<'a>(&self, y: impl AsArray<'a, f64, Ix2>, level: f64) -> Result<Metrics> {
        let (y, rows) = (y.into(), self.rows());
        let test_ll = self.log_density(y)?.mean().ok_or_else(no_rows)?;
        let mut metrics = Metrics { rows, test_ll, rmse: None, crps: None, coverage: None, accuracy: None };
        if let Distributions::Mixtures(all) = &self.0 {
            let interval = self.interval(level)?;
            let covered = Zip::from(&interval.lower)
                .and(y)
                .and(&interval.upper)
                .map_collect(|low, y, high| f64::from(low <= y && y <= high));
            let crps = all
                .each(|one, (row, target)| all.scales[target] * one.crps(all.to_model_units(y[[row, target]], target)));
            metrics.rmse = (self.mean() - y).mapv(|error| error * error).mean().map(f64::sqrt);
            (metrics.crps, metrics.coverage) = (crps.mean(), covered.mean());
        }
        let right = |labels: Vec<usize>| labels.iter().zip(y).filter(|&(&label, &y)| label as f64 == y).count();
        metrics.accuracy = self.labels().map(|labels| right(labels) as f64 / rows as f64);
        Ok(metrics)
    }
}
