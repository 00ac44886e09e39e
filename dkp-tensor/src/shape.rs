//! The size of a matrix.

use std::fmt;

/// Rows and columns. Every value is a matrix: a scalar is 1×1 and a vector is n×1 or 1×n.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
}

impl Shape {
    /// 1×1.
    pub const SCALAR: Self = Self { rows: 1, cols: 1 };

    /// The number of entries.
    pub fn size(self) -> usize {
        self.rows.saturating_mul(self.cols)
    }

    pub(crate) fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows }
    }

    /// The shape that both stretch to, where a length of one stretches to any other.
    pub(crate) fn broadcast(self, other: Self) -> Option<Self> {
        let length = |a: usize, b: usize| (a == b || a == 1 || b == 1).then_some(a.max(b));
        Some(Self { rows: length(self.rows, other.rows)?, cols: length(self.cols, other.cols)? })
    }
}

impl From<(usize, usize)> for Shape {
    fn from((rows, cols): (usize, usize)) -> Self {
        Self { rows, cols }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}", self.rows, self.cols)
    }
}
