//! The factorisations on the system's LAPACK. They copy their operands, since its layout has no padding.

use faer::{MatMut, MatRef};
use ndarray::Array2;
use ndarray_linalg::{CholeskyInto, Diag, SolveTriangularInto, UPLO};

pub(super) fn cholesky(matrix: MatMut<'_, f64>) -> bool {
    let symmetric = Array2::from_shape_fn(matrix.shape(), |(i, j)| matrix[(i.max(j), i.min(j))]);
    // OpenBLAS factorises NaN without complaint.
    let factor = symmetric.cholesky_into(UPLO::Lower).ok().filter(|factor| factor.diag().iter().all(|x| x.is_finite()));
    factor.map(|factor| write(&factor, matrix)).is_some()
}

pub(super) fn invert(lower: MatRef<'_, f64>, mut inverse: MatMut<'_, f64>) {
    let triangle = Array2::from_shape_fn(lower.shape(), |(i, j)| lower[(i, j)]);
    match triangle.solve_triangular_into(UPLO::Lower, Diag::NonUnit, Array2::eye(lower.nrows())) {
        Ok(solution) => write(&solution, inverse),
        Err(_) => inverse.fill(f64::NAN),
    }
}

fn write(from: &Array2<f64>, mut to: MatMut<'_, f64>) {
    from.indexed_iter().for_each(|(index, &value)| to[index] = value);
}
