//! How a model did on the held-out rows.

use crate::plan::{Plan, Rehearsal};
use dkp_core::engine::mean_and_deviation;
use dkp_core::ndarray::{Array1, aview1};
use dkp_core::{BatchSource, Parameters, Result, Schema};
use dkp_infer::{Metrics, Prediction, RowScores, SelfCheck, Tally, Truth};
use std::collections::BTreeMap;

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
    /// If it is a mixture's, where each companion ended in the first fold, by its name.
    pub(crate) companions: BTreeMap<String, Parameters>,
    /// The steps that it took in the first fold.
    pub(crate) steps: usize,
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
    /// The error of each target's mean in those units, for numbers.
    pub(crate) errors: Vec<f64>,
    /// The predicted variance of the first of them.
    pub(crate) variance: f64,
    /// For classes, the log probability of each, and the place of the true one.
    pub(crate) classes: Option<(Array1<f64>, usize)>,
}

impl RowScore {
    /// Its log density, had its prediction of a class been [sharpened](Prediction::sharpened) by this power.
    pub(crate) fn log_density_at(&self, sharpness: f64) -> f64 {
        let Some((all, truth)) = &self.classes else { return -self.log_loss };
        let greatest = all.fold(f64::MIN, |greatest, &own| own.max(greatest));
        sharpness * (all[*truth] - greatest) - all.fold(0.0, |sum, own| sum + (sharpness * (own - greatest)).exp()).ln()
    }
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

    /// Notes where the trial of a companion with this name ended.
    pub(crate) fn note_companion(&mut self, name: &str, trial: &Self) {
        self.companions.extend(trial.parameters.first().map(|parameters| (name.to_owned(), parameters.clone())));
    }

    /// `plan`, made to start where this trial ended.
    pub fn leading_to(&self, plan: Plan) -> Plan {
        plan.after(self.rehearsals.clone())
    }

    pub(crate) fn metrics(&self, schema: &Schema) -> Option<Metrics> {
        self.tally.metrics(Some(schema)).ok()
    }

    /// Adds one fold: its prediction, and the scores on the rows of `held_out` that have a target. `scales` make the targets comparable.
    pub(crate) fn add(
        &mut self,
        prediction: Prediction,
        held_out: &dyn BatchSource,
        scales: &[f64],
        is_censored: bool,
    ) -> Result<()> {
        let truth = Truth::new(held_out, &Vec::from_iter(0..held_out.rows()));
        let RowScores { log_likelihoods, errors } = self.tally.add(&prediction, &truth, SelfCheck::LEVEL)?;
        let errors = errors.map(|both| both.map(|errors| errors / aview1(scales)));
        let deviations = prediction.sd() / scales.first().copied().unwrap_or(1.0);
        self.scores.extend(held_out.rows_with_targets().into_iter().map(|row| {
            let crps = errors.as_ref().filter(|_| !is_censored).map(|[crps, _]| crps.row(row).sum());
            RowScore {
                weight: truth.weights[row],
                loss: crps.unwrap_or(-log_likelihoods[row]),
                log_loss: -log_likelihoods[row],
                squared_error: errors.as_ref().map_or(0.0, |[_, errors]| errors.row(row).pow2().sum()),
                errors: errors.as_ref().map_or(Vec::new(), |[_, errors]| errors.row(row).to_vec()),
                variance: deviations[[row, 0]].powi(2),
                classes: prediction
                    .probabilities()
                    .map(|all| (all.row(row).mapv(|p| p.max(f64::MIN_POSITIVE).ln()), truth.exact[[row, 0]] as usize)),
            }
        }));
        self.predictions.push(prediction);

        Ok(())
    }
}
