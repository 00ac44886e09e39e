//! Kernels that move entries. They write only to `to`, and no padding, so it may be any part of a larger matrix.

use crate::band::Band;
use crate::cpu::grid::Block;
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Real};
use std::ops::Range;

/// The side of the squares in which a large matrix is turned over, so that each cache line is fetched once.
const SQUARE: usize = 16;

/// Copies between matrices of one shape, converting the precision.
pub(in crate::cpu) unsafe fn convert<T: Real, U: Real>(from: Matrix<T>, to: Matrix<U>) {
    for col in 0..from.cols {
        // SAFETY: the module's contract.
        let (from, to) = unsafe { (from.column(col), to.column_mut(col)) };
        to.iter_mut().zip(from).for_each(|(to, from)| *to = U::narrow(from.widen()));
    }
}

/// Zeroes the entries of a block of `to` that lie outside `band`.
pub(super) unsafe fn zero_outside<T: Real>(band: Band, to: Matrix<T>, block: &Block) {
    if band == Band::FULL {
        return;
    }
    let inside_block = |row: usize| row.clamp(block.rows.start, block.rows.end);
    for col in block.cols.clone() {
        let kept = band.rows(col, to.rows);
        for rows in [block.rows.start..inside_block(kept.start), inside_block(kept.end)..block.rows.end] {
            if !rows.is_empty() {
                // SAFETY: the module's contract.
                unsafe { to.entries_mut(rows, col) }.fill(T::zeroed());
            }
        }
    }
}

/// Writes `cols` of the matrix of zeros that has `from` at `corner`.
pub(in crate::cpu) unsafe fn pad<T: Real>(from: Matrix<T>, to: Matrix<T>, corner: (usize, usize), cols: Range<usize>) {
    let (top, left) = corner;
    let covered = cols.start.max(left)..cols.end.min(left + from.cols);
    // SAFETY: the module's contract; recording checked that `from` fits.
    unsafe {
        to.block(0..to.rows, cols).fill(T::zeroed());
        if !covered.is_empty() {
            let source = from.part(0, covered.start - left, from.rows, covered.len());
            convert(source, to.block(top..top + from.rows, covered));
        }
    }
}

pub(in crate::cpu) unsafe fn reshape<T: Real>(from: Matrix<T>, to: Matrix<T>) {
    let mut done = 0;
    while done < from.rows * from.cols {
        let (source_row, target_row) = (done % from.rows, done % to.rows);
        let length = (from.rows - source_row).min(to.rows - target_row);
        // SAFETY: the module's contract; both have the same number of entries.
        unsafe {
            let source = from.entries(source_row..source_row + length, done / from.rows);
            to.entries_mut(target_row..target_row + length, done / to.rows).copy_from_slice(source);
        }
        done += length;
    }
}

pub(in crate::cpu) unsafe fn diagonal<T: Real>(from: Matrix<T>, to: Matrix<T>) {
    for index in 0..to.rows {
        // SAFETY: the module's contract; `to` is as long as the shorter side of `from`.
        unsafe { to.set(index, 0, from.get(index, index)) };
    }
}

/// Writes `cols` of the symmetric matrix that has the lower triangle of `from`.
pub(in crate::cpu) unsafe fn mirror<T: Real>(isa: Isa, from: Matrix<T>, to: Matrix<T>, cols: Range<usize>) {
    // SAFETY: the module's contract; both are square and of one size.
    unsafe {
        for start in cols.clone().step_by(SQUARE) {
            let end = cols.end.min(start + SQUARE);
            transpose(isa.is_vectorised(), from.block(start..end, 0..end), to.block(0..end, start..end));
            for col in start..end {
                to.entries_mut(col..to.rows, col).copy_from_slice(from.entries(col..from.rows, col));
            }
        }
    }
}

/// `vectorised` may be set only if the CPU has one of the vector instruction sets of [`Isa`].
pub(in crate::cpu) unsafe fn transpose<T: Real>(vectorised: bool, from: Matrix<T>, to: Matrix<T>) {
    // SAFETY: the module's contract, and `to` has the transposed shape.
    unsafe {
        let (rows_done, cols_done) = if vectorised { transpose_blocks(from, to) } else { (0, 0) };
        let first_col = if rows_done == from.rows { cols_done } else { 0 };
        for col in first_col..from.cols {
            let first_row = if col < cols_done { rows_done } else { 0 };
            for row in first_row..from.rows {
                to.set(col, row, from.get(row, col));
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
        let width = 2 * height;
        let (rows, cols) = (from.rows / height * height, from.cols / width * width);
        for col in (0..cols).step_by(width) {
            for row in (0..rows).step_by(height) {
                // SAFETY: each block lies inside both matrices. The shuffles only move bits, so f32 vectors serve f64.
                unsafe {
                    let source = |at: usize| from.entries(row..row + height, col + at).as_ptr().cast();
                    let target = |at: usize| to.entries_mut(col..col + width, row + at).as_mut_ptr().cast();
                    let load = |at: usize| _mm256_loadu2_m128(source(height + at), source(at));
                    let store_pair = |at: usize, a: __m256, b: __m256| {
                        _mm256_storeu_ps(target(at), _mm256_shuffle_ps::<0x44>(a, b));
                        _mm256_storeu_ps(target(at + 1), _mm256_shuffle_ps::<0xee>(a, b));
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
