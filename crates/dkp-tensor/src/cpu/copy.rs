//! Kernels that move entries. All have the safety contract of [`Matrix`], and write only to `to`.

use super::matrix::Matrix;
use super::simd::{Isa, Lanes, Real, Vectorised};
use crate::band::Band;

/// Copies between matrices of one shape, converting the precision.
pub(super) unsafe fn convert<T: Real, U: Real>(from: Matrix<T>, to: Matrix<U>) {
    for col in 0..from.cols {
        // SAFETY: the module's contract.
        let (from, to) = unsafe { (from.column(col), to.column_mut(col)) };
        to.iter_mut().zip(from).for_each(|(to, from)| *to = U::narrow(from.widen()));
    }
}

pub(super) unsafe fn zero_outside<T: Real>(band: Band, to: Matrix<T>) {
    if band == Band::FULL {
        return;
    }
    for col in 0..to.cols {
        // SAFETY: the module's contract.
        let (column, kept) = (unsafe { to.column_mut(col) }, band.rows(col, to.rows));
        column[..kept.start].fill(T::zeroed());
        column[kept.end..].fill(T::zeroed());
    }
}

pub(super) unsafe fn pad<T: Real>(from: Matrix<T>, to: Matrix<T>, row: usize, col: usize) {
    // SAFETY: the module's contract; recording checked that the part fits.
    unsafe {
        (0..to.cols).for_each(|col| to.column_mut(col).fill(T::zeroed()));
        convert(from, to.part(row, col, from.rows, from.cols));
    }
}

pub(super) unsafe fn reshape<T: Real>(from: Matrix<T>, to: Matrix<T>) {
    let mut done = 0;
    while done < from.rows * from.cols {
        // SAFETY: the module's contract; both have the same number of entries.
        let (source, target) = unsafe {
            (&from.column(done / from.rows)[done % from.rows..], &mut to.column_mut(done / to.rows)[done % to.rows..])
        };
        let length = source.len().min(target.len());
        target[..length].copy_from_slice(&source[..length]);
        done += length;
    }
}

pub(super) unsafe fn diagonal<T: Real>(from: Matrix<T>, to: Matrix<T>) {
    // SAFETY: the module's contract; `to` is as long as the shorter side of `from`.
    (0..to.rows).for_each(|index| unsafe { *to.entry(index, 0) = *from.entry(index, index) });
}

pub(super) unsafe fn mirror<T: Real>(isa: Isa, from: Matrix<T>, to: Matrix<T>) {
    // SAFETY: the module's contract; both are square and of one size.
    unsafe {
        for col in (0..from.cols).step_by(16) {
            let (rows, cols) = (from.rows - col, 16.min(from.cols - col));
            transpose(isa.is_vectorised(), from.part(col, col, rows, cols), to.part(col, col, cols, rows));
        }
        (0..from.cols).for_each(|col| to.column_mut(col)[col..].copy_from_slice(&from.column(col)[col..]));
    }
}

/// Writes no padding, so either matrix may be any part of a larger one. `vectorised` may be set only if the
/// processor has one of the vector instruction sets of [`Isa`].
pub(super) unsafe fn transpose<T: Real>(vectorised: bool, from: Matrix<T>, to: Matrix<T>) {
    // SAFETY: the module's contract, and `to` has the transposed shape.
    unsafe {
        let (rows, cols) = if vectorised { transpose_blocks(from, to) } else { (0, 0) };
        for col in if rows == from.rows { cols } else { 0 }..from.cols {
            for row in if col < cols { rows } else { 0 }..from.rows {
                *to.entry(col, row) = *from.entry(row, col);
            }
        }
    }
}

/// Transposes the leading blocks, each 16 bytes down and 32 across, and returns the rows and columns that they cover.
#[cfg(target_arch = "x86_64")]
unsafe fn transpose_blocks<T: Real>(from: Matrix<T>, to: Matrix<T>) -> (usize, usize) {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx")]
    unsafe fn blocks<T: Real>(from: Matrix<T>, to: Matrix<T>) -> (usize, usize) {
        let height = 16 / size_of::<T>();
        let (rows, cols) = (from.rows / height * height, from.cols / (2 * height) * 2 * height);
        for col in (0..cols).step_by(2 * height) {
            for row in (0..rows).step_by(height) {
                // SAFETY: each block lies inside both matrices. The shuffles only move bits, so f32 vectors serve f64.
                unsafe {
                    let load = |at: usize| {
                        _mm256_loadu2_m128(from.entry(row, col + height + at).cast(), from.entry(row, col + at).cast())
                    };
                    let store_pair = |at: usize, a: __m256, b: __m256| {
                        _mm256_storeu_ps(to.entry(col, row + at).cast(), _mm256_shuffle_ps::<0x44>(a, b));
                        _mm256_storeu_ps(to.entry(col, row + at + 1).cast(), _mm256_shuffle_ps::<0xee>(a, b));
                    };
                    if T::IS_DOUBLE {
                        store_pair(0, load(0), load(1));
                    } else {
                        let (a, b, c, d) = (load(0), load(1), load(2), load(3));
                        store_pair(0, _mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
                        store_pair(2, _mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
                    }
                }
            }
        }
        (rows, cols)
    }

    // SAFETY: every vector instruction set in use on x86 includes AVX, and the module's contract holds.
    unsafe { blocks(from, to) }
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn transpose_blocks<T: Real>(_: Matrix<T>, _: Matrix<T>) -> (usize, usize) {
    (0, 0)
}

/// Sets `to` to the sum, in order, of itself if `accumulate`, and of `count` terms that lie `spacing` apart from
/// `first`. All are `entries` long, a whole number of cache lines.
pub(super) struct AddUp<T> {
    pub first: *const T,
    pub spacing: usize,
    pub count: usize,
    pub entries: usize,
    pub accumulate: bool,
    pub to: *mut T,
}

impl<T: Real> AddUp<T> {
    pub unsafe fn execute(self, isa: Isa) {
        isa.run(self);
    }
}

impl<T: Real> Vectorised<T> for AddUp<T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        for offset in (0..self.entries).step_by(L::WIDTH) {
            // SAFETY: only `execute` calls this, under the module's contract.
            unsafe {
                let mut sum = if self.accumulate { lanes.load(self.to.add(offset)) } else { lanes.constant(0.0) };
                for term in 0..self.count {
                    sum = lanes.add(sum, lanes.load(self.first.add(term * self.spacing + offset)));
                }
                lanes.store(self.to.add(offset), sum);
            }
        }
    }
}
