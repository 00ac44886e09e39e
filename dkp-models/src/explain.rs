//! Each column's share of a prediction.

use dkp_core::ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, AsArray, Axis, Ix2};
use dkp_core::{Error, Result};
use dkp_infer::{Fitted, RowData};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use std::ops::Range;

/// The most input values, and the most rows, that are predicted at a time.
const BLOCK_VALUES: usize = 1 << 22;
const BLOCK_ROWS: usize = 4_096;
/// A model that keeps more rows than this is walked at the centre of its posterior, since each of its draws is slow.
const MOST_ROWS_WITH_DRAWS: usize = 150;
/// So few rows are predicted by the same program as a single one, which need not be prepared again.
const FEW_ROWS: usize = 16;

/// Splits each prediction into a base and a Shapley share for each column of a table.
///
/// A column's share is how much the prediction changes when that column goes from a [typical](Fitted::typical_rows) value to the row's own,
/// on average over the orders in which the columns could do so. Each typical row takes one order and its reverse, which is exact for a
/// function in which at most two columns act together. The shares always add up.
///
/// ```
/// # use dkp_models::prelude::*;
/// let x = Array2::from_shape_fn((60, 2), |(row, column)| ((row * row * (column + 2)) as f64).sin());
/// let y = x.dot(&array![[3.0], [0.0]]);
/// let fitted = FitOptions::new().depth(1).fit(&Dataset::new(x, y)?)?;
/// let explanation = Explainer::new(&fitted)?.of(&array![[0.9, 0.9]], None)?;
/// assert!(explanation.shares[[0, 0, 0]] > 2.0 && explanation.shares[[0, 0, 1]].abs() < 0.1);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explainer<'a> {
    fitted: &'a Fitted,
    /// A quicker model for the rows on the way, if that is needed.
    centre: Option<Fitted>,
    /// Each of the user's columns, with the places of its inputs.
    columns: Vec<(String, Range<usize>)>,
    typical: Array2<f64>,
    /// For each typical row, an order of the columns.
    orders: Vec<Vec<usize>>,
}

/// For each row and output, `base` + Σ `shares` = `mean`. The outputs are the targets, or the probabilities of the classes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The prediction, by row and output.
    pub mean: Array2<f64>,
    /// The mean prediction of the typical rows, by row and output. Only a row's offset changes it.
    pub base: Array2<f64>,
    /// By row, output and [column](Explainer::columns).
    pub shares: Array3<f64>,
}

impl<'a> Explainer<'a> {
    /// That of a model of a table.
    pub fn new(fitted: &'a Fitted) -> Result<Self> {
        if !fitted.schema().is_plain_table() {
            return Err(Error::Model("explanations are for tables, and not for sequences, images or graphs".into()));
        }
        // The words of free text are one column.
        let mut columns: Vec<(String, Range<usize>)> = Vec::new();
        for (field, places) in fitted.schema().columns() {
            match columns.last_mut().filter(|(name, _)| name == field.column()) {
                Some((_, earlier)) => earlier.end = places.end,
                None => columns.push((field.column().to_owned(), places)),
            }
        }
        let (typical, mut generator) = (fitted.typical_rows(), Xoshiro256PlusPlus::seed_from_u64(0));
        let mut orders = vec![Vec::from_iter(0..columns.len()); typical.nrows()];
        orders.iter_mut().for_each(|order| order.shuffle(&mut generator));
        let description = fitted.description();
        let is_slow = description.kept_rows().is_some_and(|kept| kept.count() > MOST_ROWS_WITH_DRAWS);
        let centre = (is_slow && !description.is_at_centre()).then(|| fitted.clone().with_draws(1)).transpose()?;
        Ok(Self { fitted, centre, columns, typical, orders })
    }

    /// The names of the columns that get a share.
    pub fn columns(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| &**name).collect()
    }

    /// The explanation of each row of `x`, with its offset if the model takes any. It depends on no other row.
    pub fn of<'b>(&self, x: impl AsArray<'b, f64, Ix2>, offsets: Option<ArrayView1<'_, f64>>) -> Result<Explanation> {
        let x = x.into();
        let mean = self.fitted.predict_with(x, offsets.into_iter().fold(RowData::new(), RowData::offsets))?.mean();
        let mut base = Array2::zeros(mean.dim());
        let mut shares = Array3::zeros((x.nrows(), mean.ncols(), self.columns.len()));
        for (row, own) in x.outer_iter().enumerate() {
            let offset = offsets.map(|offsets| offsets[row]);
            let own_base = if row == 0 || offset.is_some() { self.base(offset)? } else { base.row(0).to_owned() };
            let mut own_shares = self.walked(own, offset, mean.ncols())?;
            // What a quicker model has missed goes to the columns by the sizes of their shares.
            for (mut shares, whole) in own_shares.outer_iter_mut().zip(&mean.row(row) - &own_base) {
                let (sizes, missed) = (shares.abs() + f64::MIN_POSITIVE, whole - shares.sum());
                shares.scaled_add(missed, &(&sizes / sizes.sum()));
            }
            base.row_mut(row).assign(&own_base);
            shares.index_axis_mut(Axis(0), row).assign(&own_shares);
        }
        Ok(Explanation { mean, base, shares })
    }

    fn base(&self, offset: Option<f64>) -> Result<Array1<f64>> {
        let sum_of = |rows| Ok(means(self.fitted, rows, offset)?.sum_axis(Axis(0)));
        let sums = self.typical.axis_chunks_iter(Axis(0), FEW_ROWS).map(sum_of).collect::<Result<Vec<_>>>()?;
        Ok(sums.into_iter().reduce(|a, b| a + b).unwrap_or_default() / self.typical.nrows() as f64)
    }

    /// By output and column, the mean change in the prediction on all walks from the typical rows to `end`.
    fn walked(&self, end: ArrayView1<'_, f64>, offset: Option<f64>, outputs: usize) -> Result<Array2<f64>> {
        let (model, count) = (self.centre.as_ref().unwrap_or(self.fitted), self.columns.len());
        let at_end = means(model, end.insert_axis(Axis(0)), offset)?;
        let walks = Vec::from_iter((0..self.orders.len()).flat_map(|start| [(start, false), (start, true)]));
        let mut changes = Array2::zeros((outputs, count));
        for walks in walks.chunks(((BLOCK_VALUES / end.len()).min(BLOCK_ROWS) / count).max(1)) {
            let found = means(model, self.stops(end, walks).view(), offset)?;
            for (&walk, befores) in walks.iter().zip(found.axis_chunks_iter(Axis(0), count)) {
                let afters = befores.outer_iter().skip(1).chain(at_end.outer_iter());
                for ((column, before), after) in self.order(walk).into_iter().zip(befores.outer_iter()).zip(afters) {
                    (0..outputs).for_each(|output| changes[[output, column]] += after[output] - before[output]);
                }
            }
        }
        Ok(changes / walks.len() as f64)
    }

    /// The order of a walk, which is given as its typical row and whether it is the reverse one.
    fn order(&self, (start, is_reversed): (usize, bool)) -> Vec<usize> {
        if is_reversed { self.orders[start].iter().rev().copied().collect() } else { self.orders[start].clone() }
    }

    /// The rows that each walk passes before it comes to `end`, from its typical row on.
    fn stops(&self, end: ArrayView1<'_, f64>, walks: &[(usize, bool)]) -> Array2<f64> {
        let mut stops = Array2::zeros((walks.len() * self.columns.len(), end.len()));
        for (&walk, mut own) in walks.iter().zip(stops.axis_chunks_iter_mut(Axis(0), self.columns.len())) {
            let mut stop = self.typical.row(walk.0).to_owned();
            for (mut row, column) in own.outer_iter_mut().zip(self.order(walk)) {
                row.assign(&stop);
                self.columns[column].1.clone().for_each(|place| stop[place] = end[place]);
            }
        }
        stops
    }
}

/// The predictions of rows that all have this offset, if any.
fn means(fitted: &Fitted, x: ArrayView2<'_, f64>, offset: Option<f64>) -> Result<Array2<f64>> {
    let offsets = offset.map(|offset| Array1::from_elem(x.nrows(), offset));
    Ok(fitted.predict_with(x, offsets.iter().fold(RowData::new(), RowData::offsets))?.mean())
}
