//! The factorisations on the system's LAPACK. They copy their operands, since its layout has no padding.

use crate::cpu::matrix::Matrix;
use ndarray::Array2;
use ndarray_linalg::{CholeskyInto, Diag, SolveTriangularInto, UPLO};

/// Overwrites `matrix` with the factor of its lower triangle, and says whether there is one.
pub(super) unsafe fn cholesky(matrix: Matrix<f64>) -> bool {
    // SAFETY: the module's contract.
    let entry = |(row, col): (usize, usize)| unsafe { matrix.get(row.max(col), row.min(col)) };
    let symmetric = Array2::from_shape_fn((matrix.rows, matrix.cols), entry);
    match symmetric.cholesky_into(UPLO::Lower) {
        // OpenBLAS factorises NaN without complaint.
        Ok(factor) if factor.diag().iter().all(|x| x.is_finite()) => {
            // SAFETY: the module's contract.
            unsafe { write(&factor, matrix) };
            true
        }
        _ => false,
    }
}

pub(super) unsafe fn invert(lower: Matrix<f64>, inverse: Matrix<f64>) {
    // SAFETY: the module's contract.
    unsafe {
        let triangle = Array2::from_shape_fn((lower.rows, lower.cols), |(row, col)| lower.get(row, col));
        match triangle.solve_triangular_into(UPLO::Lower, Diag::NonUnit, Array2::eye(lower.rows)) {
            Ok(solution) => write(&solution, inverse),
            Err(_) => inverse.fill(f64::NAN),
        }
    }
}

/// Copies the lower triangle of `from`, with zeros above it.
unsafe fn write(from: &Array2<f64>, to: Matrix<f64>) {
    for ((row, col), &value) in from.indexed_iter() {
        // SAFETY: the module's contract.
        unsafe { to.set(row, col, if row >= col { value } else { 0.0 }) };
    }
}
