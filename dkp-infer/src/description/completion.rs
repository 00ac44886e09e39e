//! The ways in which the unknown cells of a row could be filled in.

use super::regression::Regression;
use super::relations::{Relations, normal_quantile};
use dkp_core::{Field, FieldKind, Schema};
use ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, ArrayViewMut2, s};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use std::ops::Range;

/// How many completions a row gets.
pub(crate) const COMPLETIONS: usize = 32;
/// From this many missing cells in training, the model itself has learned what a gap in that column means. With fewer, it
/// is trusted in proportion, and the cell is otherwise inferred.
const TELLING_GAPS: usize = 10;
/// The other columns never make a category less likely than this share of its own frequency.
const LEAST_SHARE: f64 = 0.05;

/// Why a cell's value is not known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unknown {
    /// It is missing, and this share of its completions only say so to the model.
    Gap { marked: f64 },
    /// It is a category that the model never saw, for which each known one stands in turn.
    New,
}

pub(crate) struct Completer<'a> {
    schema: &'a Schema,
    relations: Option<&'a Relations>,
    columns: Vec<(Field, Range<usize>)>,
}

/// How to fill in one cell, once those before it have been.
struct Step<'a> {
    column: usize,
    unknown: Unknown,
    /// `None` if the other columns tell nothing of it.
    regression: Option<Regression<'a>>,
}

impl<'a> Completer<'a> {
    pub fn new(schema: &'a Schema, relations: Option<&'a Relations>) -> Self {
        Self { schema, relations, columns: schema.columns() }
    }

    /// The columns whose cells in `row` are not known.
    pub(crate) fn unknowns(&self, row: ArrayView1<'_, f64>) -> Vec<(usize, Unknown)> {
        let unknown = |(column, (field, places)): (usize, &(Field, Range<usize>))| {
            let inputs = row.slice(s![places.clone()]);
            let is_marked = field.has_indicator() && inputs[inputs.len() - 1] != 0.0;
            if field.fill().is_empty() {
                None
            } else if is_marked || inputs[0].is_nan() {
                let gaps = self.relations.map_or(TELLING_GAPS, |relations| relations.gaps(column));
                let marked = if field.has_indicator() { gaps as f64 / TELLING_GAPS as f64 } else { 0.0 };
                (marked < 1.0).then_some((column, Unknown::Gap { marked }))
            } else {
                let ranges = self.schema.ranges();
                let is_untrained = ranges.has_untrained() && ranges.is_untrained(column, field.decode(inputs) as usize);
                let is_new = is_untrained || field.is_new_category(inputs);
                (is_new && !self.known_levels(column).is_empty()).then_some((column, Unknown::New))
            }
        };
        self.columns.iter().enumerate().filter_map(unknown).collect()
    }

    /// The fewest categories that stand in for any new one.
    pub(crate) fn fewest_levels(&self, unknowns: &[(usize, Unknown)]) -> Option<usize> {
        let new = unknowns.iter().filter(|(_, unknown)| *unknown == Unknown::New);
        new.map(|&(column, _)| self.known_levels(column).len().clamp(2, COMPLETIONS)).min()
    }

    /// Gives each unknown cell its likeliest value, or marks it as missing if the model takes such a mark.
    pub fn fill(&self, mut x: ArrayViewMut2<'_, f64>) {
        for mut row in x.rows_mut() {
            for step in self.steps(row.view(), self.unknowns(row.view())) {
                self.write(&step, None, &mut row);
            }
        }
    }

    /// Equally likely completions of `row`. Each unknown cell goes through evenly spaced quantiles, in an order that is
    /// fixed for its column, so a row's completions depend on no other row.
    pub(crate) fn completions(&self, row: ArrayView1<'_, f64>) -> Array2<f64> {
        self.completed(row, self.unknowns(row))
    }

    /// The completions of a row of which nothing is known. A column has gaps in them as often as it had in training.
    pub(crate) fn typical_rows(&self, training_rows: usize) -> Array2<f64> {
        let gaps = |column: usize| self.relations.map_or(0, |it| it.gaps(column)) as f64 / training_rows as f64;
        let has_values = |column: &usize| !self.columns[*column].0.fill().is_empty();
        let unknown = |column: usize| (column, Unknown::Gap { marked: gaps(column) });
        let nothing = Array1::from_elem(self.schema.inputs().len(), f64::NAN);
        let mut rows =
            self.completed(nothing.view(), (0..self.columns.len()).filter(has_values).map(unknown).collect());
        for (column, (field, places)) in self.columns.iter().enumerate().filter(|(_, (field, _))| field.is_coded()) {
            for (code, share) in rows.column_mut(places.start).into_iter().zip(even_shares(column)) {
                *code = level_at(share, field.shares_of_codes()) as f64;
            }
        }
        rows
    }

    fn completed(&self, row: ArrayView1<'_, f64>, unknowns: Vec<(usize, Unknown)>) -> Array2<f64> {
        let mut completions = Array2::from_shape_fn((COMPLETIONS, row.len()), |(_, input)| row[input]);
        self.schema.fill_gaps(completions.view_mut());
        for step in self.steps(row, unknowns) {
            for (mut completion, share) in completions.rows_mut().into_iter().zip(even_shares(step.column)) {
                self.write(&step, Some(share), &mut completion);
            }
        }
        completions
    }

    fn steps(&self, row: ArrayView1<'_, f64>, unknowns: Vec<(usize, Unknown)>) -> Vec<Step<'_>> {
        if unknowns.is_empty() {
            return Vec::new();
        }
        let is_present =
            |(field, places): &(Field, Range<usize>)| !field.decode(row.slice(s![places.clone()])).is_nan();
        let mut are_known = Vec::from_iter(self.columns.iter().map(is_present));
        let step = |(column, unknown): (usize, Unknown)| {
            let relations = self.relations.filter(|_| unknown != Unknown::New);
            let regression =
                relations.and_then(|relations| Regression::new(relations, column, |other| are_known[other]));
            are_known[column] = unknown == Unknown::Gap { marked: 0.0 };
            Step { column, unknown, regression }
        };
        unknowns.into_iter().map(step).collect()
    }

    /// Writes the cell's value at this `share` of its distribution, or else its likeliest.
    fn write(&self, step: &Step<'_>, share: Option<f64>, row: &mut ArrayViewMut1<'_, f64>) {
        let (field, places) = &self.columns[step.column];
        let cell = match step.unknown {
            Unknown::Gap { marked } if marked > 0.0 && share.is_none_or(|share| share < marked) => f64::NAN,
            Unknown::Gap { marked } => {
                let share = share.map(|share| (share - marked) / (1.0 - marked));
                if field.is_numeric() {
                    self.number(step, share, row.view())
                } else {
                    self.level(step, share, row.view())
                }
            }
            Unknown::New => match share.map(|share| (share, self.known_levels(step.column))) {
                Some((share, levels)) => levels[(share * levels.len() as f64) as usize] as f64,
                None => self.level(step, None, row.view()),
            },
        };
        row.slice_mut(s![places.clone()]).iter_mut().zip(field.encode(cell)).for_each(|(to, input)| *to = input);
    }

    fn number(&self, step: &Step<'_>, share: Option<f64>, row: ArrayView1<'_, f64>) -> f64 {
        let (schema, column, noise) = (self.schema, step.column, share.map_or(0.0, normal_quantile));
        let (mean, deviation) = step.regression.as_ref().map_or((0.0, 1.0), |regression| regression.score(row));
        let inferred = self.relations.and_then(|relations| relations.value(column, mean + deviation * noise));
        // A model that an earlier release saved knows only each input's mean and deviation.
        let value = inferred.unwrap_or_else(|| {
            let scaling = schema.transform().and_then(|transform| transform.reversible());
            let (field, places) = &self.columns[column];
            scaling.map_or(field.fill()[0], |(_, scaling)| scaling[places.start].0 + scaling[places.start].1 * noise)
        });
        let Some(range) = schema.ranges().input(column) else { return value };
        if range.is_whole { value.round() } else { value }.max(range.low).min(range.high)
    }

    fn level(&self, step: &Step<'_>, share: Option<f64>, row: ArrayView1<'_, f64>) -> f64 {
        let (field, places) = &self.columns[step.column];
        let mut chances = self.frequencies(step.column);
        if let Some(regression) = &step.regression {
            let logs = regression.log_densities(row, &chances, places.start + field.fill().len());
            let densities = (&logs - logs.fold(f64::NEG_INFINITY, |most, &log| most.max(log))).exp();
            let total = densities.dot(&ndarray::aview1(&chances)).max(f64::MIN_POSITIVE);
            chances.iter_mut().zip(densities).for_each(|(chance, density)| *chance *= density / total + LEAST_SHARE);
        }
        let Some(share) = share else {
            return (0..chances.len()).max_by(|&a, &b| chances[a].total_cmp(&chances[b])).unwrap_or(0) as f64;
        };
        level_at(share, &chances) as f64
    }

    /// The categories of a column that some training row had.
    fn known_levels(&self, column: usize) -> Vec<usize> {
        let frequencies = self.frequencies(column);
        (0..frequencies.len()).filter(|&level| frequencies[level] > 0.0).collect()
    }

    /// The share of each category in the table, or zero if no training row had it.
    fn frequencies(&self, column: usize) -> Vec<f64> {
        let (field, ranges) = (&self.columns[column].0, self.schema.ranges());
        let mut shares = field.fill().to_vec();
        // Two levels have only the second's input.
        if !matches!(field.kind(), FieldKind::Categories(words) if words.len() != 2) {
            shares.insert(0, 1.0 - shares[0]);
        }
        let shares = shares.into_iter().enumerate();
        shares.map(|(level, share)| if ranges.is_untrained(column, level) { 0.0 } else { share }).collect()
    }
}

/// Evenly spaced shares of a distribution, one for each completion, in an order that is fixed for this column.
fn even_shares(column: usize) -> Vec<f64> {
    let mut shares = Vec::from_iter((0..COMPLETIONS).map(|place| (place as f64 + 0.5) / COMPLETIONS as f64));
    shares.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(column as u64));
    shares
}

/// The category at this `share` of a distribution with these relative `chances`.
fn level_at(share: f64, chances: &[f64]) -> usize {
    let mut left = share * chances.iter().sum::<f64>();
    let is_reached = |chance: &f64| {
        left -= chance;
        left <= 0.0
    };
    chances.iter().position(is_reached).unwrap_or(chances.len() - 1)
}
