//! How a chain reaches a matrix, a column, a row, a scalar or a spill slot, all in one way.

use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Lanes, Real};

/// The accumulator holds at most this many vectors down each of this many columns.
pub(super) const MOST_VECTORS: usize = 4;
pub(super) const MOST_COLS: usize = 4;
/// The cache lines of a spill slot, which holds one accumulator.
pub(super) const SPILL_LINES: usize = MOST_VECTORS * MOST_COLS;

#[derive(Clone, Copy)]
pub(super) struct Stream<T> {
    start: *mut T,
    /// How far the stream moves for each row and column that the accumulator moves.
    row_step: usize,
    col_step: usize,
    /// The distance between the accumulator's columns.
    pub stride: usize,
    /// Whether one entry serves a whole column.
    pub is_splat: bool,
}

// SAFETY: streams are kept between runs only to reuse their vector's capacity; each run makes its own afresh.
unsafe impl<T> Send for Stream<T> {}

impl<T: Real> Stream<T> {
    /// A matrix, which is stretched along a length of one.
    #[inline]
    pub fn of(matrix: Matrix<T>) -> Self {
        let stride = if matrix.cols == 1 { 0 } else { matrix.stride };
        let is_splat = matrix.rows == 1;
        Self { start: matrix.start, row_step: usize::from(!is_splat), col_step: stride, stride, is_splat }
    }

    pub fn spill_slot(start: *mut T) -> Self {
        Self { start, row_step: 0, col_step: 0, stride: MOST_VECTORS * T::LINE, is_splat: false }
    }

    /// The stream as a matrix of unknown size, to take parts of.
    #[inline(always)]
    pub fn matrix(&self) -> Matrix<T> {
        Matrix { start: self.start, rows: 0, cols: 0, stride: self.stride }
    }

    /// Its part for an accumulator whose first entry is at (`row`, `col`).
    #[inline(always)]
    pub fn at<const SPLAT: bool>(&self, row: usize, col: usize) -> Part<T, SPLAT> {
        Part { start: self.start.wrapping_add(row * self.row_step + col * self.col_step), stride: self.stride }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Part<T, const SPLAT: bool> {
    start: *mut T,
    stride: usize,
}

impl<T: Real, const SPLAT: bool> Part<T, SPLAT> {
    #[inline(always)]
    pub fn address<L: Lanes<Scalar = T>>(self, vector: usize, col: usize) -> *mut T {
        self.start.wrapping_add(col * self.stride + if SPLAT { 0 } else { vector * L::WIDTH })
    }

    /// # Safety
    /// The vector lies inside the stream's matrix, padding included.
    #[inline(always)]
    pub unsafe fn load<L: Lanes<Scalar = T>>(self, lanes: L, vector: usize, col: usize) -> L::Vector {
        let address = self.address::<L>(vector, col);
        // SAFETY: the caller's contract.
        unsafe { if SPLAT { lanes.load_splat(address) } else { lanes.load(address) } }
    }

    /// # Safety
    /// As for [`load`](Self::load), with write access.
    #[inline(always)]
    pub unsafe fn store<L: Lanes<Scalar = T>>(self, lanes: L, vector: usize, col: usize, value: L::Vector) {
        // SAFETY: the caller's contract.
        unsafe { lanes.store(self.address::<L>(vector, col), value) }
    }
}
