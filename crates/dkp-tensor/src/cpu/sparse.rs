//! Products of a sparse matrix, or its transpose, with a dense one.

use super::matrix::Matrix;
use super::simd::Real;
use crate::ops::{Direction, Sparse};

/// The dense columns that share one pass over the sparse entries.
const TOGETHER: usize = 4;

/// # Safety
/// The contract of [`Matrix`], with the shapes that recording checked.
pub(super) unsafe fn multiply<T: Real>(matrix: &Sparse, direction: Direction, from: Matrix<T>, to: Matrix<T>) {
    let whole = from.cols / TOGETHER * TOGETHER;
    // SAFETY: the caller's contract, and the columns lie inside both matrices.
    unsafe {
        (0..whole).step_by(TOGETHER).for_each(|col| columns::<T, TOGETHER>(matrix, direction, from, to, col));
        (whole..from.cols).for_each(|col| columns::<T, 1>(matrix, direction, from, to, col));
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
