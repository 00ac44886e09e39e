//! The matrix product.

use crate::band::Band;
use crate::graph::Op;
use crate::{Shape, Var};

/// Below this inner length, the whole of A Aᵀ costs less than half of it and a copy.
const MIRROR_FROM: usize = 32;

/// op(A) op(B), computed only inside `keep`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Product {
    pub transpose_left: bool,
    pub transpose_right: bool,
    pub keep: Band,
}

impl Product {
    /// Whether this is A Bᵀ with operands much smaller than the result, so that a sum of many such products is best
    /// taken as the one product [A₁ A₂ …] [B₁ B₂ …]ᵀ.
    pub fn is_thin(self, left: Shape, right: Shape) -> bool {
        !self.transpose_left && self.transpose_right && 2 * (left.size() + right.size()) <= left.rows * right.rows
    }

    pub fn adjoint(self, node: Var, adjoint: Var, position: usize) -> Var {
        let oriented =
            |position, transposed| if transposed { node.operand(position).t() } else { node.operand(position) };
        let (left, right) = (oriented(0, self.transpose_left), oriented(1, self.transpose_right));
        let adjoint = adjoint.masked(self.keep);
        match position {
            0 if self.transpose_left => right.dot(adjoint.t()),
            0 => adjoint.dot(right.t()),
            _ if self.transpose_right => adjoint.t().dot(left),
            _ => left.t().dot(adjoint),
        }
    }
}

impl Var {
    /// The matrix product. It skips the zeros of triangular operands, half of a symmetric A Aᵀ, and whatever a
    /// following [`lower`](Self::lower) or [`upper`](Self::upper) drops.
    pub fn dot(self, right: Self) -> Self {
        let (shape, inner) = (Shape { rows: self.rows(), cols: right.cols() }, self.cols());
        if inner != right.rows() {
            return Self::invalid(format!(
                "a {} matrix cannot multiply a {} one: the inner lengths differ",
                self.shape(),
                right.shape()
            ));
        }
        if inner == 1 {
            return self * right;
        }
        if shape.rows == 1 {
            return if shape.cols == 1 { (self.t() * right).sum() } else { right.t().dot(self.t()).t() };
        }
        if self.constant_value() == Some(0.0) || right.constant_value() == Some(0.0) {
            return Self::full(shape, 0.0);
        }
        let (left_side, right_side) = (Side::of(self), Side::of(right));
        if let Some((left, scale)) = left_side.unscaled(right, shape.cols < inner) {
            return left.dot(right) * scale;
        }
        if let Some((right, scale)) = right_side.unscaled(self, shape.rows < inner) {
            return self.dot(right) * scale;
        }
        let product =
            Product { transpose_left: left_side.transposed, transpose_right: right_side.transposed, keep: Band::FULL };
        let band = self.band().product(right.band());
        let full = Self::record(Op::Product(product), &[left_side.stored, right_side.stored], shape, band);
        let symmetric = left_side.stored == right_side.stored && left_side.transposed != right_side.transposed;
        if symmetric && inner >= MIRROR_FROM { full.lower().mirror_lower() } else { full }
    }
}

/// An operand as it lies in memory.
struct Side {
    stored: Var,
    transposed: bool,
}

impl Side {
    fn of(var: Var) -> Self {
        let transposed = var.op() == Op::Transpose;
        Self { stored: if transposed { var.operand(0) } else { var }, transposed }
    }

    /// The operand without its scalar factor, if scaling the result is cheaper.
    fn unscaled(&self, other: Var, result_is_smaller: bool) -> Option<(Var, Var)> {
        let as_often = self.stored.axes() | other.axes() == self.stored.axes();
        let (matrix, scale) = self.stored.scaled_parts().filter(|_| result_is_smaller && as_often)?;
        Some((if self.transposed { matrix.t() } else { matrix }, scale))
    }
}
