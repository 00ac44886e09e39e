//! The training rows that a model keeps, because its read-out conditions on them.

mod distances;
mod input;
mod regions;

pub(crate) use distances::{Distances, Nearest};
pub(crate) use input::BlockInput;
pub(crate) use regions::{Group, Regions};

use crate::Description;
use crate::row_terms::{BOUND_COLUMNS, censoring};
use dkp_core::engine::RowCounts;
use dkp_core::{BatchSource, Error, Result};
use ndarray::{Array2, ArrayView1, ArrayView2, aview1, s};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// The most rows that are kept, and the most values, unless one prediction conditions on more.
const MOST_ROWS: usize = 100_000;
const MOST_VALUES: usize = 1 << 23;

/// Training rows in a random order, as the likelihood sees them.
#[derive(Clone, Debug)]
pub(crate) struct KeptRows {
    /// A row for each, laid out as [`Layout`] says.
    pub table: Arc<Array2<f64>>,
    /// The precisions of each row's sites, and then their shifts. It has no columns if the likelihood needs no sites.
    pub sites: Array2<f64>,
    /// Whether the sites have been fitted to these rows, as they are when a run ends.
    pub are_settled: bool,
}

/// Where each part of a row lies in the table. A part that the model lacks has no columns.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub inputs: Range<usize>,
    pub targets: Range<usize>,
    pub weights: Range<usize>,
    pub offset: Range<usize>,
    pub side: Range<usize>,
    /// The encoded bounds, and then whether the row is censored.
    pub bounds: Range<usize>,
    /// The relative weight, if the rows have weights or repeats. `weights` is that times the repeats.
    pub relative: Range<usize>,
}

impl Layout {
    fn new(description: &Description, is_censored: bool, is_weighted: bool) -> Self {
        let mut end = 0;
        let mut next = |width: usize| {
            end += width;
            end - width..end
        };
        Self {
            inputs: next(description.signature.inputs()),
            targets: next(description.signature.targets()),
            weights: next(description.schema.targets().len().max(1)),
            offset: next(description.encoding.mean_row_offset.is_some().into()),
            side: next(description.schema.side().len()),
            bounds: next(if is_censored { BOUND_COLUMNS + 1 } else { 0 }),
            relative: next(is_weighted.into()),
        }
    }

    /// That of a table with this many columns, if there is one.
    fn of_width(description: &Description, columns: usize) -> Option<Self> {
        let kinds = [(false, false), (true, false), (false, true), (true, true)];
        let mut layouts = kinds.into_iter().map(|(censored, weighted)| Self::new(description, censored, weighted));
        layouts.find(|layout| layout.relative.end == columns)
    }
}

impl KeptRows {
    /// Takes the rows of `data` in `order`, as far as there is room. They have no sites yet.
    pub fn gather(description: &Description, data: &dyn BatchSource, order: &[usize]) -> Self {
        let at_once = description.model.conditioning().map_or(1, |conditioning| conditioning.most_rows);
        let room = (MOST_VALUES / description.signature.inputs()).min(MOST_ROWS).max(at_once);
        let rows = &order[..order.len().min(room)];
        let is_once = |counts: &RowCounts, row: usize| counts.weights()[row] == 1.0 && counts.repeats()[row] == 1.0;
        let counts = RowCounts::of(data).filter(|counts| !rows.iter().all(|&row| is_once(counts, row)));
        let layout = Layout::new(description, rows.iter().any(|&row| censoring(data, row).is_some()), counts.is_some());
        let (encoding, targets, totals) =
            (&description.encoding, data.targets(), counts.as_ref().map(RowCounts::totals));

        let mut table = Array2::zeros((rows.len(), layout.relative.end));
        data.batch(rows, &description.schema, None, table.slice_mut(s![.., layout.inputs.clone()]));
        encoding.encode(targets, rows, table.slice_mut(s![.., layout.targets.clone()]));
        for (mut kept, &row) in table.rows_mut().into_iter().zip(rows) {
            for (column, target) in layout.weights.clone().zip(targets.row(row)) {
                kept[column] = if target.is_nan() { 0.0 } else { totals.as_ref().map_or(1.0, |totals| totals[row]) };
            }
            if let Some(counts) = &counts {
                kept[layout.relative.start] = counts.weights()[row];
            }
            if let Some(offsets) = data.row_offsets() {
                kept[layout.offset.start] = encoding.centred(offsets[row]);
            }
            if let Some(side) = data.side() {
                kept.slice_mut(s![layout.side.clone()]).assign(&side.row(row));
            }
            if !layout.bounds.is_empty() {
                let bounds = censoring(data, row);
                let last = layout.bounds.end - 1;
                kept.slice_mut(s![layout.bounds.start..last]).assign(&aview1(&encoding.encode_bounds(bounds)));
                kept[last] = bounds.is_some().into();
            }
        }
        Self { sites: Array2::zeros((rows.len(), 0)), table: Arc::new(table), are_settled: false }
    }

    /// Puts together the rows that a file holds, if they suit the model.
    pub fn assemble(description: &Description, table: Array2<f64>, sites: Array2<f64>) -> Result<Self> {
        let width = description.model.likelihood().latent_width(description.signature.targets());
        let has_layout = Layout::of_width(description, table.ncols()).is_some();
        let has_sites = [(table.nrows(), 0), (table.nrows(), 2 * width)].contains(&sites.dim());
        if !has_layout || !has_sites || table.is_empty() || !table.iter().chain(&sites).all(|value| value.is_finite()) {
            return Err(Error::Format("the training rows and the spec don't belong together".into()));
        }
        Ok(Self { table: Arc::new(table), sites, are_settled: true })
    }

    pub fn len(&self) -> usize {
        self.table.nrows()
    }

    pub fn layout(&self, description: &Description) -> Layout {
        Layout::of_width(description, self.table.ncols()).expect("the table was made or checked for this model")
    }

    /// The preprocessed inputs.
    pub fn inputs(&self, description: &Description) -> ArrayView2<'_, f64> {
        self.table.slice(s![.., self.layout(description).inputs])
    }

    /// Gives each row that the `earlier` fit kept too the sites that it had there.
    pub fn inherit_sites(&mut self, earlier: &Self) {
        if self.sites.is_empty() || self.sites.ncols() != earlier.sites.ncols() {
            return;
        }
        if self.table == earlier.table {
            *self = earlier.clone();
            return;
        }
        let key = |row: ArrayView1<'_, f64>| row.mapv(f64::to_bits);
        let known: HashMap<_, _> = earlier.table.rows().into_iter().map(key).zip(earlier.sites.rows()).collect();
        for (row, mut sites) in self.table.rows().into_iter().zip(self.sites.rows_mut()) {
            known.get(&key(row)).inspect(|&old| sites.assign(old));
        }
    }

    /// Replaces the sites of `rows` by the leading rows of `sites`, wherever `is_open` allows.
    pub fn set_sites(&mut self, rows: &[usize], sites: &Array2<f64>, is_open: impl Fn(usize) -> bool) {
        for (&row, new) in rows.iter().zip(sites.rows()).filter(|&(&row, _)| is_open(row)) {
            self.sites.row_mut(row).assign(&new);
        }
    }
}
