//! Made-up data of any shape, for timing and for checks.

use dkp_core::ndarray::{Array2, Array4, Axis};
use dkp_core::{Adjacency, Error, Result};
use dkp_data::{Dataset, Images};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const MAX_CELLS: usize = 1 << 28;
const CLASSES: usize = 10;

/// The size of the data. Equal sizes give equal data.
#[derive(Clone, Copy, Debug)]
pub struct Synthetic {
    /// The rows, images or nodes.
    pub rows: usize,
    /// The input columns, or an image's channels.
    pub columns: usize,
}

impl Synthetic {
    /// A table whose target is the sine of the sum of its inputs.
    pub fn table(self) -> Result<Dataset> {
        let x = self.inputs()?;
        let y = x.sum_axis(Axis(1)).mapv(f64::sin).insert_axis(Axis(1));
        Dataset::new(x, y)
    }

    /// Square images in ten classes.
    pub fn images(self, side: usize) -> Result<Images> {
        self.check(side.saturating_mul(side))?;
        let mut pixels = Array4::zeros((self.rows, self.columns, side, side));
        pixels.iter_mut().enumerate().for_each(|(index, pixel)| *pixel = (128.0 + 127.0 * scatter(index)) as u8);
        Images::new(pixels, self.labels())
    }

    /// Sequences of up to `columns` letters, in ten classes.
    pub fn sequences(self) -> Result<Dataset> {
        let letter = |index: usize| char::from(b'd' + (3.0 * (1.0 + scatter(index))) as u8);
        let text =
            |row: usize| String::from_iter((0..=row % self.columns).map(|place| letter(row * self.columns + place)));
        let beside = Self { columns: 1, ..self }.inputs()?;
        Dataset::with_labels(beside, self.labels())?.with_sequences((0..self.rows).map(text), None)
    }

    /// A graph with random edges, whose first `labelled` nodes are in ten classes.
    pub fn graph(self, edges: usize, labelled: usize) -> Result<Dataset> {
        if edges > MAX_CELLS {
            return Err(Error::Setting(format!("a synthetic graph has at most {MAX_CELLS} edges")));
        }
        let nodes = Dataset::with_labels(self.inputs()?, self.labels())?;
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut any_node = || generator.random_range(0..self.rows);
        let adjacency = Adjacency::new(self.rows, (0..edges).map(|_| (any_node(), any_node())))?;
        nodes.with_targets_of(|row| row < labelled).with_adjacency(adjacency)
    }

    fn inputs(self) -> Result<Array2<f64>> {
        self.check(1)?;
        Ok(Array2::from_shape_fn((self.rows, self.columns), |(row, col)| scatter(row * self.columns + col)))
    }

    fn labels(self) -> impl Iterator<Item = usize> {
        (0..self.rows).map(|row| row % CLASSES)
    }

    fn check(self, positions: usize) -> Result<()> {
        if self.rows.saturating_mul(self.columns).saturating_mul(positions) > MAX_CELLS {
            return Err(Error::Setting(format!("synthetic data have at most {MAX_CELLS} cells")));
        }
        Ok(())
    }
}

fn scatter(index: usize) -> f64 {
    (index as f64).powi(2).sin()
}
