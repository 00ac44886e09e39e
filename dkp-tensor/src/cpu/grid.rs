//! Cuts work into tiles. The cuts depend on shapes alone, so that any number of threads gives the same bits.

use crate::Shape;
use std::ops::Range;

/// The least work in a tile: about a hundred times the cost of handing it to a thread.
const SMALLEST_TILE_NANOS: f64 = 18e3;
/// Work is cut into about this many tiles, unless they would then be below the smallest or above the largest.
const USUAL_TILES: f64 = 64.0;
const LARGEST_TILE_NANOS: f64 = 2e6;
const MOST_TILES: usize = 4096;

/// The number of tiles for work that is estimated to take `nanos`.
pub(super) fn tile_count(nanos: f64) -> usize {
    let tile_nanos = (nanos / USUAL_TILES).clamp(SMALLEST_TILE_NANOS, LARGEST_TILE_NANOS);
    ((nanos / tile_nanos) as usize).clamp(1, MOST_TILES)
}

/// `0..length` in nearly equal pieces, each of which starts on a multiple of `unit`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cuts {
    length: usize,
    unit: usize,
    pub count: usize,
}

impl Cuts {
    /// At most `wanted` pieces, none of them empty.
    pub fn new(length: usize, unit: usize, wanted: usize) -> Self {
        Self { length, unit, count: wanted.min(length.div_ceil(unit)).max(1) }
    }

    #[inline]
    pub fn piece(self, index: usize) -> Range<usize> {
        if self.count == 1 {
            return 0..self.length;
        }
        let units = self.length.div_ceil(self.unit);
        let boundary = |index: usize| (index * units / self.count * self.unit).min(self.length);
        boundary(index)..boundary(index + 1)
    }
}

/// A rectangle of a matrix.
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub rows: Range<usize>,
    pub cols: Range<usize>,
}

impl Block {
    pub fn whole(shape: Shape) -> Self {
        Self { rows: 0..shape.rows, cols: 0..shape.cols }
    }
}

/// A matrix in rectangular tiles, which are numbered along each band of rows in turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub rows: Cuts,
    pub cols: Cuts,
}

impl Grid {
    /// At most `wanted` tiles of whole columns, cut at multiples of `unit`.
    pub fn of_columns(shape: Shape, unit: usize, wanted: usize) -> Self {
        Self { rows: Cuts::new(shape.rows, 1, 1), cols: Cuts::new(shape.cols, unit, wanted) }
    }

    /// At most `wanted` tiles of whole rows, cut at multiples of `unit`.
    pub fn of_rows(shape: Shape, unit: usize, wanted: usize) -> Self {
        Self { rows: Cuts::new(shape.rows, unit, wanted), cols: Cuts::new(shape.cols, 1, 1) }
    }

    pub fn count(self) -> usize {
        self.rows.count * self.cols.count
    }

    /// The band of rows and the band of columns in which a tile lies.
    #[inline]
    pub fn bands(self, tile: usize) -> (usize, usize) {
        if self.cols.count == 1 { (tile, 0) } else { (tile / self.cols.count, tile % self.cols.count) }
    }

    #[inline]
    pub fn block(self, tile: usize) -> Block {
        let (row_band, col_band) = self.bands(tile);
        Block { rows: self.rows.piece(row_band), cols: self.cols.piece(col_band) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_the_length_once_and_start_on_units() {
        for length in [1, 7, 8, 9, 100, 1001] {
            for unit in [1, 6, 8] {
                for wanted in [0, 1, 2, 5, 2000] {
                    let cuts = Cuts::new(length, unit, wanted);
                    let mut end = 0;
                    for piece in (0..cuts.count).map(|index| cuts.piece(index)) {
                        assert!(piece.start == end && piece.start % unit == 0 && !piece.is_empty(), "{cuts:?}");
                        end = piece.end;
                    }
                    assert_eq!(end, length);
                }
            }
        }
    }
}
