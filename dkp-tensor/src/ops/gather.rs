//! Moves rows by indices that are known only at run time. Each op is the other's adjoint.

use crate::band::Band;
use crate::graph::Op;
use crate::{Shape, Var};

impl Var {
    /// The matrix whose row r is this one's row `indices`\[r\]. An index that names no row, such as −1, gives zeros.
    ///
    /// `indices` is a column of whole numbers, and gets no gradient.
    pub fn gather(self, indices: Self) -> Self {
        if indices.cols() != 1 {
            return Self::invalid(format!("indices are a column, not a {} matrix", indices.shape()));
        }
        Self::record(Op::Gather, &[self, indices], Shape { rows: indices.rows(), cols: self.cols() }, Band::FULL)
    }

    /// The matrix of `rows` rows in which row n is the sum of this one's rows r with `indices`\[r\] = n, in their order.
    pub fn scatter(self, indices: Self, rows: usize) -> Self {
        if indices.shape() != (self.rows(), 1).into() {
            return Self::invalid(format!(
                "a {} matrix needs an index for each row, not {}",
                self.shape(),
                indices.shape()
            ));
        }
        Self::record(Op::Scatter, &[self, indices], Shape { rows, cols: self.cols() }, Band::FULL)
    }
}

/// The row that `index` names among `rows`, if any.
pub(crate) fn named_row(index: f64, rows: usize) -> Option<usize> {
    (index >= 0.0 && index < rows as f64).then_some(index as usize)
}
