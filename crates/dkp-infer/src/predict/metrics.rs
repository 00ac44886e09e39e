//! Scores on held-out rows.

use super::Prediction;
use super::prediction::{Distributions, Mixtures};
use super::ranking::Pairs;
use crate::row_terms::censoring;
use dkp_core::{BatchSource, Error, Result};
use ndarray::{Array1, Array2, ArrayView2, AsArray, Axis, Ix2, aview1};
use serde::Serialize;

/// Scores in the user's units, each a mean over rows and targets, under the rows' weights. Those that don't apply are
/// `None`.
///
/// A censored row counts only in `test_ll`, by the probability of its bounds, since its true value is not known.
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
    /// How many of the rows are censored, if any are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub censored: Option<usize>,
    /// R², the share of the targets' variance that the predictive mean explains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r2: Option<f64>,
    /// Spearman's correlation between the predictive mean and the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spearman: Option<f64>,
    /// For two classes, the area under the ROC curve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
}

/// The true targets of some rows, as far as they are known.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Truth {
    /// NaN where a target is missing or censored.
    pub exact: Array2<f64>,
    /// One where the rows have none.
    pub weights: Array1<f64>,
    bounds: Vec<Option<(f64, f64)>>,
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

    fn exact(y: ArrayView2<'_, f64>) -> Self {
        Self { exact: y.to_owned(), weights: Array1::ones(y.nrows()), bounds: vec![None; y.nrows()] }
    }

    /// Whether anything is known of a row's targets.
    pub(crate) fn is_scored(&self, row: usize) -> bool {
        self.bounds[row].is_some() || self.exact.row(row).iter().any(|y| !y.is_nan())
    }

    /// Each row's score, where lower is better: the sum of its targets' CRPS, each divided by its entry of `scales`; or
    /// minus its log-likelihood, if it is a class or if any row is censored.
    pub fn losses(&self, prediction: &Prediction, scales: &[f64], is_censored: bool) -> Result<Array1<f64>> {
        let (Distributions::Mixtures(all), false) = (&prediction.0, is_censored) else {
            return Ok(-self.log_likelihoods(prediction)?);
        };
        Ok((self.crps(all) / aview1(scales)).sum_axis(Axis(1)))
    }

    /// Each target's CRPS in the user's units, or zero where it is not known.
    fn crps(&self, all: &Mixtures) -> Array2<f64> {
        all.each(|one, at| {
            let y = all.to_model_units(self.exact[at], at.1);
            if y.is_nan() { 0.0 } else { all.scales[at.1] * one.crps(y) }
        })
    }

    /// Each row's log density, or where it is censored, the log probability of its bounds.
    pub fn log_likelihoods(&self, prediction: &Prediction) -> Result<Array1<f64>> {
        let mut log_likelihoods = prediction.log_density(&self.exact)?;
        if let Distributions::Mixtures(all) = &prediction.0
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
}

#[derive(Clone, Copy, Default)]
struct WeightedMean {
    sum: f64,
    weight: f64,
}

impl WeightedMean {
    fn add(&mut self, value: f64, weight: f64) {
        if weight > 0.0 {
            self.sum += weight * value;
            self.weight += weight;
        }
    }

    fn value(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }
}

/// The scores of the rows so far.
#[derive(Default)]
pub(crate) struct Tally {
    rows: usize,
    censored: usize,
    log_likelihood: WeightedMean,
    squared_error: WeightedMean,
    crps: WeightedMean,
    coverage: WeightedMean,
    accuracy: WeightedMean,
    /// One for each target that is a number.
    means: Vec<Pairs>,
    /// The probability of the second of two classes.
    chances: Pairs,
}

impl Tally {
    /// Scores some rows, with intervals that should cover `level` of them.
    pub fn add(&mut self, prediction: &Prediction, truth: &Truth, level: f64) -> Result<()> {
        let Truth { exact, weights, bounds } = truth;
        let log_likelihoods = truth.log_likelihoods(prediction)?;
        for row in (0..exact.nrows()).filter(|&row| truth.is_scored(row)) {
            self.rows += 1;
            self.censored += usize::from(bounds[row].is_some());
            self.log_likelihood.add(log_likelihoods[row], weights[row]);
        }

        let known = || exact.indexed_iter().filter(|(_, y)| !y.is_nan());
        if let Distributions::Mixtures(all) = &prediction.0 {
            let (is_covered, mean) = (all.cover(exact, level)?, prediction.mean());
            let crps = truth.crps(all);
            self.means.resize_with(exact.ncols(), Pairs::default);
            for (at, &y) in known() {
                self.means[at.1].add(mean[at], y, weights[at.0]);
                self.squared_error.add((mean[at] - y).powi(2), weights[at.0]);
                self.crps.add(crps[at], weights[at.0]);
                self.coverage.add(f64::from(is_covered[at]), weights[at.0]);
            }
        }
        if let Some(labels) = prediction.labels() {
            for ((row, _), &y) in known() {
                self.accuracy.add(f64::from(labels[row] as f64 == y), weights[row]);
            }
        }
        if let Some(probabilities) = prediction.probabilities().filter(|all| all.ncols() == 2) {
            known().for_each(|((row, _), &y)| self.chances.add(probabilities[[row, 1]], y, weights[row]));
        }
        Ok(())
    }

    /// The mean of `score` over the targets that have one.
    fn over_targets(&self, score: fn(&Pairs) -> Option<f64>) -> Option<f64> {
        Array1::from_iter(self.means.iter().filter_map(score)).mean()
    }

    pub fn metrics(&self) -> Result<Metrics> {
        let no_rows = || Error::Data("there are no rows with a target to score".into());
        Ok(Metrics {
            rows: self.rows,
            test_ll: self.log_likelihood.value().ok_or_else(no_rows)?,
            rmse: self.squared_error.value().map(f64::sqrt),
            crps: self.crps.value(),
            coverage: self.coverage.value(),
            accuracy: self.accuracy.value(),
            censored: Some(self.censored).filter(|&count| count > 0),
            r2: self.over_targets(Pairs::r2),
            spearman: self.over_targets(Pairs::spearman),
            auc: self.chances.auc(),
        })
    }
}

impl Prediction {
    /// Scores the predictions against the true `y`, with intervals that should cover `level` of them. NaN marks a missing value.
    pub fn score<'a>(&self, y: impl AsArray<'a, f64, Ix2>, level: f64) -> Result<Metrics> {
        let mut tally = Tally::default();
        tally.add(self, &Truth::exact(y.into()), level)?;
        tally.metrics()
    }
}
