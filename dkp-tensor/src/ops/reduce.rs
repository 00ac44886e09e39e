//! Sums and maxima, within a matrix and across the repeats of a program.

use crate::band::Band;
use crate::graph::Op;
use crate::recording::with_graph;
use crate::{Axis, Shape, Var};

impl Var {
    /// The sum of all entries.
    pub fn sum(self) -> Self {
        self.sum_to(Shape::SCALAR)
    }

    /// The mean of all entries.
    pub fn mean(self) -> Self {
        self.sum() / self.shape().size() as f64
    }

    /// The sum of each row, as a column.
    pub fn row_sums(self) -> Self {
        self.sum_to(Shape { cols: 1, ..self.shape() })
    }

    /// The sum of each column, as a row.
    pub fn column_sums(self) -> Self {
        self.sum_to(Shape { rows: 1, ..self.shape() })
    }

    /// ln Σⱼ exp xᵢⱼ for each row, as a column, without overflow.
    pub fn row_ln_sum_exp(self) -> Self {
        let shift = self.row_max();
        (self - shift).exp().row_sums().ln() + shift
    }

    /// The sum over all draws or all chunks, taken in a fixed order.
    ///
    /// A total may be output, scaled or added to another, but cannot feed work that varies along its axis.
    pub fn total(self, axis: Axis) -> Self {
        if !self.axes().contains(axis) {
            return self * with_graph(|graph| graph.extents.of(axis)).unwrap_or(1) as f64;
        }
        // A scale that varies where the matrix does not would be varying work after the total.
        let can_wait = |matrix: Self, scale: Self| !scale.axes().contains(axis) && matrix.axes() == self.axes();
        match self.scaled_parts() {
            Some((matrix, scale)) if can_wait(matrix, scale) => matrix.total(axis) * scale,
            _ if self.op() == Op::Broadcast => self.operand(0).total(axis).broadcast(self.shape()),
            _ => Self::record_varying(Op::Total(axis), &[self], self.shape(), self.band(), self.axes().without(axis)),
        }
    }

    /// Sums along each direction in which `shape` has length one.
    pub(crate) fn sum_to(self, shape: Shape) -> Self {
        let own = self.shape();
        if own == shape {
            return self;
        }
        if own.broadcast(shape) != Some(own) {
            return Self::invalid(format!("a {own} matrix cannot be summed to {shape}"));
        }
        if self.op() == Op::Broadcast {
            let compact = self.operand(0);
            let kept = Shape { rows: compact.rows().min(shape.rows), cols: compact.cols().min(shape.cols) };
            let repeats = (own.size() / shape.size()) / (compact.shape().size() / kept.size());
            return (compact.sum_to(kept) * repeats as f64).broadcast(shape);
        }
        if self.op() == Op::Transpose {
            return self.operand(0).sum_to(shape.transposed()).t();
        }
        match self.scaled_parts() {
            Some((matrix, scale)) => matrix.sum_to(shape) * scale,
            None => Self::record(Op::Sum, &[self], shape, Band::FULL),
        }
    }

    /// The largest entry of each row. It is only ever a shift that cancels, so it passes no gradient.
    fn row_max(self) -> Self {
        if self.cols() == 1 {
            return self.detach();
        }
        // The CPU's chains take a single row as a column, so they are given two.
        if self.rows() == 1 {
            return self.broadcast((2, self.cols())).row_max().block(0..1, 0..1);
        }
        Self::record(Op::RowMax, &[self], Shape { cols: 1, ..self.shape() }, Band::FULL)
    }
}
