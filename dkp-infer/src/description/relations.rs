//! How a table's columns go together, so that a missing cell can be inferred from the rest of its row.
//!
//! It is a Gaussian copula. Each number becomes the normal score of its rank, and each category stays a zero or a one. A missing
//! score is then regressed on the few known ones that tell most about it. No training row is stored.

use crate::rows::subset::inputs_of;
use dkp_core::statrs::function::erf::{erf_inv, erfc};
use dkp_core::{BatchSource, Field};
use ndarray::{Array1, ArrayView1, Axis, s};
use serde::{Deserialize, Serialize};
use std::f64::consts::SQRT_2;

/// The most rows that are looked at, and the most values, unless that leaves fewer than the fewest rows.
const MOST_ROWS: usize = 4_096;
const MOST_VALUES: usize = 1 << 21;
const FEWEST_ROWS: usize = 256;
const QUANTILE_STEPS: usize = 64;
/// A column with more categories than this neither tells of others nor is told of.
const MOST_LEVELS: usize = 32;
/// Inputs are related within runs of this many, so that the size grows only as fast as the table's width.
pub(super) const RUN: usize = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Relations {
    /// The rows that were looked at.
    pub(super) rows: usize,
    columns: Vec<Column>,
    /// The inputs that take part, in order.
    pub(super) members: Vec<Member>,
}

/// One column of the table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Column {
    /// Evenly spaced, if it holds numbers or dates.
    quantiles: Vec<f64>,
    /// About how many training cells were missing.
    gaps: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Member {
    pub column: usize,
    pub input: usize,
    /// Of its scores.
    pub mean: f64,
    pub deviation: f64,
    /// With each member before it in its run.
    pub correlations: Vec<f32>,
}

impl Relations {
    /// Those of a table. Images and graphs have none.
    pub fn of(data: &dyn BatchSource) -> Self {
        let schema = data.schema();
        let count = (MOST_VALUES / schema.inputs().len().max(1)).clamp(FEWEST_ROWS, MOST_ROWS).min(data.rows());
        let x = inputs_of(data, &Vec::from_iter((0..count).map(|place| place * data.rows() / count)));

        let (mut relations, mut scores) = (Self { rows: count, columns: Vec::new(), members: Vec::new() }, Vec::new());
        for (column, (field, places)) in schema.columns().into_iter().enumerate() {
            let cells = x.slice(s![.., places.clone()]).map_axis(Axis(1), |inputs| match field.fill().is_empty() {
                true => 0.0,
                false => field.decode(inputs),
            });
            relations.columns.push(Column::new(&field, cells.view(), data.rows()));
            for input in places.take(field.fill().len()).filter(|_| field.fill().len() <= MOST_LEVELS) {
                let known = || (0..count).filter(|&row| !cells[row].is_nan());
                let own = Array1::from_iter(known().map(|row| relations.columns[column].score(x[[row, input]])));
                let (mean, deviation) = dkp_core::engine::mean_and_deviation(own.view());
                if deviation > 0.0 {
                    let mut standardised = Array1::zeros(count);
                    known().zip(own).for_each(|(row, score)| standardised[row] = (score - mean) / deviation);
                    scores.truncate(relations.members.len() % RUN);
                    let with = |other: &Array1<f64>| (other.dot(&standardised) / (count - 1) as f64) as f32;
                    let correlations = scores.iter().map(with).collect();
                    relations.members.push(Member { column, input, mean, deviation, correlations });
                    scores.push(standardised);
                }
            }
        }
        relations
    }

    /// Whether what a file says of them suits a table of this many columns and inputs.
    pub fn suit(&self, columns: usize, inputs: usize) -> bool {
        let suits = |(place, member): (usize, &Member)| {
            member.column < columns && member.input < inputs && member.correlations.len() == place % RUN
        };
        self.columns.len() == columns && self.members.iter().enumerate().all(suits)
    }

    /// About how many of a column's training cells were missing.
    pub(crate) fn gaps(&self, column: usize) -> usize {
        self.columns[column].gaps
    }

    /// The same with no correlation between other columns and one that has a category of under `fewest` rows, unless there is none.
    ///
    /// The correlations of a category give its rows' mean score in every other column. Those of its column's other categories add up to them.
    pub(crate) fn without_rare_categories(&self, fewest: f64) -> Option<Self> {
        let mut has_rare = vec![false; self.columns.len()];
        for Member { column, mean, .. } in self.members.iter().filter(|it| self.columns[it.column].quantiles.is_empty())
        {
            let present = self.rows.saturating_sub(self.gaps(*column)) as f64;
            has_rare[*column] |= mean.min(1.0 - mean) * present < fewest;
        }
        let (mut hidden, mut is_changed) = (self.clone(), false);
        for (run, hidden) in self.members.chunks(RUN).zip(hidden.members.chunks_mut(RUN)) {
            for member in hidden {
                for (other, correlation) in run.iter().zip(&mut member.correlations) {
                    if other.column != member.column && (has_rare[other.column] || has_rare[member.column]) {
                        is_changed |= std::mem::take(correlation) != 0.0;
                    }
                }
            }
        }
        is_changed.then_some(hidden)
    }

    /// The normal score of a value in a column.
    pub(super) fn score(&self, column: usize, value: f64) -> f64 {
        self.columns[column].score(value)
    }

    /// The value of a column of numbers that has this normal score.
    pub(super) fn value(&self, column: usize, score: f64) -> Option<f64> {
        let quantiles = &self.columns[column].quantiles;
        let place = 0.5 * erfc(-score / SQRT_2) * quantiles.len().checked_sub(1)? as f64;
        let (below, above) = (quantiles.get(place.floor() as usize)?, quantiles.get(place.ceil() as usize)?);
        Some(below + (above - below) * place.fract())
    }
}

impl Column {
    /// From the `cells` of a sample of a table's `rows`.
    fn new(field: &Field, cells: ArrayView1<'_, f64>, rows: usize) -> Self {
        let mut sorted = Vec::from_iter(cells.iter().copied().filter(|cell| !cell.is_nan()));
        sorted.sort_unstable_by(f64::total_cmp);
        let gaps = (cells.len() - sorted.len()) * rows / cells.len().max(1);
        let quantile = |step: usize| {
            let place = (step * sorted.len().checked_sub(1)?) as f64 / QUANTILE_STEPS as f64;
            let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
            Some(below + (above - below) * place.fract())
        };
        Self { quantiles: (0..=QUANTILE_STEPS).filter(|_| field.is_numeric()).filter_map(quantile).collect(), gaps }
    }

    /// The normal score of a number's rank, where ties share the middle one. Any other input is its own score.
    fn score(&self, value: f64) -> f64 {
        let Some(steps) = self.quantiles.len().checked_sub(1) else { return value };
        let below = self.quantiles.partition_point(|&quantile| quantile < value);
        let up_to = self.quantiles.partition_point(|&quantile| quantile <= value);
        let place = if below < up_to || below == 0 || below > steps {
            0.5 * ((below + up_to) as f64 - 1.0)
        } else {
            let (low, high) = (self.quantiles[below - 1], self.quantiles[below]);
            (below - 1) as f64 + (value - low) / (high - low)
        };
        normal_quantile(place.min(steps as f64 - 0.1).max(0.1) / steps as f64)
    }
}

/// Φ⁻¹(`share`).
pub(crate) fn normal_quantile(share: f64) -> f64 {
    SQRT_2 * erf_inv(2.0 * share - 1.0)
}
