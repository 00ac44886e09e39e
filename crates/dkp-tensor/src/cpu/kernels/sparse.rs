//! Products of a sparse matrix, or its transpose, with a dense one.

use crate::Shape;
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::Real;
use crate::ops::{Direction, Sparse};

/// The dense columns that share one pass over the sparse entries.
pub(super) const TOGETHER: usize = 4;

/// The estimated time of a product.
pub(super) fn nanos(flops: f64, result: Shape) -> f64 {
    0.3 * flops + result.size() as f64
}

/// # Safety
/// The module's contract.
pub(in crate::cpu) unsafe fn multiply<T: Real>(matrix: &Sparse, direction: Direction, from: Matrix<T>, to: Matrix<T>) {
    let whole = from.cols / TOGETHER * TOGETHER;
    // SAFETY: the caller's contract, and the columns lie inside both matrices.
    unsafe {
        for col in (0..whole).step_by(TOGETHER) {
            columns::<T, TOGETHER>(matrix, direction, from, to, col);
        }
        for col in whole..from.cols {
            columns::<T, 1>(matrix, direction, from, to, col);
        }
    }
}

unsafe fn columns<T: Real, const N: usize>(
    matrix: &Sparse,
    direction: Direction,
    from: Matrix<T>,
    to: Matrix<T>,
    first: usize,
) {
    // SAFETY: the caller's contract; the columns are distinct.
    let (from, mut to): ([&[T]; N], [&mut [T]; N]) = unsafe {
        (std::array::from_fn(|at| from.column(first + at)), std::array::from_fn(|at| to.column_mut(first + at)))
    };
    if direction == Direction::Transposed {
        to.iter_mut().for_each(|column| column.fill(T::zeroed()));
    }
    for (row, entries) in matrix.rows().enumerate() {
        if direction == Direction::Forward {
            let mut sums = [0.0; N];
            for &(col, value) in entries {
                (0..N).for_each(|at| sums[at] += value * from[at][col].widen());
            }
            (0..N).for_each(|at| to[at][row] = T::narrow(sums[at]));
        } else {
            let factors = from.map(|column| column[row].widen());
            for &(col, value) in entries {
                (0..N).for_each(|at| to[at][col] += T::narrow(value * factors[at]));
            }
        }
    }
}
