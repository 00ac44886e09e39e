//! The rows that a search holds out, and a model's scores on them.

use crate::front_end::{Truth, inputs, predict};
use crate::hold_out::{self, Fold};
use crate::prelude::*;
use dkp_core::Result;
use dkp_core::engine::mean_and_deviation;
use dkp_core::ndarray::aview1;
use dkp_infer::{RowScores, Subset, Tally};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

/// Up to this many rows, a trial's columns have the very quantiles that they have in the final fit.
const MOST_SAMPLED_ROWS: usize = 50_000;
const FOLDS: usize = 5;
/// A small table has its folds held out in turn, until about this many rows have been.
const ENOUGH_HELD_OUT: usize = 120;
const MOST_HELD_OUT: usize = 2_000;
/// A smaller table can spare no rows.
const FEWEST_ROWS: usize = 10;
pub(super) const LEVEL: f64 = 0.95;

/// A sample of a table, and the parts of it that are held out in turn.
pub(super) struct Folds<'a> {
    pub sample: Subset<'a>,
    /// The sample's rows that have a target and a weight, in a random order.
    pub scored: Vec<usize>,
    folds: Vec<Fold>,
    /// The deviation of each target, which makes their scores comparable.
    scales: Vec<f64>,
    is_censored: bool,
}

impl<'a> Folds<'a> {
    pub fn new(data: &'a dyn BatchSource, seed: u64) -> Self {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let sample = Subset::new(data, sampled_rows(data, &mut generator)).without_repeats();
        // Rows that don't count are dropped after the shuffle, so that one stray copy does not deal all the folds anew.
        let (mut scored, counted) = (Vec::from_iter(0..sample.rows()), sample.counted_rows());
        scored.shuffle(&mut generator);
        scored.retain(|row| counted.binary_search(row).is_ok());

        let mut folds = Vec::new();
        if scored.len() >= FEWEST_ROWS {
            folds = hold_out::folds(&sample, &scored, FOLDS, None);
        }
        folds.truncate(folds.first().map_or(0, |first| (ENOUGH_HELD_OUT / first.held_out.len()).max(1)));
        for fold in &mut folds {
            let spare = fold.held_out.split_off(fold.held_out.len().min(MOST_HELD_OUT));
            if !hold_out::has_rule(&sample) {
                fold.training.splice(..0, spare);
            }
        }
        let deviation = |column: dkp_core::ndarray::ArrayView1<'_, f64>| {
            let present = Array1::from_iter(column.iter().copied().filter(|value| !value.is_nan()));
            Some(mean_and_deviation(present.view()).1).filter(|&deviation| deviation > 0.0).unwrap_or(1.0)
        };
        let scales = sample.targets().columns().into_iter().map(deviation).collect();
        Self { is_censored: super::candidates::is_censored(&sample), sample, scored, folds, scales }
    }

    pub fn len(&self) -> usize {
        self.folds.len()
    }

    /// The sample, with the targets of at most `most_rows` rows, of which none is held out in this fold.
    pub fn training(&self, fold: usize, most_rows: usize) -> Subset<'_> {
        let rows = &self.folds[fold].training;
        Subset::all(&self.sample).showing(&rows[..rows.len().min(most_rows)])
    }

    /// The scores of the rows that this fold holds out, which are added to `tally` too. `limits` are the least and the greatest
    /// value that may be bounds.
    pub fn score(
        &self,
        fold: usize,
        fitted: &Fitted,
        limits: [Option<f64>; 2],
        tally: &mut Tally,
    ) -> Result<Vec<RowScore>> {
        let rows = &self.folds[fold].held_out[..];
        let prediction = predict(fitted, &self.sample, rows, &inputs(&self.sample, rows))?;
        let truth = Truth::new(&self.sample, rows);
        let RowScores { log_likelihoods, errors } = tally.add(&prediction, &truth, LEVEL)?;
        let errors = errors.map(|both| both.map(|errors| errors / aview1(&self.scales)));
        let [lower, upper] = limits.map(|limit| limit.map(|limit| prediction.chance_above(limit)).transpose());
        let beyond = [lower?.map(|above| 1.0 - above), upper?];
        let of_row = |row: usize| {
            let crps = errors.as_ref().filter(|_| !self.is_censored).map(|[crps, _]| crps.row(row).sum());
            RowScore {
                weight: truth.weights[row],
                loss: crps.unwrap_or(-log_likelihoods[row]),
                log_loss: -log_likelihoods[row],
                squared_error: errors.as_ref().map_or(0.0, |[_, errors]| errors.row(row).pow2().sum()),
                beyond: beyond.each_ref().map(|chances| chances.as_ref().map_or(0.0, |all| all.row(row).sum())),
            }
        };
        Ok((0..rows.len()).map(of_row).collect())
    }
}

/// The rows that the trials see.
fn sampled_rows(data: &dyn BatchSource, generator: &mut Xoshiro256PlusPlus) -> Vec<usize> {
    let mut rows = hold_out::written_out(data, generator);
    if rows.len() > MOST_SAMPLED_ROWS {
        let targets = data.targets();
        rows.retain(|&row| targets.row(row).iter().any(|y| !y.is_nan()));
        rows.shuffle(generator);
        rows.truncate(MOST_SAMPLED_ROWS);
    }
    rows
}

/// How a model did on one held-out row.
#[derive(Clone, Debug)]
pub(super) struct RowScore {
    pub weight: f64,
    /// The CRPS, or for classes and censored targets the log loss.
    pub loss: f64,
    pub log_loss: f64,
    /// Of the means, summed over the targets in units of their deviations.
    pub squared_error: f64,
    /// The chances that a target lies below the lower limit and above the upper one.
    pub beyond: [f64; 2],
}

/// The weighted mean of `value`.
pub(super) fn mean(scores: &[RowScore], value: impl Fn(&RowScore) -> f64) -> Option<f64> {
    let weight: f64 = scores.iter().map(|row| row.weight).sum();
    (weight > 0.0).then(|| scores.iter().map(|row| row.weight * value(row)).sum::<f64>() / weight)
}

/// By how many standard errors the `challenger`'s mean `loss` is below the `holder`'s, on the same rows.
pub(super) fn lead(challenger: &[RowScore], holder: &[RowScore], loss: fn(&RowScore) -> f64) -> f64 {
    let gains = challenger.iter().zip(holder).map(|(new, old)| new.weight * (loss(old) - loss(new)));
    let (mean, deviation) = mean_and_deviation(Array1::from_iter(gains).view());
    let lead = mean / deviation * (challenger.len() as f64).sqrt();
    if lead.is_nan() { 0.0 } else { lead }
}
