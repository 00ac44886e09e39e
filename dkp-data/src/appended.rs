//! A last column that is held apart from a table's others: each row's group, or its image.

use crate::images::Thumbnail;
use ndarray::ArrayViewMut1;

#[derive(Clone, Debug)]
pub(crate) enum Appended {
    Codes(Vec<f64>),
    /// They have this many values each, of which a grey one among others in colour holds a third.
    Images(Vec<Thumbnail>, usize),
}

impl Appended {
    pub fn width(&self) -> usize {
        match *self {
            Self::Codes(_) => 1,
            Self::Images(_, width) => width,
        }
    }

    pub fn write_row(&self, row: usize, mut into: ArrayViewMut1<'_, f64>) {
        match self {
            Self::Codes(codes) => into.fill(codes[row]),
            Self::Images(images, _) => {
                into.iter_mut().zip(images[row].iter().cycle()).for_each(|(to, &byte)| *to = byte.into())
            }
        }
    }

    /// The mean and the deviation of all its inputs together, since a convolution needs one scale at every position.
    pub fn moments(&self) -> (f64, f64) {
        let Self::Images(images, _) = self else { return (0.0, 1.0) };
        let mean_of = |value: &dyn Fn(f64) -> f64| {
            let of_image =
                |image: &Thumbnail| image.iter().map(|&byte| value(byte.into())).sum::<f64>() / image.len() as f64;
            images.iter().map(of_image).sum::<f64>() / images.len().max(1) as f64
        };
        let mean = mean_of(&|value| value);
        (mean, mean_of(&|value| (value - mean).powi(2)).sqrt())
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Codes(codes) => Self::Codes(rows.iter().map(|&row| codes[row]).collect()),
            Self::Images(images, width) => Self::Images(rows.iter().map(|&row| images[row].clone()).collect(), *width),
        }
    }
}
