//! Matrices that lie in an arena.

use super::check;
use super::grid::Block;
use super::simd::Real;
use crate::Shape;
use std::ops::Range;

/// The distance between columns, where a cache line holds `line` entries.
///
/// It is whole lines, so that kernels need no tail loop, and an odd number of them, so that a row's entries don't
/// compete for one cache set. A single row is contiguous.
pub(super) fn column_stride(rows: usize, line: usize) -> usize {
    if rows == 1 { 1 } else { (rows.div_ceil(line) | 1) * line }
}

/// The entries that a matrix takes, padding included.
pub(super) fn footprint(shape: Shape, line: usize) -> usize {
    let entries = column_stride(shape.rows, line).saturating_mul(shape.cols);
    entries.div_ceil(line).saturating_mul(line)
}

/// A column-major matrix in an [`Arena`](super::arena::Arena). The padding after each column holds arbitrary values,
/// which kernels may read and overwrite but never let into a result.
///
/// This is a raw view. Every `unsafe fn` that takes one requires that its arena is alive, that no other thread writes
/// to the entries which the function reads, and that no other thread touches those which it writes.
///
/// Kernels reach its entries only through these methods and through [`Lanes`](super::simd::Lanes), which is how
/// [checked mode](check) sees every access.
#[derive(Clone, Copy)]
pub(super) struct Matrix<T> {
    pub start: *mut T,
    pub rows: usize,
    pub cols: usize,
    pub stride: usize,
}

impl<T: Real> Matrix<T> {
    #[inline(always)]
    pub fn at(start: *mut T, shape: Shape) -> Self {
        Self { start, rows: shape.rows, cols: shape.cols, stride: column_stride(shape.rows, T::LINE) }
    }

    pub fn shape(self) -> Shape {
        Shape { rows: self.rows, cols: self.cols }
    }

    #[inline(always)]
    pub fn entry(self, row: usize, col: usize) -> *mut T {
        self.start.wrapping_add(row + col * self.stride)
    }

    /// The part from (`row`, `col`) on. As a vector kernel's output, it must start on a cache line and end where the
    /// whole matrix does or on another cache line.
    #[inline(always)]
    pub fn part(self, row: usize, col: usize, rows: usize, cols: usize) -> Self {
        Self { start: self.entry(row, col), rows, cols, ..self }
    }

    /// [`part`](Self::part), by its ranges.
    #[inline(always)]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        self.part(rows.start, cols.start, rows.len(), cols.len())
    }

    /// [`part`](Self::part), for a tile.
    #[inline(always)]
    pub fn tile(self, block: &Block) -> Self {
        self.block(block.rows.clone(), block.cols.clone())
    }

    /// A single row as the column with the same entries; anything else as it is.
    pub fn upright(self) -> Self {
        if self.rows == 1 && self.stride == 1 { Self::at(self.start, self.shape().transposed()) } else { self }
    }

    /// The matrix of `f64`s that starts here, for a buffer that was sized for one.
    pub fn as_double(self) -> Matrix<f64> {
        Matrix::at(self.start.cast(), self.shape())
    }

    /// # Safety
    /// The type's contract, and the entry lies inside the matrix.
    #[inline(always)]
    pub unsafe fn get(self, row: usize, col: usize) -> T {
        // SAFETY: the caller's contract.
        unsafe { self.entries(row..row + 1, col)[0] }
    }

    /// # Safety
    /// As for [`get`](Self::get).
    #[inline(always)]
    pub unsafe fn set(self, row: usize, col: usize, value: T) {
        // SAFETY: the caller's contract.
        unsafe { self.entries_mut(row..row + 1, col)[0] = value }
    }

    /// Some rows of one column.
    ///
    /// # Safety
    /// The type's contract, for as long as the slice lives, and the entries lie inside the matrix.
    #[inline(always)]
    pub unsafe fn entries<'a>(self, rows: Range<usize>, col: usize) -> &'a [T] {
        let first = self.entry(rows.start, col);
        check::reading(first, rows.len());
        // SAFETY: the caller's contract.
        unsafe { std::slice::from_raw_parts(first, rows.len()) }
    }

    /// Some rows of one column, all of which the caller is to write.
    ///
    /// # Safety
    /// As for [`entries`](Self::entries).
    #[inline(always)]
    pub unsafe fn entries_mut<'a>(self, rows: Range<usize>, col: usize) -> &'a mut [T] {
        let first = self.entry(rows.start, col);
        check::writing(first, rows.len());
        // SAFETY: the caller's contract.
        unsafe { std::slice::from_raw_parts_mut(first, rows.len()) }
    }

    /// # Safety
    /// As for [`entries`](Self::entries).
    #[inline(always)]
    pub unsafe fn column<'a>(self, col: usize) -> &'a [T] {
        // SAFETY: the caller's contract.
        unsafe { self.entries(0..self.rows, col) }
    }

    /// # Safety
    /// As for [`entries`](Self::entries).
    #[inline(always)]
    pub unsafe fn column_mut<'a>(self, col: usize) -> &'a mut [T] {
        // SAFETY: the caller's contract.
        unsafe { self.entries_mut(0..self.rows, col) }
    }

    /// # Safety
    /// The type's contract.
    #[inline(always)]
    pub unsafe fn fill(self, value: T) {
        for col in 0..self.cols {
            // SAFETY: the caller's contract.
            unsafe { self.column_mut(col) }.fill(value);
        }
    }
}
