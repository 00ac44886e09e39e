//! Gathering, scattering and attention, from their definitions.

use crate::ops::attention::{bias_place, runs};
use crate::ops::gather::named_row;
use ndarray::{Array2, Axis, Slice, concatenate, s};

type Matrix = Array2<f64>;

/// The matrix with a one in each row, in the column that its index names.
pub(super) fn selection(indices: &Matrix, columns: usize) -> Matrix {
    Matrix::from_shape_fn((indices.nrows(), columns), |(row, col)| {
        f64::from(named_row(indices[[row, 0]], columns) == Some(col))
    })
}

/// A, which is zero between the rows of different runs.
fn weights(x: &[Matrix]) -> Matrix {
    let (products, biases) = (x[0].dot(&x[1].t()), &x[3]);
    let mut weights = Matrix::zeros(products.dim());
    for run in runs(&x[4].column(0).to_vec(), 0.0) {
        for query in run.clone() {
            let score = |key: usize| products[[query, key]] + biases[[bias_place(query, key, biases.nrows()), 0]];
            let largest = run.clone().map(score).fold(f64::NEG_INFINITY, f64::max);
            let total: f64 = run.clone().map(|key| (score(key) - largest).exp()).sum();
            run.clone().for_each(|key| weights[[query, key]] = (score(key) - largest).exp() / total);
        }
    }
    weights
}

/// `weights` times `values`, but their squares for the last column.
fn weighed(weights: &Matrix, values: &Matrix) -> Matrix {
    concatenate![Axis(1), weights.dot(&values.slice(s![.., ..-1])), weights.pow2().dot(&values.slice(s![.., -1..]))]
}

pub(super) fn attend(x: &[Matrix]) -> Matrix {
    weighed(&weights(x), &x[2])
}

pub(super) fn attend_adjoint(x: &[Matrix]) -> Matrix {
    let (weights, values, adjoint) = (weights(x), &x[2], &x[5]);
    let through = |part: Slice| adjoint.slice_axis(Axis(1), part).dot(&values.slice_axis(Axis(1), part).t());
    let of_weights = through(Slice::from(..-1)) + 2.0 * &weights * through(Slice::from(-1..));
    let of_scores = &weights * (&of_weights - (&weights * &of_weights).sum_axis(Axis(1)).insert_axis(Axis(1)));
    let mut of_biases = Matrix::zeros((weights.nrows(), x[3].nrows()));
    for ((query, key), slope) in of_scores.indexed_iter() {
        of_biases[[query, bias_place(query, key, x[3].nrows())]] += slope;
    }
    concatenate![
        Axis(1),
        of_scores.dot(&x[1]),
        of_scores.t().dot(&x[0]),
        weighed(&weights.t().to_owned(), adjoint),
        of_biases
    ]
}
