//! ZCA whitening, as a small filter.

use super::augment::mirrored;
use super::pixels::Pixels;
use dkp_core::Transform;
use ndarray::{Array2, ArrayViewMut2, Axis};
use serde::{Deserialize, Serialize};

const SIDE: usize = 5;
/// The share of the mean eigenvalue that is added to each, so that the faintest detail, mostly noise, stays faint.
const RIDGE: f64 = 0.1;
/// The most patches whose covariance is taken.
const PATCHES: usize = 50_000;

/// Each pixel becomes the centre of (Σ + ε I)^−½ (p − μ), where p is the 5×5 patch round it, in all channels, and Σ the
/// covariance of such patches.
///
/// That is ZCA whitening for images whose statistics are alike everywhere. It takes 225 numbers for colour images of any
/// size, where the whole matrix for 32×32 takes nine million. Images are mirrored at their borders.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Whiten {
    height: usize,
    width: usize,
    side: usize,
    means: Vec<f64>,
    /// Indexed by the channel written, and then by the channel, y and x read.
    filter: Vec<f64>,
}

impl Whiten {
    /// Only centres each channel, and scales them all to a mean square of one.
    pub(super) fn scaling(pixels: &Pixels) -> Self {
        Self::fit(pixels, 1, |covariance| Array2::eye(covariance.nrows()))
    }

    pub(super) fn zca(pixels: &Pixels) -> Self {
        Self::fit(pixels, SIDE, |covariance| {
            let (size, ridge) = (covariance.nrows(), RIDGE * covariance.diag().mean().unwrap_or(0.0) + 1e-12);
            inverse_square_root(&(covariance + Array2::<f64>::eye(size) * ridge))
        })
    }

    /// `whitener` maps the patches' covariance to the matrix whose central rows, scaled, are the filter.
    fn fit(pixels: &Pixels, side: usize, whitener: impl Fn(&Array2<f64>) -> Array2<f64>) -> Self {
        let ((_, channels, height, width), taps) = (pixels.dim(), side * side);
        let mut patches = patches(pixels, side);
        let taken = patches.nrows();
        let centre = |mut channel: ArrayViewMut2<'_, f64>| {
            let mean = channel.mean().unwrap_or(0.0);
            channel -= mean;
            mean
        };
        let means = patches.axis_chunks_iter_mut(Axis(1), taps).map(centre).collect();
        let covariance = patches.t().dot(&patches) / taken as f64;
        let filter = whitener(&covariance)
            .select(Axis(0), &Vec::from_iter((0..channels).map(|channel| channel * taps + taps / 2)));
        let deviation = ((filter.dot(&covariance) * &filter).sum() / channels as f64).sqrt();
        let scale = if deviation > 0.0 { 1.0 / deviation } else { 0.0 };
        Self { height, width, side, means, filter: filter.iter().map(|weight| weight * scale).collect() }
    }
}

/// A^−½ for a positive definite A, by the coupled Newton–Schulz iteration (Higham, Functions of Matrices, 2008, ch. 6).
fn inverse_square_root(matrix: &Array2<f64>) -> Array2<f64> {
    // A round more than doubles each small eigenvalue, and the ridge keeps them all above a thousandth of the trace.
    const ROUNDS: usize = 20;
    let (identity, trace) = (Array2::<f64>::eye(matrix.nrows()), matrix.diag().sum());
    let (mut root, mut inverse) = (matrix / trace, identity.clone());
    for _ in 0..ROUNDS {
        let step = (&identity * 3.0 - inverse.dot(&root)) / 2.0;
        (root, inverse) = (root.dot(&step), step.dot(&inverse));
    }
    inverse / trace.sqrt()
}

/// Patches from all over the images, one a row, by channel, y and x.
fn patches(pixels: &Pixels, side: usize) -> Array2<f64> {
    let ((count, channels, height, width), taps) = (pixels.dim(), side * side);
    let (positions, taken) = (count * height * width, PATCHES.min(count * height * width));
    // The golden ratio spreads the patches evenly, with no period that the images could share.
    let spread = |patch: usize| ((patch as f64 * 0.618_033_988_749_895).fract() * positions as f64) as usize;
    let mut places =
        Vec::from_iter((0..taken).map(|patch| (if taken == positions { patch } else { spread(patch) }, patch)));
    // In this order, each image is read once.
    places.sort_unstable();

    let image_of = |&(at, _): &(usize, usize)| at / (height * width);
    let near =
        |centre: usize, offset: usize, length| mirrored((centre + offset) as isize - (side / 2) as isize, length);
    let mut patches = Array2::zeros((taken, channels * taps));
    for places in places.chunk_by(|first, second| image_of(first) == image_of(second)) {
        let image = pixels.image(image_of(&places[0]));
        for &(at, patch) in places {
            for (value, to) in patches.row_mut(patch).into_iter().enumerate() {
                let y = near(at / width % height, value % taps / side, height);
                *to = image[[value / taps, y, near(at % width, value % side, width)]];
            }
        }
    }
    patches
}

#[typetag::serde(name = "whiten")]
impl Transform for Whiten {
    fn columns(&self) -> usize {
        let channels = self.means.len();
        let is_whole =
            self.side <= SIDE && self.filter.len() == (channels * self.side).pow(2) && !self.filter.is_empty();
        if is_whole { channels.saturating_mul(self.height).saturating_mul(self.width) } else { 0 }
    }

    fn apply(&self, mut rows: ArrayViewMut2<'_, f64>) {
        let Self { height, width, side, .. } = *self;
        let sources = |length| {
            Vec::from_iter((0..length + side - 1).map(|at| mirrored(at as isize - (side / 2) as isize, length)))
        };
        let (lines, columns) = (sources(height), sources(width));
        // On padded lines, each tap is one long run over the whole plane.
        let (pitch, plane) = (columns.len(), lines.len() * columns.len());
        let (mut padded, mut sums) = (vec![0.0; self.means.len() * plane], vec![0.0; (height - 1) * pitch + width]);
        for mut row in rows.rows_mut() {
            for (index, line) in padded.chunks_exact_mut(pitch).enumerate() {
                let channel = index / lines.len();
                let start = (channel * height + lines[index % lines.len()]) * width;
                line.iter_mut().zip(&columns).for_each(|(to, x)| *to = row[start + x] - self.means[channel]);
            }
            for (channel, weights) in self.filter.chunks_exact(self.means.len() * side * side).enumerate() {
                sums.fill(0.0);
                for (index, &weight) in weights.iter().enumerate() {
                    let from = &padded[index / (side * side) * plane + index / side % side * pitch + index % side..];
                    pulp::Arch::new().dispatch(
                        #[inline(always)]
                        || sums.iter_mut().zip(from).for_each(|(sum, value)| *sum += weight * value),
                    );
                }
                for (y, line) in sums.chunks(pitch).enumerate() {
                    (0..width).for_each(|x| row[(channel * height + y) * width + x] = line[x]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverse_square_root_of_the_worst_covariance_has_its_closed_form() {
        // J + ε I, where J is all ones, has the eigenvalue n + ε along the ones, and ε across them.
        let size = 3 * SIDE * SIDE;
        let (along, identity) = (Array2::from_elem((size, size), 1.0 / size as f64), Array2::<f64>::eye(size));
        let expected = &along / (size as f64 + RIDGE).sqrt() + (&identity - &along) / RIDGE.sqrt();
        let found = inverse_square_root(&(&along * size as f64 + identity * RIDGE));
        assert!((found - expected).iter().all(|gap| gap.abs() < 1e-10));
    }
}
