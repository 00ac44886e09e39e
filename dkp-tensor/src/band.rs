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

    /// The number of entries of a rectangle that lie inside the band.
    pub fn entries_in(self, rows: Range<usize>, cols: Range<usize>) -> f64 {
        let all = rows.len() as f64 * cols.len() as f64;
        if self == Self::FULL {
            return all;
        }
        let diagonal = rows.end.min(cols.end).saturating_sub(rows.start.max(cols.start)) as f64;
        // Columns before the first row lie wholly below the diagonal, and those that cross it form a trapezium.
        let whole_columns = cols.end.min(rows.start).saturating_sub(cols.start) as f64;
        let longest = rows.end as f64 - rows.start.max(cols.start) as f64 - 1.0;
        let below = whole_columns * rows.len() as f64 + diagonal * (longest - (diagonal - 1.0) / 2.0);

        let by_sign = [(-1, all - diagonal - below), (0, diagonal), (1, below)];
        by_sign.iter().filter(|(sign, _)| (self.low..=self.high).contains(sign)).map(|(_, count)| count).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_counted_as_if_one_by_one() {
        let ranges = || (0..6).flat_map(|start| (start..7).map(move |end| start..end));
        for band in [Band::FULL, Band::LOWER, Band::STRICTLY_LOWER, Band::UPPER, Band::STRICTLY_UPPER, Band::DIAGONAL] {
            for (rows, cols) in ranges().flat_map(|rows| ranges().map(move |cols| (rows.clone(), cols))) {
                let inside = cols.clone().flat_map(|col| band.rows(col, 7)).filter(|row| rows.contains(row));
                assert_eq!(band.entries_in(rows.clone(), cols.clone()), inside.count() as f64, "{rows:?}, {cols:?}");
            }
        }
    }
}
