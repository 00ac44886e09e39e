//! Random crops and flips.

use ndarray::{ArrayView3, Axis};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Augmentation {
    pub reach: usize,
    pub flips: bool,
}

impl Augmentation {
    /// Writes the image, changed by the noise of a step and a row, or unchanged if there is none.
    pub fn apply(self, image: ArrayView3<'_, u8>, noise: Option<(u64, usize)>, into: &mut [f64]) {
        let (_, height, width) = image.dim();
        let (down, across, is_flipped) = noise.map_or((0, 0, false), |(step, row)| {
            let mut generator =
                Xoshiro256PlusPlus::seed_from_u64(step ^ (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let [down, across] = [height, width].map(|length| {
                let reach = self.reach.min(length - 1) as i32;
                generator.random_range(-reach..=reach) as isize
            });
            (down, across, self.flips && generator.random())
        });
        let source = |x: usize| mirrored(if is_flipped { width - 1 - x } else { x } as isize + across, width);
        let columns: Vec<usize> = (0..width).map(source).collect();
        for (plane, into) in image.outer_iter().zip(into.chunks_exact_mut(height * width)) {
            for (y, into) in into.chunks_exact_mut(width).enumerate() {
                let line = plane.index_axis(Axis(0), mirrored(y as isize + down, height));
                into.iter_mut().zip(&columns).for_each(|(to, &x)| *to = line[x].into());
            }
        }
    }
}

/// The position inside `length` that stands for `position`, if the image is mirrored at its borders.
pub(super) fn mirrored(position: isize, length: usize) -> usize {
    let folded = position.rem_euclid(2 * length as isize) as usize;
    folded.min(2 * length - 1 - folded)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A checkpoint's fingerprint includes these draws, so other ones would make saved runs refuse their data.
    #[test]
    fn the_draws_are_frozen() {
        let image = ndarray::Array3::from_shape_fn((1, 9, 9), |(_, y, x)| (10 * y + x) as u8);
        let pixel = |row| {
            let mut moved = [0.0; 81];
            Augmentation { reach: 2, flips: true }.apply(image.view(), Some((0, row)), &mut moved);
            moved[4 * 9 + 2] as u8
        };
        assert_eq!([0, 1, 2, 3, 4, 5].map(pixel), [31, 31, 27, 50, 47, 24]);
    }
}
