//! Ops that move or zero entries.

use crate::band::Band;
use crate::graph::Op;
use crate::ops::Product;
use crate::{Shape, Var};
use std::ops::Range;

impl Var {
    /// The transpose. Free as an operand of [`dot`](Self::dot).
    pub fn t(self) -> Self {
        let shape = self.shape().transposed();
        match self.op() {
            _ if self.is_scalar() => self,
            Op::Transpose => self.operand(0),
            Op::Mirror => self,
            Op::Broadcast => self.operand(0).t().broadcast(shape),
            _ => Self::record(Op::Transpose, &[self], shape, self.band().transposed()),
        }
    }

    /// Zeroes everything above the diagonal. Products skip the zeros.
    pub fn lower(self) -> Self {
        self.masked(Band::LOWER)
    }

    /// Zeroes the diagonal and everything above it.
    pub fn strictly_lower(self) -> Self {
        self.masked(Band::STRICTLY_LOWER)
    }

    /// Zeroes everything below the diagonal.
    pub fn upper(self) -> Self {
        self.masked(Band::UPPER)
    }

    /// Zeroes the diagonal and everything below it.
    pub fn strictly_upper(self) -> Self {
        self.masked(Band::STRICTLY_UPPER)
    }

    /// Zeroes everything off the diagonal.
    pub fn only_diagonal(self) -> Self {
        self.masked(Band::DIAGONAL)
    }

    /// The diagonal, as a column.
    pub fn diagonal(self) -> Self {
        let shape = Shape { rows: self.rows().min(self.cols()), cols: 1 };
        if self.unbroadcast().is_scalar() {
            return self.unbroadcast().broadcast(shape);
        }
        Self::record(Op::Diagonal, &[self], shape, Band::FULL)
    }

    /// The matrix of `shape` that has this column on its diagonal, and zeros elsewhere.
    pub fn on_diagonal(self, shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        let entries = self.broadcast((shape.rows.min(shape.cols), 1));
        if shape.rows <= shape.cols { entries } else { entries.t() }.broadcast(shape).only_diagonal()
    }

    /// The symmetric matrix that has this square matrix's lower triangle.
    pub fn mirror_lower(self) -> Self {
        match self.square_side("mirror_lower") {
            Err(placeholder) => placeholder,
            Ok(1) => self,
            Ok(_) => Self::record(Op::Mirror, &[self], self.shape(), Band::FULL),
        }
    }

    /// A rectangular part.
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let shape = Shape { rows: rows.len(), cols: cols.len() };
        if rows.end > self.rows() || cols.end > self.cols() {
            Self::invalid(format!("rows {rows:?} and columns {cols:?} lie outside a {} matrix", self.shape()))
        } else if shape == self.shape() {
            self
        } else {
            Self::record(Op::Slice(rows.start, cols.start), &[self], shape, Band::FULL)
        }
    }

    /// The same entries in another shape, taken down each column in turn.
    pub fn reshape(self, shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        if shape.size() != self.shape().size() {
            return Self::invalid(format!("a {} matrix cannot be reshaped to {shape}", self.shape()));
        }
        if shape == self.shape() { self } else { Self::record(Op::Reshape, &[self], shape, Band::FULL) }
    }

    /// A range of columns.
    pub fn columns(self, cols: Range<usize>) -> Self {
        self.block(0..self.rows(), cols)
    }

    /// A zero matrix of `shape` with this one inside it, starting at (`row`, `col`).
    pub fn pad(self, shape: impl Into<Shape>, row: usize, col: usize) -> Self {
        let shape = shape.into();
        if row.saturating_add(self.rows()) > shape.rows || col.saturating_add(self.cols()) > shape.cols {
            Self::invalid(format!("a {} matrix at ({row}, {col}) does not fit inside a {shape} one", self.shape()))
        } else if shape == self.shape() {
            self
        } else {
            Self::record(Op::Pad(row, col), &[self], shape, Band::FULL)
        }
    }

    /// [self, right]: the two side by side.
    pub fn beside(self, right: Self) -> Self {
        if self.rows() != right.rows() {
            return Self::invalid(format!("{} and {} matrices cannot stand side by side", self.shape(), right.shape()));
        }
        let shape = (self.rows(), self.cols() + right.cols());
        self.pad(shape, 0, 0) + right.pad(shape, 0, self.cols())
    }

    /// The side of a square matrix, or the placeholder of a failed `op`.
    pub(crate) fn square_side(self, op: &str) -> Result<usize, Self> {
        let Shape { rows, cols } = self.shape();
        if rows == cols {
            Ok(rows)
        } else {
            Err(Self::invalid(format!("{op} needs a square matrix, not {rows}×{cols}")))
        }
    }

    pub(crate) fn masked(self, mask: Band) -> Self {
        let (shape, band) = (self.shape(), self.band().intersect(mask));
        let corner_outside = self.is_scalar() && mask.intersect(Band::DIAGONAL).is_empty();
        if band.is_empty() || corner_outside {
            return Self::full(shape, 0.0);
        }
        if band == self.band() || self.is_scalar() || self.constant_value() == Some(0.0) {
            return self;
        }
        if let Some((matrix, scale)) = self.scaled_parts() {
            return matrix.masked(mask) * scale;
        }
        match self.op() {
            // The other triangle is a copy, which nobody then needs.
            Op::Mirror if mask.is_lower() => self.operand(0).masked(mask),
            Op::Product(product) => {
                let product = Product { keep: product.keep.intersect(mask), ..product };
                Self::record(Op::Product(product), &[self.operand(0), self.operand(1)], shape, band)
            }
            _ => Self::record(Op::Mask(mask), &[self.unbroadcast()], shape, band),
        }
    }
}

pub(super) fn adjoint(node: Var, adjoint: Var) -> Var {
    let shape = node.operand(0).shape();
    match node.op() {
        Op::Mask(band) => adjoint.masked(band),
        Op::Diagonal => adjoint.on_diagonal(shape),
        Op::Mirror if adjoint.band().is_lower() => adjoint,
        Op::Mirror => adjoint.lower() + adjoint.t().strictly_lower(),
        Op::Slice(row, col) => adjoint.pad(shape, row, col),
        Op::Pad(row, col) => adjoint.block(row..row + shape.rows, col..col + shape.cols),
        Op::Reshape => adjoint.reshape(shape),
        _ => adjoint.t(),
    }
}
