//! Reads a batch from its source, a chunk at a time.

use super::draft::Terms;
use super::setup::Setup;
use crate::description::described::Description;
use crate::rows::terms::{BOUND_COLUMNS, censoring};
use dkp_core::BatchSource;
use ndarray::{Array1, Array2, ShapeBuilder, aview1, s};
use std::sync::Arc;

/// The number that a source gets for its random augmentation in a step.
pub(crate) fn augmentation_noise(seed: u64, step: usize) -> u64 {
    seed.rotate_left(32) ^ step as u64
}

/// The rows of one run, and where to get them.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub data: &'a dyn BatchSource,
    /// At least one.
    pub rows: &'a [usize],
    /// `None` for no augmentation.
    pub noise: Option<u64>,
}

/// The arrays in which one chunk of a batch is put together. They are column-major, as a program's matrices are.
pub(crate) struct Chunk {
    pub inputs: Array2<f64>,
    pub side: Option<Array2<f64>>,
    /// Centred on the training rows' mean.
    pub offsets: Option<Array2<f64>>,
    pub targets: Array2<f64>,
    /// If any row is censored: the encoded bounds of each, and then whether it is.
    pub bounds: Option<Array2<f64>>,
    /// The share of each row, or of each of its targets, in the fit. It is zero for a missing one, and for the places that
    /// only fill a chunk up.
    pub weights: Array2<f64>,
    /// The share of each row in the mean entropy, if that is minimised. It is zero for a row with a label.
    pub unlabelled: Option<Array2<f64>>,
    /// How much each of the source's rows counts, unless each counts once.
    row_weights: Option<Arc<Array1<f64>>>,
}

impl Chunk {
    pub fn new(setup: &Setup, rows: usize, terms: &Terms) -> Self {
        let description = &setup.description;
        let zeros = |columns: usize| Array2::zeros((rows, columns).f());
        let side_columns = description.schema.side().len();
        Self {
            inputs: zeros(description.signature.inputs()),
            side: (side_columns > 0).then(|| zeros(side_columns)),
            targets: zeros(description.signature.targets()),
            offsets: description.encoding.mean_row_offset.map(|_| zeros(1)),
            bounds: terms.bounds.map(|_| zeros(BOUND_COLUMNS + 1)),
            weights: zeros(terms.weight_columns),
            unlabelled: terms.unlabelled.map(|_| zeros(1)),
            row_weights: setup.weights.clone(),
        }
    }

    /// Reads the `part` of `selection` that is one chunk, with weights that make the fit an estimate of the mean over all
    /// training rows that have a target. Places with no row of their own keep whatever finite values they held.
    pub fn read(&mut self, description: &Description, selection: Selection<'_>, part: std::ops::Range<usize>) {
        let (data, rows) = (selection.data, &selection.rows[part]);
        if description.signature.layout().token_columns().is_some() {
            // An earlier sequence's tokens would take up room.
            self.inputs.slice_mut(s![rows.len().., ..]).fill(0.0);
        }
        if !rows.is_empty() {
            data.batch(rows, &description.schema, selection.noise, self.inputs.slice_mut(s![..rows.len(), ..]));
        }
        if let Some((chunk_side, all_side)) = self.side.as_mut().zip(data.side()) {
            for (mut to, &row) in chunk_side.rows_mut().into_iter().zip(rows) {
                to.assign(&all_side.row(row));
            }
        }
        let targets = data.targets();
        description.encoding.encode(targets, rows, self.targets.view_mut());
        if let Some((chunk_offsets, all_offsets)) = self.offsets.as_mut().zip(data.row_offsets()) {
            for (to, &row) in chunk_offsets.iter_mut().zip(rows) {
                *to = description.encoding.centred(all_offsets[row]);
            }
        }
        if let Some(chunk_bounds) = &mut self.bounds {
            for (place, mut to) in chunk_bounds.rows_mut().into_iter().enumerate() {
                let bounds = rows.get(place).and_then(|&row| censoring(data, row));
                to.slice_mut(s![..BOUND_COLUMNS]).assign(&aview1(&description.encoding.encode_bounds(bounds)));
                to[BOUND_COLUMNS] = bounds.is_some().into();
            }
        }

        let share_among = |count: f64| data.rows() as f64 / count / selection.rows.len() as f64;
        let labelled_rows = description.signature.rows();
        self.weigh(data, rows, share_among(description.signature.total_weight()));
        if let Some(unlabelled) = &mut self.unlabelled {
            let share = share_among(data.rows().saturating_sub(labelled_rows).max(1) as f64);
            unlabelled.fill(0.0);
            for (weight, &row) in unlabelled.iter_mut().zip(rows) {
                *weight = if targets[[row, 0]].is_nan() { share } else { 0.0 };
            }
        }
    }

    /// Every array that the chunk has.
    pub fn arrays(&self) -> impl Iterator<Item = &Array2<f64>> {
        let optional = [&self.side, &self.offsets, &self.bounds, &self.unlabelled];
        [&self.inputs, &self.targets, &self.weights].into_iter().chain(optional.into_iter().flatten())
    }

    fn weigh(&mut self, data: &dyn BatchSource, rows: &[usize], share: f64) {
        let targets = data.targets();
        let row_weights = self.row_weights.as_deref();
        let is_per_target = self.weights.ncols() == targets.ncols();
        self.weights.fill(0.0);
        for (col, column) in self.weights.columns_mut().into_iter().enumerate() {
            for (weight, &row) in column.into_iter().zip(rows) {
                let is_missing = if is_per_target {
                    targets[[row, col]].is_nan()
                } else {
                    targets.row(row).iter().any(|y| y.is_nan())
                };
                *weight = if is_missing { 0.0 } else { share * row_weights.map_or(1.0, |weights| weights[row]) };
            }
        }
    }
}
