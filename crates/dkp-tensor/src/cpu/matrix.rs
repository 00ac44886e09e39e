//! Aligned memory, and matrices that lie in it.

use super::simd::Real;
use crate::{Error, Result, Shape};
use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// Zeroed memory that starts on a cache line.
pub(super) struct Arena<T> {
    start: NonNull<T>,
    layout: Layout,
}

// SAFETY: the arena owns its memory. It only hands out raw pointers, whose users answer for exclusive access.
unsafe impl<T: Send> Send for Arena<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Arena<T> {}

impl<T: Real> Arena<T> {
    pub fn new(entries: usize) -> Result<Self> {
        let bytes = entries.max(1).saturating_mul(size_of::<T>());
        let layout = Layout::from_size_align(bytes, 64).map_err(|_| Error::OutOfMemory { bytes })?;
        // SAFETY: the layout's size is not zero, and zero bits are a valid `T`.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        Ok(Self { start: NonNull::new(start.cast()).ok_or(Error::OutOfMemory { bytes })?, layout })
    }

    pub fn start(&self) -> *mut T {
        self.start.as_ptr()
    }

    pub fn bytes(&self) -> usize {
        self.layout.size()
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: the memory is initialised, and `&mut self` makes the access exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.layout.size() / size_of::<T>()) }
    }

    /// The start of the arena, as a matrix.
    pub fn matrix(&mut self, shape: Shape) -> Matrix<T> {
        assert!(footprint::<T>(shape) <= self.as_mut_slice().len());
        Matrix::at(self.start(), shape)
    }
}

impl<T> Drop for Arena<T> {
    fn drop(&mut self) {
        // SAFETY: allocated in `new` with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr().cast(), self.layout) }
    }
}

/// The distance between columns: whole cache lines, so that kernels need no tail loop, and an odd number of them, so
/// that a row's entries don't compete for one cache set. A single row is contiguous.
fn column_stride<T: Real>(rows: usize) -> usize {
    if rows == 1 { 1 } else { (rows.div_ceil(T::LINE) | 1) * T::LINE }
}

/// The entries that a matrix takes, padding included.
pub(super) fn footprint<T: Real>(shape: Shape) -> usize {
    (column_stride::<T>(shape.rows) * shape.cols).next_multiple_of(T::LINE)
}

/// A column-major matrix in an [`Arena`]. The padding after each column holds arbitrary values, which kernels may read
/// and overwrite but never let into a result.
///
/// This is a raw view. Every `unsafe fn` that takes one requires that its arena is alive, that no other thread writes
/// to it, and, if the function writes to it, that nothing else reads it.
#[derive(Clone, Copy)]
pub(super) struct Matrix<T> {
    pub start: *mut T,
    pub rows: usize,
    pub cols: usize,
    pub stride: usize,
}

impl<T: Real> Matrix<T> {
    pub fn at(start: *mut T, shape: Shape) -> Self {
        Self { start, rows: shape.rows, cols: shape.cols, stride: column_stride::<T>(shape.rows) }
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

    /// A single row as the column with the same entries; anything else as it is.
    pub fn upright(self) -> Self {
        if self.rows == 1 && self.stride == 1 { Self::at(self.start, self.shape().transposed()) } else { self }
    }

    /// # Safety
    /// The type's contract, for as long as the slice lives, and `col < self.cols`.
    #[inline(always)]
    pub unsafe fn column<'a>(self, col: usize) -> &'a [T] {
        // SAFETY: the caller's contract.
        unsafe { std::slice::from_raw_parts(self.entry(0, col), self.rows) }
    }

    /// # Safety
    /// As for [`column`](Self::column), with write access.
    #[inline(always)]
    pub unsafe fn column_mut<'a>(self, col: usize) -> &'a mut [T] {
        // SAFETY: the caller's contract.
        unsafe { std::slice::from_raw_parts_mut(self.entry(0, col), self.rows) }
    }

    /// # Safety
    /// The type's contract, for as long as the view lives.
    pub unsafe fn faer<'a>(self) -> faer::MatRef<'a, T> {
        // SAFETY: the caller's contract.
        unsafe { faer::MatRef::from_raw_parts(self.start, self.rows, self.cols, 1, self.stride as isize) }
    }

    /// # Safety
    /// As for [`faer`](Self::faer), with write access.
    pub unsafe fn faer_mut<'a>(self) -> faer::MatMut<'a, T> {
        // SAFETY: the caller's contract.
        unsafe { faer::MatMut::from_raw_parts_mut(self.start, self.rows, self.cols, 1, self.stride as isize) }
    }
}
