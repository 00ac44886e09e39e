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
        for col in 0..from.cols {
            for row in if col < cols { rows } else { 0 }..from.rows {
                *to.entry(col, row) = *from.entry(row, col);
            }
        }
    }
}

/// Transposes the leading 4×4 blocks, and returns the rows and columns that they cover.
#[cfg(target_arch = "x86_64")]
unsafe fn transpose_blocks<T: Real>(from: Matrix<T>, to: Matrix<T>) -> (usize, usize) {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx")]
    unsafe fn blocks<T: Real>(from: Matrix<T>, to: Matrix<T>, rows: usize, cols: usize) {
        for col in (0..cols).step_by(4) {
            for row in (0..rows).step_by(4) {
                // SAFETY: each block lies inside both matrices, and the casts are to `T` itself.
                unsafe {
                    if T::IS_DOUBLE {
                        for row in [row, row + 2] {
                            let half = |col: usize| from.entry(row, col).cast::<f64>();
                            let even = _mm256_loadu2_m128d(half(col + 2), half(col));
                            let odd = _mm256_loadu2_m128d(half(col + 3), half(col + 1));
                            _mm256_storeu_pd(to.entry(col, row).cast(), _mm256_unpacklo_pd(even, odd));
                            _mm256_storeu_pd(to.entry(col, row + 1).cast(), _mm256_unpackhi_pd(even, odd));
                        }
                    } else {
                        let load = |offset: usize| _mm_loadu_ps(from.entry(row, col + offset).cast());
                        let (mut a, mut b, mut c, mut d) = (load(0), load(1), load(2), load(3));
                        _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
                        for (offset, column) in [a, b, c, d].into_iter().enumerate() {
                            _mm_storeu_ps(to.entry(col, row + offset).cast(), column);
                        }
                    }
                }
            }
        }
    }

    let (rows, cols) = (from.rows / 4 * 4, from.cols / 4 * 4);
    // SAFETY: every vector instruction set in use on x86 includes AVX, and the module's contract holds.
    unsafe { blocks(from, to, rows, cols) };
    (rows, cols)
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
