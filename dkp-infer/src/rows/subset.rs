//! A view of some of a source's rows.

use dkp_core::engine::RowCounts;
use dkp_core::{Adjacency, BatchSource, Schema};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis};
use std::sync::Arc;

/// Some rows of a source, under the whole source's schema. Only their targets and other terms are copied.
pub struct Subset<'a> {
    whole: &'a dyn BatchSource,
    pub(crate) own: Arc<Selection>,
}

/// What a [`Subset`] holds of its own, and so can be kept while its source is not borrowed.
#[derive(Clone)]
pub(crate) struct Selection {
    rows: Vec<usize>,
    /// Whether those are all of the source's rows, in order, so that its edges still hold.
    is_whole: bool,
    /// Its own, if it has fewer targets than the source.
    schema: Option<Schema>,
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
    /// These rows of `whole`.
    ///
    /// # Panics
    /// If one of them is not there.
    pub fn new(whole: &'a dyn BatchSource, rows: Vec<usize>) -> Self {
        let own = Selection {
            is_whole: rows.iter().copied().eq(0..whole.rows()),
            schema: None,
            targets: whole.targets().select(Axis(0), &rows),
            side: whole.side().map(|all| all.select(Axis(0), &rows)),
            weights: whole.row_weights().map(|all| all.select(Axis(0), &rows)),
            repeats: whole.row_repeats().map(|all| all.select(Axis(0), &rows)),
            offsets: whole.row_offsets().map(|all| all.select(Axis(0), &rows)),
            bounds: whole.target_bounds().map(|all| all.select(Axis(0), &rows)),
            groups: whole.row_groups().map(|all| all.select(Axis(0), &rows)),
            order: whole.row_order().map(|all| all.select(Axis(0), &rows)),
            rows,
        };
        Self::with(whole, Arc::new(own))
    }

    pub(crate) fn with(whole: &'a dyn BatchSource, own: Arc<Selection>) -> Self {
        Self { whole, own }
    }

    /// All the rows of `whole`.
    pub fn all(whole: &'a dyn BatchSource) -> Self {
        Self::new(whole, Vec::from_iter(0..whole.rows()))
    }

    /// These rows of `whole`, to train on or to score. A graph keeps its other nodes too, but not their targets.
    pub fn keeping(whole: &'a dyn BatchSource, rows: &[usize]) -> Self {
        if whole.adjacency().is_some() { Self::all(whole).showing(rows) } else { Self::new(whole, rows.to_vec()) }
    }

    /// Gives its rows these weights and repeats in place of their own, if there are any here.
    #[must_use]
    pub fn counting(self, counts: Option<&RowCounts>) -> Self {
        let Some(counts) = counts else { return self };
        self.changed(|own| {
            (own.weights, own.repeats) = (Some(counts.weights().to_owned()), Some(counts.repeats().to_owned()))
        })
    }

    /// Makes each row stand for itself alone.
    #[must_use]
    pub fn without_repeats(self) -> Self {
        self.changed(|own| own.repeats = None)
    }

    /// Takes the targets at these (row, column) places as missing, where there are such places.
    #[must_use]
    pub fn hiding(self, cells: &[(usize, usize)]) -> Self {
        self.changed(|own| {
            for &cell in cells {
                own.targets.get_mut(cell).into_iter().for_each(|target| *target = f64::NAN);
            }
        })
    }

    /// Takes the targets of all rows but these as missing.
    #[must_use]
    pub fn showing(self, rows: &[usize]) -> Self {
        let mut targets = Array2::from_elem(self.own.targets.dim(), f64::NAN);
        rows.iter().for_each(|&row| targets.row_mut(row).assign(&self.own.targets.row(row)));
        self.changed(|own| own.targets = targets)
    }

    /// Keeps [only the target](Schema::with_only_target) with this place.
    ///
    /// # Panics
    /// If it is not there.
    #[must_use]
    pub fn only_target(self, target: usize) -> Self {
        let schema = self.schema().clone().with_only_target(target);
        self.changed(|own| {
            let has_own_side = own.side.as_ref().is_some_and(|side| side.ncols() == own.targets.ncols());
            own.side.iter_mut().filter(|_| has_own_side).for_each(|side| *side = side.select(Axis(1), &[target]));
            (own.targets, own.schema) = (own.targets.select(Axis(1), &[target]), Some(schema));
        })
    }

    /// Leaves out these of its rows, which are in order, as [`keeping`](Self::keeping) leaves out the others.
    pub(crate) fn without(self, rows: &[usize]) -> Self {
        if rows.is_empty() {
            return self;
        }
        let kept = Vec::from_iter((0..self.rows()).filter(|row| rows.binary_search(row).is_err()));
        let mut own = Arc::unwrap_or_clone(Subset::keeping(&self, &kept).own);
        (own.rows, own.schema) = (self.in_whole(&own.rows), self.own.schema.clone());
        Self::with(self.whole, Arc::new(own))
    }

    fn changed(mut self, change: impl FnOnce(&mut Selection)) -> Self {
        change(Arc::make_mut(&mut self.own));
        self
    }

    fn in_whole(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().map(|&row| self.own.rows[row]).collect()
    }
}

/// The inputs of some rows, in the user's units.
pub fn inputs_of(data: &dyn BatchSource, rows: &[usize]) -> Array2<f64> {
    let mut inputs = Array2::zeros((rows.len(), data.schema().inputs().len()));
    data.inputs(rows, inputs.view_mut());
    inputs
}

impl BatchSource for Subset<'_> {
    fn schema(&self) -> &Schema {
        self.own.schema.as_ref().unwrap_or(self.whole.schema())
    }

    fn inputs(&self, rows: &[usize], into: ArrayViewMut2<'_, f64>) {
        self.whole.inputs(&self.in_whole(rows), into);
    }

    fn batch(&self, rows: &[usize], schema: &Schema, noise: Option<u64>, into: ArrayViewMut2<'_, f64>) {
        self.whole.batch(&self.in_whole(rows), schema, noise, into);
    }

    fn is_constant(&self) -> bool {
        self.whole.is_constant()
    }

    fn adjacency(&self) -> Option<&Adjacency> {
        self.whole.adjacency().filter(|_| self.own.is_whole)
    }

    fn check_reads(&self) -> dkp_core::Result<()> {
        self.whole.check_reads()
    }

    fn targets(&self) -> ArrayView2<'_, f64> {
        self.own.targets.view()
    }

    fn side(&self) -> Option<ArrayView2<'_, f64>> {
        self.own.side.as_ref().map(|all| all.view())
    }

    fn row_weights(&self) -> Option<ArrayView1<'_, f64>> {
        self.own.weights.as_ref().map(|all| all.view())
    }

    fn row_repeats(&self) -> Option<ArrayView1<'_, f64>> {
        self.own.repeats.as_ref().map(|all| all.view())
    }

    fn row_offsets(&self) -> Option<ArrayView1<'_, f64>> {
        self.own.offsets.as_ref().map(|all| all.view())
    }

    fn target_bounds(&self) -> Option<ArrayView2<'_, f64>> {
        self.own.bounds.as_ref().map(|all| all.view())
    }

    fn row_groups(&self) -> Option<ArrayView1<'_, f64>> {
        self.own.groups.as_ref().map(|all| all.view())
    }

    fn row_order(&self) -> Option<ArrayView1<'_, f64>> {
        self.own.order.as_ref().map(|all| all.view())
    }

    fn row_number(&self, row: usize) -> usize {
        self.whole.row_number(self.own.rows[row])
    }
}
