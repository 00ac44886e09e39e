//! The training rows that a model keeps, because its read-out conditions on them.

use super::encoding::Encoding;
use crate::rows::terms::{BOUND_COLUMNS, censoring};
use dkp_core::engine::{RowCounts, Signature};
use dkp_core::{BatchSource, Error, Parameters, Result, Schema};
use ndarray::{Array2, ArrayView1, ArrayView2, aview1, s};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// The training rows that a read-out conditions on, in a random order and as the likelihood sees them. A clone shares them.
#[derive(Clone, Debug)]
pub struct KeptRows {
    pub(crate) layout: Layout,
    /// A row for each.
    pub(crate) table: Arc<Array2<f64>>,
    /// The precisions of each row's sites, and then their shifts. It has no columns if the likelihood needs no sites.
    pub(crate) sites: Arc<Array2<f64>>,
    /// Whether the sites have been fitted to these rows, as they are when a run ends.
    pub(crate) are_settled: bool,
    /// If the rows are made-up points with no weight, what the training rows say of the functions there.
    pub(crate) summary: Option<Arc<Summarised>>,
    /// If the rows are too many to condition on at once, what a finished run has worked out for predictions.
    pub(crate) outline: Option<Arc<Outline>>,
}

/// A large table as its predictions need it: a summary of all its rows, and a map on which to find the nearest.
#[derive(Clone, Debug)]
pub(crate) struct Outline {
    /// The raw parameters under which it holds.
    pub parameters: Vec<f64>,
    /// The made-up points, with the summary.
    pub points: KeptRows,
    /// A row for each axis of the map. A row of the table lies at this times its features.
    pub axes: Array2<f64>,
    /// Where each kept row lies on the map, row by row in memory.
    pub places: Array2<f64>,
    /// For the first of the kept rows: the mean of each function given all other rows, and then its variance.
    pub left_out: Array2<f64>,
    /// The share of the noise's variance that neighbours usually remove, for each unit of variance that the summary leaves out.
    /// It is multiplied by the table's [care](dkp_core::engine::Conditioning::care).
    pub usefulness: f64,
}

impl Outline {
    /// The functions that the rows are observations of.
    pub fn functions(&self) -> usize {
        self.points.summary.as_ref().map_or(0, |summary| summary.whitened.ncols())
    }

    /// Whether what a file says of it suits a table of this many kept rows.
    pub fn suits(&self, rows: usize) -> bool {
        let is_finite = self.axes.iter().chain(&self.places).chain(&self.left_out).all(|value| value.is_finite());
        let has_shapes = !self.axes.is_empty()
            && self.axes.dim() == (self.places.ncols(), self.points.count())
            && self.places.nrows() == rows
            && self.left_out.nrows() <= rows
            && self.left_out.ncols() == 2 * self.functions();
        is_finite && has_shapes && (0.0..f64::INFINITY).contains(&self.usefulness)
    }
}

/// The values of a [`RowSummary`](dkp_core::engine::RowSummary).
#[derive(Debug)]
pub(crate) struct Summarised {
    pub roots: Array2<f64>,
    pub whitened: Array2<f64>,
    /// The most of a prediction's error that the rows would remove, as a share.
    pub gain: f64,
}

/// What decides the columns of the table.
#[derive(Clone, Copy)]
pub(super) struct Columns<'a> {
    pub schema: &'a Schema,
    pub signature: &'a Signature,
    pub encoding: &'a Encoding,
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
    fn new(Columns { schema, signature, encoding }: Columns<'_>, is_censored: bool, is_weighted: bool) -> Self {
        let mut end = 0;
        let mut next = |width: usize| {
            end += width;
            end - width..end
        };
        Self {
            inputs: next(signature.inputs()),
            targets: next(signature.targets()),
            weights: next(schema.targets().len().max(1)),
            offset: next(encoding.mean_row_offset.is_some().into()),
            side: next(schema.side().len()),
            bounds: next(if is_censored { BOUND_COLUMNS + 1 } else { 0 }),
            relative: next(is_weighted.into()),
        }
    }
}

impl KeptRows {
    /// Takes these rows of `data`. They have no sites yet.
    pub(super) fn gather(columns: Columns<'_>, data: &dyn BatchSource, rows: &[usize]) -> Self {
        let is_once = |counts: &RowCounts, row: usize| counts.weights()[row] == 1.0 && counts.repeats()[row] == 1.0;
        let counts = RowCounts::of(data).filter(|counts| !rows.iter().all(|&row| is_once(counts, row)));
        let layout = Layout::new(columns, rows.iter().any(|&row| censoring(data, row).is_some()), counts.is_some());
        let (encoding, targets, totals) = (columns.encoding, data.targets(), counts.as_ref().map(RowCounts::totals));

        let mut table = Array2::zeros((rows.len(), layout.relative.end));
        data.batch(rows, columns.schema, None, table.slice_mut(s![.., layout.inputs.clone()]));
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
        Self::without_sites(layout, table)
    }

    /// Some rows after others, with the parts that either have.
    pub(super) fn join(columns: Columns<'_>, both: [&Self; 2]) -> Self {
        let either_has = |part: fn(&Layout) -> &Range<usize>| both.iter().any(|rows| !part(&rows.layout).is_empty());
        let layout = Layout::new(columns, either_has(|it| &it.bounds), either_has(|it| &it.relative));
        let mut table = Array2::zeros((both[0].count() + both[1].count(), layout.relative.end));
        table.slice_mut(s![.., layout.relative.clone()]).fill(1.0);
        for (column, unbounded) in layout.bounds.clone().zip(columns.encoding.encode_bounds(None)) {
            table.column_mut(column).fill(unbounded);
        }
        for (rows, start) in both.into_iter().zip([0, both[0].count()]) {
            let own = &rows.layout;
            for (from, to) in [(0..own.bounds.end, 0), (own.relative.clone(), layout.relative.start)] {
                table
                    .slice_mut(s![start..start + rows.count(), to..to + from.len()])
                    .assign(&rows.table.slice(s![.., from]));
            }
        }
        Self::without_sites(layout, table)
    }

    fn without_sites(layout: Layout, table: Array2<f64>) -> Self {
        let sites = Arc::new(Array2::zeros((table.nrows(), 0)));
        Self { layout, sites, table: Arc::new(table), are_settled: false, summary: None, outline: None }
    }

    /// Puts together the rows that a file holds, if they suit a model of `width` latent functions.
    pub(super) fn assemble(columns: Columns<'_>, width: usize, table: Array2<f64>, sites: Array2<f64>) -> Result<Self> {
        let kinds = [(false, false), (true, false), (false, true), (true, true)];
        let mut layouts = kinds.into_iter().map(|(censored, weighted)| Layout::new(columns, censored, weighted));
        let has_sites = [(table.nrows(), 0), (table.nrows(), 2 * width)].contains(&sites.dim());
        let is_sound = has_sites && !table.is_empty() && table.iter().chain(&sites).all(|value| value.is_finite());
        match layouts.find(|layout| layout.relative.end == table.ncols()).filter(|_| is_sound) {
            Some(layout) => Ok(Self {
                layout,
                table: Arc::new(table),
                sites: Arc::new(sites),
                are_settled: true,
                summary: None,
                outline: None,
            }),
            None => Err(Error::Format("the training rows and the spec don't belong together".into())),
        }
    }

    /// Made-up `points` in the place of rows, with the `summary` at them once there is one. It must suit a model of `width` latent functions.
    pub(super) fn made_up(
        columns: Columns<'_>,
        width: usize,
        points: ArrayView2<'_, f64>,
        summary: Option<Summarised>,
    ) -> Result<Self> {
        let (layout, count) = (Layout::new(columns, false, false), points.nrows());
        let is_sound = |Summarised { roots, whitened, gain }: &Summarised| {
            let functions = whitened.ncols();
            let has_shapes = (1..=width).contains(&functions)
                && whitened.nrows() == count
                && roots.dim() == (count, functions * count);
            has_shapes && (0.0..=1.0).contains(gain) && roots.iter().chain(whitened).all(|value| value.is_finite())
        };
        if points.ncols() != layout.inputs.len() || !summary.iter().all(is_sound) {
            return Err(Error::Format("the summary of the training rows and the spec don't belong together".into()));
        }
        let mut table = Array2::zeros((count, layout.relative.end));
        table.slice_mut(s![.., layout.inputs.clone()]).assign(&points);
        Ok(Self { summary: summary.map(Arc::new), ..Self::assemble(columns, width, table, Array2::zeros((count, 0)))? })
    }

    /// Whether these are no training rows, but the points of their summary.
    pub fn are_made_up(&self) -> bool {
        self.summary.is_some()
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.table.nrows()
    }

    /// The preprocessed inputs.
    pub fn inputs(&self) -> ArrayView2<'_, f64> {
        self.table.slice(s![.., self.layout.inputs.clone()])
    }

    /// Gives each row that the `earlier` fit kept too the sites that it had there.
    pub(crate) fn inherit_sites(&mut self, earlier: &Self) {
        if self.sites.is_empty() || self.sites.ncols() != earlier.sites.ncols() {
            return;
        }
        if self.table == earlier.table {
            *self = Self { outline: None, ..earlier.clone() };
            return;
        }
        let key = |row: ArrayView1<'_, f64>| row.mapv(f64::to_bits);
        let known: HashMap<_, _> = earlier.table.rows().into_iter().map(key).zip(earlier.sites.rows()).collect();
        for (row, mut sites) in self.table.rows().into_iter().zip(Arc::make_mut(&mut self.sites).rows_mut()) {
            known.get(&key(row)).inspect(|&old| sites.assign(old));
        }
    }

    /// Its outline, if it has one that holds under these parameters.
    pub(crate) fn outline_under(&self, parameters: &Parameters) -> Option<&Arc<Outline>> {
        self.outline.as_ref().filter(|outline| outline.parameters == parameters.raw())
    }

    /// Replaces the sites of `rows` by the leading rows of `sites`.
    pub(crate) fn set_sites(&mut self, rows: &[usize], sites: &Array2<f64>) {
        self.outline = None;
        for (&row, new) in rows.iter().zip(sites.rows()) {
            Arc::make_mut(&mut self.sites).row_mut(row).assign(&new);
        }
    }
}
