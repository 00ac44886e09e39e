//! A convolution and its two adjoints. In a batch of n images, position p is the n rows from p n.

use crate::Window;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};

/// Y\[r\] = Σ_d X\[r + d\] W_d.
pub(super) fn forward(window: Window, images: &Array2<f64>, taps: &[Array2<f64>]) -> Array2<f64> {
    let (before, after) = window.positions();
    let count = images.nrows() / before;
    let mut result = Array2::zeros((count * after, taps[0].ncols()));
    for (tap, weights) in taps.iter().enumerate() {
        for (from, to) in window.pairs(tap) {
            let term = position(images, from, count).dot(weights);
            position_mut(&mut result, to, count).scaled_add(1.0, &term);
        }
    }
    result
}

/// X̄\[r + d\] = Σ Ȳ\[r\] W_dᵀ.
pub(super) fn transposed(window: Window, adjoint: &Array2<f64>, taps: &[Array2<f64>]) -> Array2<f64> {
    let (before, after) = window.positions();
    let count = adjoint.nrows() / after;
    let mut result = Array2::zeros((count * before, taps[0].nrows()));
    for (tap, weights) in taps.iter().enumerate() {
        for (from, to) in window.pairs(tap) {
            let term = position(adjoint, to, count).dot(&weights.t());
            position_mut(&mut result, from, count).scaled_add(1.0, &term);
        }
    }
    result
}

/// W̄_d = Σᵣ X\[r + d\]ᵀ Ȳ\[r\], for the one tap d.
pub(super) fn correlate(window: Window, tap: usize, images: &Array2<f64>, adjoint: &Array2<f64>) -> Array2<f64> {
    let count = images.nrows() / window.positions().0;
    let mut result = Array2::zeros((images.ncols(), adjoint.ncols()));
    for (from, to) in window.pairs(tap) {
        result += &position(images, from, count).t().dot(&position(adjoint, to, count));
    }
    result
}

fn position(batch: &Array2<f64>, index: usize, count: usize) -> ArrayView2<'_, f64> {
    batch.slice(s![index * count..(index + 1) * count, ..])
}

fn position_mut(batch: &mut Array2<f64>, index: usize, count: usize) -> ArrayViewMut2<'_, f64> {
    batch.slice_mut(s![index * count..(index + 1) * count, ..])
}
