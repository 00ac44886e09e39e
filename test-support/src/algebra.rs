//! Plain linear algebra that shares no code with the library, to check it against.

use dkp_models::ndarray::{Array2, ArrayView1};

/// Solves A X = B for a positive definite A by elimination, and gives log|A| too.
pub fn solve(a: &Array2<f64>, b: &Array2<f64>) -> (Array2<f64>, f64) {
    let mut a = a.clone();
    let mut b = b.clone();
    let mut log_det = 0.0;
    for k in 0..a.nrows() {
        let pivot = a[[k, k]];
        let left = &a.row(k) / pivot;
        let right = &b.row(k) / pivot;
        log_det += pivot.ln();
        for i in 0..a.nrows() {
            let factor = a[[i, k]] - f64::from(i == k);
            a.row_mut(i).scaled_add(-factor, &left);
            b.row_mut(i).scaled_add(-factor, &right);
        }
    }
    (b, log_det)
}

/// `entry` applied to each pair of rows.
pub fn pairwise(
    a: &Array2<f64>,
    b: &Array2<f64>,
    entry: impl Fn(ArrayView1<'_, f64>, ArrayView1<'_, f64>) -> f64,
) -> Array2<f64> {
    Array2::from_shape_fn((a.nrows(), b.nrows()), |(i, j)| entry(a.row(i), b.row(j)))
}

pub fn distance(x: ArrayView1<'_, f64>, y: ArrayView1<'_, f64>) -> f64 {
    (&x - &y).mapv(|gap| gap * gap).sum().sqrt()
}

/// exp(−d² / 2) between the rows of `a` and those of `b`.
pub fn bell(a: &Array2<f64>, b: &Array2<f64>) -> Array2<f64> {
    pairwise(a, b, |x, y| (-0.5 * distance(x, y).powi(2)).exp())
}

/// log N(y; 0, `covariance`), for one column y.
pub fn normal_log_density(y: &Array2<f64>, covariance: &Array2<f64>) -> f64 {
    let (weights, log_det) = solve(covariance, y);
    -0.5 * ((y * &weights).sum() + log_det + y.len() as f64 * std::f64::consts::TAU.ln())
}

/// The lower triangle L with L Lᵀ = A + 10⁻⁸ I.
pub fn cholesky(a: &Array2<f64>) -> Array2<f64> {
    let mut factor = Array2::<f64>::zeros(a.dim());
    for row in 0..a.nrows() {
        for col in 0..=row {
            let rest = a[[row, col]] - factor.row(row).dot(&factor.row(col));
            factor[[row, col]] = if row == col { (rest + 1e-8).sqrt() } else { rest / factor[[col, col]] };
        }
    }
    factor
}
