//! How a model did on the held-out rows.

use crate::plan::{Plan, Rehearsal};
use dkp_core::engine::mean_and_deviation;
use dkp_core::ndarray::{Array1, aview1};
use dkp_core::{BatchSource, Parameters, Result, Schema};
use dkp_infer::{Fitted, Metrics, Prediction, RowScores, SelfCheck, Tally, Truth};

/// A model that was fitted in each fold, and scored on the rows that were held out. The fits themselves are not kept, since each
/// may hold its rows and their factorisation.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// One for each held-out row.
    pub scores: Vec<RowScore>,
    /// Those of the held-out rows, fold by fold.
    pub predictions: Vec<Prediction>,
    pub(crate) tally: Tally,
    /// Where it ended in each fold.
    pub(crate) parameters: Vec<Parameters>,
    /// The runs that led to it, its own included.
    pub(crate) rehearsals: Vec<Rehearsal>,
}

/// How a model did on one held-out row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowScore {
    /// How much the row counts.
    pub weight: f64,
    /// The CRPS, or for classes and censored targets the log loss. It can be compared between any two likelihoods.
    pub loss: f64,
    /// Minus the log density.
    pub log_loss: f64,
    /// Of the means, summed over the targets in units of their deviations.
    pub squared_error: f64,
}

impl Trial {
    /// The weighted mean of a score.
    pub fn mean(&self, score: impl Fn(&RowScore) -> f64) -> f64 {
        let weight: f64 = self.scores.iter().map(|row| row.weight).sum();
        self.scores.iter().map(|row| row.weight * score(row)).sum::<f64>() / weight
    }

    /// By how many standard errors its mean `loss` is below the `other` trial's.
    pub fn lead(&self, other: &Self, loss: impl Fn(&RowScore) -> f64) -> f64 {
        let gains = self.scores.iter().zip(&other.scores).map(|(own, other)| own.weight * (loss(other) - loss(own)));
        let (mean, deviation) = mean_and_deviation(Array1::from_iter(gains).view());
        let lead = mean / deviation * (self.scores.len() as f64).sqrt();
        if lead.is_nan() { 0.0 } else { lead }
    }

    /// `plan`, made to start where this trial ended.
    pub fn leading_to(&self, plan: Plan) -> Plan {
        plan.after(self.rehearsals.clone())
    }

    pub(crate) fn metrics(&self, schema: &Schema) -> Option<Metrics> {
        self.tally.metrics(Some(schema)).ok()
    }

    /// Adds one fold: the fit, and its scores on the rows of `held_out` that have a target. `scales` make the targets comparable.
    pub(crate) fn add(
        &mut self,
        fitted: &Fitted,
        held_out: &dyn BatchSource,
        scales: &[f64],
        is_censored: bool,
    ) -> Result<()> {
        let rows = Vec::from_iter(0..held_out.rows());
        let (prediction, truth) = (fitted.predict_rows(held_out, &rows)?, Truth::new(held_out, &rows));
        let RowScores { log_likelihoods, errors } = self.tally.add(&prediction, &truth, SelfCheck::LEVEL)?;
        let errors = errors.map(|both| both.map(|errors| errors / aview1(scales)));
        self.scores.extend(held_out.rows_with_targets().into_iter().map(|row| {
            let crps = errors.as_ref().filter(|_| !is_censored).map(|[crps, _]| crps.row(row).sum());
            RowScore {
                weight: truth.weights[row],
                loss: crps.unwrap_or(-log_likelihoods[row]),
                log_loss: -log_likelihoods[row],
                squared_error: errors.as_ref().map_or(0.0, |[_, errors]| errors.row(row).pow2().sum()),
            }
        }));
        self.predictions.push(prediction);
        self.parameters.push(fitted.parameters().clone());
        Ok(())
    }
}
