//! What one or more models predict of numbers, and how that makes the mixture of each row and target.

use super::bounded::Support;
use super::mixture::{Mixture, Term, hull};
use crate::threads::side_by_side;
use dkp_core::engine::Family;
use ndarray::{Array2, Array4};
use std::sync::Arc;

/// The fewest entries that are worth a thread.
const ENTRIES_A_THREAD: usize = 64;

/// What one model predicts.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub family: Arc<dyn Family>,
    pub weights: Vec<f64>,
    /// Indexed by row, target, component and parameter, in the model's units.
    pub parameters: Array4<f64>,
    /// The last rows of `parameters` are no rows of their own. Each is part of an earlier row's mixture, and is listed here
    /// with that row and its chance, in the order of the rows.
    pub alternatives: Vec<(usize, f64)>,
    /// For each column of the prediction: its own column, and the factor on its share there, which is zero if it has no say.
    pub columns: Vec<(usize, f64)>,
    pub offsets: Vec<f64>,
    pub scales: Vec<f64>,
    pub support: Option<Support>,
    /// The least and the greatest value that the likelihood states, in the user's units.
    pub range: (f64, f64),
    pub threads: usize,
}

impl Part {
    fn rows(&self) -> usize {
        self.parameters.dim().0 - self.alternatives.len()
    }

    /// Its range, within its support.
    fn ends(&self) -> (f64, f64) {
        match self.support {
            None => self.range,
            Some(Support::Proportions) => (self.range.0.max(0.0), self.range.1.min(1.0)),
            Some(Support::Counts | Support::Amounts) => (self.range.0.max(0.0), self.range.1),
        }
    }

    /// The chance of each form of a row, and its place in `parameters`.
    fn forms(&self, row: usize) -> impl Iterator<Item = (f64, usize)> {
        let [first, end] = [row, row + 1].map(|row| self.alternatives.partition_point(|&(other, _)| other < row));
        let others = (first..end).map(|place| (self.alternatives[place].1, self.rows() + place));
        [(1.0 - others.clone().map(|(chance, _)| chance).sum::<f64>(), row)].into_iter().chain(others)
    }
}

/// At least one part, each with its share of the probability. The mixtures are in the first part's model units.
#[derive(Clone, Debug)]
pub(super) struct Parts(pub Vec<(f64, Part)>);

impl Parts {
    fn first(&self) -> &Part {
        &self.0[0].1
    }

    /// The rows and the targets.
    pub fn dim(&self) -> (usize, usize) {
        (self.first().rows(), self.first().columns.len())
    }

    /// Whether the values are whole numbers.
    pub fn are_discrete(&self) -> bool {
        self.first().family.is_discrete()
    }

    /// Whether the outcomes cannot be anything but 0 or 1.
    pub fn are_zero_or_one(&self) -> bool {
        self.are_discrete() && self.range(0) == (0.0, 1.0)
    }

    /// The parts that have a say in a target, each with its share and its own column.
    fn of(&self, target: usize) -> impl Iterator<Item = (f64, &Part, usize)> {
        let all =
            self.0.iter().map(move |(share, part)| (share * part.columns[target].1, part, part.columns[target].0));
        all.filter(|&(share, ..)| share > 0.0)
    }

    fn range(&self, target: usize) -> (f64, f64) {
        hull(self.of(target).map(|(_, part, _)| part.ends()))
    }

    fn offset(&self, target: usize) -> f64 {
        self.first().offsets[self.first().columns[target].0]
    }

    /// The size of one of the mixtures' units, in the user's.
    pub fn scale(&self, target: usize) -> f64 {
        self.first().scales[self.first().columns[target].0]
    }

    pub fn to_model_units(&self, y: f64, target: usize) -> f64 {
        (y - self.offset(target)) / self.scale(target)
    }

    /// A value at a bound becomes that very bound, which rounding would otherwise miss.
    pub fn to_users_units(&self, y: f64, target: usize) -> f64 {
        let mut bounds = self.of(target).flat_map(|(_, part, _)| <[f64; 2]>::from(part.ends()));
        let (lower, upper) = self.range(target);
        let bound = bounds.find(|&bound| self.to_model_units(bound, target) == y);
        bound.unwrap_or((self.offset(target) + self.scale(target) * y).clamp(lower, upper))
    }

    fn terms(&self, row: usize, target: usize) -> impl Iterator<Item = Term<'_>> {
        self.of(target).flat_map(move |(share, part, own)| {
            let (_, targets, components, arity) = part.parameters.dim();
            let (flat, length) = (part.parameters.as_slice().unwrap_or_default(), components * arity);
            let (lower, upper) = part.ends();
            part.forms(row).map(move |(chance, place)| Term {
                chance: share * chance,
                family: &*part.family,
                weights: &part.weights,
                parameters: &flat[(place * targets + own) * length..][..length],
                shift: self.to_model_units(part.offsets[own], target),
                stretch: part.scales[own] / self.scale(target),
                support: part.support,
                range: (self.to_model_units(lower, target), self.to_model_units(upper, target)),
            })
        })
    }

    /// Applies `summary` to the mixture of each (row, target), on threads.
    pub fn each<T: Default + Send>(&self, summary: impl Fn(&Mixture<'_>, (usize, usize)) -> T + Sync) -> Array2<T> {
        let (rows, targets) = self.dim();
        let fill = |first: usize, results: &mut [T]| {
            let mut terms = Vec::new();
            for (entry, result) in (first..).zip(results) {
                let (row, target) = (entry / targets, entry % targets);
                terms.clear();
                self.terms(row, target).for_each(|term| terms.push(term));
                *result = summary(&Mixture::new(&terms), (row, target));
            }
        };
        let mut results = Array2::default((rows, targets));
        let threads = self.0.iter().map(|(_, part)| part.threads).fold(1, usize::max);
        let share = results.len().div_ceil(threads).max(ENTRIES_A_THREAD);
        let pieces = results.as_slice_mut().unwrap_or_default().chunks_mut(share).enumerate();
        side_by_side(pieces, |(index, piece)| fill(index * share, piece));
        results
    }

    /// The quantile of one of the mixtures, in the user's units.
    pub fn quantile_of(&self, one: &Mixture<'_>, probability: f64, target: usize) -> f64 {
        self.to_users_units(one.quantile(probability), target)
    }
}
