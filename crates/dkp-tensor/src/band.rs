//! Triangular structure, known when recording.

use std::ops::Range;

/// The entries (i, j) with `low <= sign(i - j) <= high`. A node is zero outside its band, and the zeros are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Band {
    pub low: i8,
    pub high: i8,
}

impl Band {
    pub const FULL: Self = Self { low: -1, high: 1 };
    pub const LOWER: Self = Self { low: 0, high: 1 };
    pub const STRICTLY_LOWER: Self = Self { low: 1, high: 1 };
    pub const UPPER: Self = Self { low: -1, high: 0 };
    pub const STRICTLY_UPPER: Self = Self { low: -1, high: -1 };
    pub const DIAGONAL: Self = Self { low: 0, high: 0 };

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    /// Whether everything above the diagonal is zero.
    pub fn is_lower(self) -> bool {
        self.low >= 0
    }

    /// Whether everything below the diagonal is zero.
    pub fn is_upper(self) -> bool {
        self.high <= 0
    }

    pub fn intersect(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn transposed(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }

    pub fn transposed_if(self, is_transposed: bool) -> Self {
        if is_transposed { self.transposed() } else { self }
    }

    /// The band of a matrix product.
    pub fn product(self, other: Self) -> Self {
        let low = if self.is_lower() && other.is_lower() { 0 } else { -1 };
        let high = if self.is_upper() && other.is_upper() { 0 } else { 1 };
        Self { low, high }
    }

    /// The rows of `column` that lie inside the band.
    pub fn rows(self, column: usize, rows: usize) -> Range<usize> {
        let start = if self.low < 0 { 0 } else { column + self.low as usize };
        let end = if self.high > 0 { rows } else { column + (self.high + 1) as usize };
        start.min(rows)..end.min(rows)
    }
}
