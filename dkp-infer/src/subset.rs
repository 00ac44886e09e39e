//! A view of some of a source's rows.

use dkp_core::engine::RowCounts;
use dkp_core::{BatchSource, Schema};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis};

/// Some rows of a table, under the whole table's schema. Only their targets and other terms are copied.
#[doc(hidden)]
pub struct Subset<'a> {
    whole: &'a dyn BatchSource,
    rows: Vec<usize>,
    targets: Array2<f64>,
    side: Option<Array2<f64>>,
    weights: Option<Array1<f64>>,
    repeats: Option<Array1<f64>>,
    offsets: Option<Array1<f64>>,
    bounds: Option<Array2<f64>>,
    groups: Option<Array1<f64>>,
    order: Option<Array1<f64>>,
}

impl<'a> Subset<'a> {
    /// These rows of `whole`, which must all be there.
    pub fn new(whole: &'a dyn BatchSource, rows: Vec<usize>) -> Self {
        Self {
            targets: whole.targets().select(Axis(0), &rows),
            side: whole.side().map(|all| all.select(Axis(0), &rows)),
            weights: whole.row_weights().map(|all| all.select(Axis(0), &rows)),
            repeats: whole.row_repeats().map(|all| all.select(Axis(0), &rows)),
            offsets: whole.row_offsets().map(|all| all.select(Axis(0), &rows)),
            bounds: whole.target_bounds().map(|all| all.select(Axis(0), &rows)),
            groups: whole.row_groups().map(|all| all.select(Axis(0), &rows)),
            order: whole.row_order().map(|all| all.select(Axis(0), &rows)),
            whole,
            rows,
        }
    }

    /// All the rows of `whole`.
    pub fn all(whole: &'a dyn BatchSource) -> Self {
        Self::new(whole, Vec::from_iter(0..whole.rows()))
    }

    /// Gives its rows these weights and repeats in place of their own, if there are any here.
    #[must_use]
    pub fn counting(self, counts: Option<&RowCounts>) -> Self {
        let Some(counts) = counts else { return self };
        Self { weights: Some(counts.weights().to_owned()), repeats: Some(counts.repeats().to_owned()), ..self }
    }

    /// Gives all rows the same weight.
    #[must_use]
    pub fn without_weights(self) -> Self {
        Self { weights: None, ..self }
    }

    /// Makes each row stand for itself alone.
    #[must_use]
    pub fn without_repeats(self) -> Self {
        Self { repeats: None, ..self }
    }

    /// Takes the targets at these (row, column) places as missing, where there are such places.
    #[must_use]
    pub fn hiding(mut self, cells: &[(usize, usize)]) -> Self {
        for &cell in cells {
            self.targets.get_mut(cell).into_iter().for_each(|target| *target = f64::NAN);
        }
        self
    }

    /// Takes the targets of all rows but these as missing.
    #[must_use]
    pub fn showing(self, rows: &[usize]) -> Self {
        let mut targets = Array2::from_elem(self.targets.dim(), f64::NAN);
        rows.iter().for_each(|&row| targets.row_mut(row).assign(&self.targets.row(row)));
        Self { targets, ..self }
    }

    fn in_whole(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().map(|&row| self.rows[row]).collect()
    }
}

impl BatchSource for Subset<'_> {
    fn schema(&self) -> &Schema {
        self.whole.schema()
    }

    fn inputs(&self, rows: &[usize], into: ArrayViewMut2<'_, f64>) {
        self.whole.inputs(&self.in_whole(rows), into);
    }

    fn batch(&self, rows: &[usize], schema: &Schema, noise: Option<u64>, into: ArrayViewMut2<'_, f64>) {
        self.whole.batch(&self.in_whole(rows), schema, noise, into);
    }

    fn check_reads(&self) -> dkp_core::Result<()> {
        self.whole.check_reads()
    }

    fn targets(&self) -> ArrayView2<'_, f64> {
        self.targets.view()
    }

    fn side(&self) -> Option<ArrayView2<'_, f64>> {
        self.side.as_ref().map(|all| all.view())
    }

    fn row_weights(&self) -> Option<ArrayView1<'_, f64>> {
        self.weights.as_ref().map(|all| all.view())
    }

    fn row_repeats(&self) -> Option<ArrayView1<'_, f64>> {
        self.repeats.as_ref().map(|all| all.view())
    }

    fn row_offsets(&self) -> Option<ArrayView1<'_, f64>> {
        self.offsets.as_ref().map(|all| all.view())
    }

    fn target_bounds(&self) -> Option<ArrayView2<'_, f64>> {
        self.bounds.as_ref().map(|all| all.view())
    }

    fn row_groups(&self) -> Option<ArrayView1<'_, f64>> {
        self.groups.as_ref().map(|all| all.view())
    }

    fn row_order(&self) -> Option<ArrayView1<'_, f64>> {
        self.order.as_ref().map(|all| all.view())
    }

    fn row_number(&self, row: usize) -> usize {
        self.whole.row_number(self.rows[row])
    }
}
