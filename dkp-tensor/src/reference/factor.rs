//! The Cholesky factor and the triangular inverse, as in a textbook. Both read only the lower triangle.

use crate::jitter;
use ndarray::{Array2, s};

/// The factor of the matrix with the least jitter that gives it one, and that share of its mean diagonal.
pub(super) fn cholesky_with_jitter(matrix: &Array2<f64>) -> Option<(Array2<f64>, f64)> {
    let mean_diagonal = matrix.diag().sum() / matrix.nrows() as f64;
    jitter::SHARES.into_iter().find_map(|share| {
        let mut jittered = matrix.clone();
        jittered.diag_mut().mapv_inplace(|entry| entry + jitter::amount(share, mean_diagonal));
        Some((cholesky(&jittered)?, share))
    })
}

/// Lᵢⱼ = (Aᵢⱼ − Σₖ Lᵢₖ Lⱼₖ) / Lⱼⱼ and Lᵢᵢ = √(Aᵢᵢ − Σₖ Lᵢₖ²), over k < j, if each root is of a finite positive number.
fn cholesky(matrix: &Array2<f64>) -> Option<Array2<f64>> {
    let mut factor = Array2::zeros(matrix.dim());
    for i in 0..matrix.nrows() {
        for j in 0..=i {
            let rest: f64 = matrix[[i, j]] - factor.slice(s![i, ..j]).dot(&factor.slice(s![j, ..j]));
            if j < i {
                factor[[i, j]] = rest / factor[[j, j]];
            } else if rest > 0.0 && rest.is_finite() {
                factor[[i, i]] = rest.sqrt();
            } else {
                return None;
            }
        }
    }
    Some(factor)
}

/// Solves L X = I by forward substitution: Xᵢⱼ = (δᵢⱼ − Σₖ Lᵢₖ Xₖⱼ) / Lᵢᵢ, over j ≤ k < i.
pub(super) fn inverse_lower(lower: &Array2<f64>) -> Array2<f64> {
    let mut inverse = Array2::zeros(lower.dim());
    for j in 0..lower.ncols() {
        for i in j..lower.nrows() {
            let known: f64 = lower.slice(s![i, j..i]).dot(&inverse.slice(s![j..i, j]));
            inverse[[i, j]] = (f64::from(i == j) - known) / lower[[i, i]];
        }
    }
    inverse
}
