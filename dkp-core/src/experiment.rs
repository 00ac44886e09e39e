//! The rows of a table as experiments: those that have a result, those that are pending, and those that failed.

use crate::{BatchSource, SortByNumber};
use ndarray::{Array2, s};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// How an experiment stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It has at least one result.
    Done,
    /// All its targets are empty.
    Pending,
    /// One of its targets is marked `failed`.
    Failed,
}

/// One row of a table whose targets are numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Experiment {
    /// Its [number](BatchSource::row_number) in its table.
    pub number: usize,
    /// How it stands.
    pub status: Status,
    /// A value for each of the table's [columns](crate::Schema::columns), as [`Field::encode`](crate::Field::encode) takes it.
    pub cells: Vec<Option<f64>>,
    /// A value for each target.
    pub results: Vec<Option<f64>>,
}

impl Experiment {
    /// The most experiments of each kind that are noted, and the most cells in those.
    const MOST: usize = 1_000;
    const MOST_CELLS: usize = 20_000;
    const FEWEST: usize = 50;

    /// How many finished experiments of `data` are noted at most, and how many unfinished ones.
    pub fn most_noted(data: &dyn BatchSource) -> usize {
        let schema = data.schema();
        if !schema.is_plain_table() || schema.classes().is_some() {
            return 0;
        }
        let width = if schema.fields().is_empty() { schema.inputs().len() } else { schema.fields().len() };
        (Self::MOST_CELLS / width.max(1)).clamp(Self::FEWEST, Self::MOST)
    }

    /// These rows of `data`, each with its status.
    pub fn of_rows(data: &dyn BatchSource, rows: impl IntoIterator<Item = (usize, Status)>) -> Vec<Self> {
        let (columns, mut inputs) = (data.schema().columns(), Array2::zeros((1, data.schema().inputs().len())));
        let present = |value: f64| value.is_finite().then_some(value);
        let of_row = |(row, status): (usize, Status)| {
            data.inputs(&[row], inputs.view_mut());
            let cells =
                columns.iter().map(|(field, places)| present(field.decode(inputs.slice(s![0, places.clone()]))));
            let results = data.targets().row(row).iter().copied().map(present).collect();
            Self { number: data.row_number(row), status, cells: cells.collect(), results }
        };
        rows.into_iter().map(of_row).collect()
    }

    /// The [unfinished](BatchSource::unfinished) experiments of `data`, and up to `most` finished ones, in their order.
    /// Where there are more, they are those with the least and the greatest values of each target.
    pub fn all(data: &dyn BatchSource, most: usize) -> Vec<Self> {
        let failed = BTreeSet::from_iter(data.unfinished().iter().map(|experiment| experiment.number));
        let (mut rows, targets) = (data.counted_rows(), data.targets());
        rows.retain(|&row| !failed.contains(&data.row_number(row)));
        if rows.len() > most {
            let extremes = targets.columns().into_iter().flat_map(|target| {
                let mut ranked = Vec::from_iter(rows.iter().copied().filter(|&row| !target[row].is_nan()));
                ranked.sort_by_number(|&row| target[row]);
                let each_end = (most / (2 * targets.ncols())).min(ranked.len() / 2);
                ranked.drain(each_end..ranked.len() - each_end);
                ranked
            });
            rows = Vec::from_iter(BTreeSet::from_iter(extremes));
        }
        let mut all = Self::of_rows(data, rows.into_iter().map(|row| (row, Status::Done)));
        all.extend_from_slice(data.unfinished());
        all.sort_by_key(|experiment| experiment.number);
        all
    }
}
