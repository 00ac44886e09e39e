//! What is known of the targets of some rows, and how each row's prediction does against it.

use super::parts::Parts;
use super::prediction::{Distributions, Prediction, central_probabilities};
use crate::rows::terms::censoring;
use dkp_core::{BatchSource, Result};
use ndarray::{Array1, Array2, ArrayView2, Axis};

/// The true targets of some rows, as far as they are known.
#[derive(Clone, Debug)]
pub struct Truth {
    /// NaN where a target is missing or censored.
    pub exact: Array2<f64>,
    /// Each row's weight times its repeats; one where the rows have neither.
    pub weights: Array1<f64>,
    pub(super) bounds: Vec<Option<(f64, f64)>>,
}

impl Truth {
    /// That of some rows of a source.
    pub fn new(data: &dyn BatchSource, rows: &[usize]) -> Self {
        let mut truth = Self::exact(data.targets().select(Axis(0), rows).view());
        for column in [data.row_weights(), data.row_repeats()].into_iter().flatten() {
            truth.weights *= &column.select(Axis(0), rows);
        }
        for (at, &row) in rows.iter().enumerate() {
            truth.bounds[at] = censoring(data, row);
            if truth.bounds[at].is_some() {
                truth.exact.row_mut(at).fill(f64::NAN);
            }
        }
        truth
    }

    pub(super) fn exact(y: ArrayView2<'_, f64>) -> Self {
        Self { exact: y.to_owned(), weights: Array1::ones(y.nrows()), bounds: vec![None; y.nrows()] }
    }

    /// Whether anything is known of a row's targets.
    pub(crate) fn is_scored(&self, row: usize) -> bool {
        self.bounds[row].is_some() || self.exact.row(row).iter().any(|y| !y.is_nan())
    }

    /// Each row's log density, or where it is censored, the log probability of its bounds.
    pub fn log_likelihoods(&self, prediction: &Prediction) -> Result<Array1<f64>> {
        let mut log_likelihoods = prediction.log_density(&self.exact)?;
        if let Distributions::Numbers(all) = &prediction.0
            && self.bounds.iter().any(Option::is_some)
        {
            let censored = all.each(|one, (row, target)| {
                let Some((lower, upper)) = self.bounds[row] else { return 0.0 };
                one.log_probability(all.to_model_units(lower, target), all.to_model_units(upper, target))
            });
            log_likelihoods += &censored.column(0);
        }
        Ok(log_likelihoods)
    }

    /// Each target's CRPS in the user's units, or zero where it is not known.
    pub(super) fn crps(&self, all: &Parts) -> Array2<f64> {
        all.each(|one, at| {
            let y = all.to_model_units(self.exact[at], at.1);
            if y.is_nan() { 0.0 } else { all.scale(at.1) * one.crps(y) }
        })
    }

    /// One or zero for whether each target lies in its central interval. For a censored one it is the chance of that, given
    /// its bounds. Leaving such rows out would score the intervals only on the values that happened to be observed.
    pub(super) fn coverage(&self, all: &Parts, level: f64) -> Result<Array2<f64>> {
        let (low, high) = central_probabilities(level)?;
        Ok(all.each(|one, at| {
            let Some((lower, upper)) = self.bounds[at.0] else {
                let y = self.exact[at];
                return f64::from(match one.normals() {
                    Some(normals) => (low..=high).contains(&normals.cdf(all.to_model_units(y, at.1))),
                    None => (all.quantile_of(one, low, at.1)..=all.quantile_of(one, high, at.1)).contains(&y),
                });
            };
            let (from, to) = one.probabilities_of(all.to_model_units(lower, at.1), all.to_model_units(upper, at.1));
            let inside = to.min(high) - from.max(low);
            if inside > 0.0 { inside / (to - from) } else { 0.0 }
        }))
    }
}
