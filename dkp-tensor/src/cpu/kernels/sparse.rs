//! The product X Sᵀ of a dense matrix with a sparse one. Each of its columns is a weighted sum of a few of X's.

use super::tiling::LINE_NANOS;
use crate::Shape;
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Lanes, Real, Vectorised};
use crate::ops::Sparse;
use std::ops::Range;

/// The time to find the column that an entry names.
const ENTRY_NANOS: f64 = 5.0;

/// The estimated time of a product, where a cache line holds `line` entries.
pub(super) fn nanos(sparse: &Sparse, result: Shape, line: usize) -> f64 {
    let column_nanos = result.rows.div_ceil(line) as f64 * LINE_NANOS;
    (sparse.stored() + result.cols) as f64 * (ENTRY_NANOS + column_nanos)
}

/// Some columns of `dense` `sparse`ᵀ.
pub(in crate::cpu) struct SparseProduct<'a, T> {
    pub dense: Matrix<T>,
    pub sparse: &'a Sparse,
    pub result: Matrix<T>,
    pub cols: Range<usize>,
}

impl<T: Real> SparseProduct<'_, T> {
    /// # Safety
    /// The module's contract, and the shapes agree.
    pub unsafe fn execute(self, isa: Isa) {
        isa.run(self);
    }
}

impl<T: Real> Vectorised<T> for SparseProduct<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        let Self { dense, sparse, result, cols } = self;
        for col in cols {
            let entries = sparse.row(col);
            // SAFETY: only `execute` calls this, under its contract. Columns of more than one row are padded to whole
            // vectors.
            unsafe {
                if result.rows == 1 {
                    let sum = entries.iter().map(|&(source, weight)| weight * dense.get(0, source).widen()).sum();
                    result.set(0, col, T::narrow(sum));
                    continue;
                }
                for row in (0..result.rows).step_by(L::WIDTH) {
                    lanes.store(result.entry(row, col), lanes.constant(0.0));
                }
                for &(source, weight) in entries {
                    let weight = lanes.splat(T::narrow(weight));
                    for row in (0..result.rows).step_by(L::WIDTH) {
                        let (term, sum) = (lanes.load(dense.entry(row, source)), result.entry(row, col));
                        lanes.store(sum, lanes.mul_add(term, weight, lanes.load(sum)));
                    }
                }
            }
        }
    }
}
