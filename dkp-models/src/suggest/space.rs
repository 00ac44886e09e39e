//! The settings that the training rows' ranges allow.

use dkp_core::engine::ValueRange;
use dkp_core::ndarray::Array2;
use dkp_core::{Error, Field, FieldKind, Result, Schema};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// A number is given to this many decimal digits of its range, which is finer than anyone can set it.
const DIGITS: i32 = 4;

enum Choice {
    Among(usize),
    Within(ValueRange),
}

/// Draws settings, each of which has one value for each column, as [`Field::encode`] takes it.
pub(super) struct Space {
    columns: Vec<(Field, Choice)>,
    generator: Xoshiro256PlusPlus,
}

impl Space {
    pub fn new(schema: &Schema, seed: u64) -> Result<Self> {
        let column = |(index, (field, _)): (usize, (Field, _))| {
            let choice = match field.kind() {
                // An experiment that is still to be run is of a new group.
                _ if field.is_group() => {
                    let new = field.levels() as f64;
                    Choice::Within(ValueRange { low: new, high: new, is_whole: true })
                }
                FieldKind::Categories(words) => Choice::Among(words.len()),
                FieldKind::Boolean | FieldKind::Word { .. } => Choice::Among(2),
                _ => Choice::Within(schema.ranges().input(index).ok_or_else(|| {
                    Error::Model(format!(
                        "the model does not know the range of `{}`; give candidates, or fit it again",
                        field.name()
                    ))
                })?),
            };
            Ok((field, choice))
        };
        let columns = schema.columns().into_iter().enumerate().map(column).collect::<Result<_>>()?;
        Ok(Self { columns, generator: Xoshiro256PlusPlus::seed_from_u64(seed) })
    }

    /// A setting from anywhere.
    pub fn anywhere(&mut self) -> Vec<f64> {
        let value = |(_, choice): &(Field, Choice)| match *choice {
            Choice::Among(count) => self.generator.random_range(0..count) as f64,
            Choice::Within(range) => {
                let spare = f64::from(range.is_whole);
                let length = range.high - range.low + spare;
                settable(range.low - 0.5 * spare + self.generator.random::<f64>() * length, range)
            }
        };
        self.columns.iter().map(value).collect()
    }

    /// A setting within about `reach` of each range from `setting`. With that chance, a category changes.
    pub fn near(&mut self, setting: &[f64], reach: f64) -> Vec<f64> {
        let value = |((_, choice), &value): (&(Field, Choice), &f64)| match *choice {
            Choice::Among(count) if self.generator.random_bool(reach) => self.generator.random_range(0..count) as f64,
            Choice::Among(_) => value,
            Choice::Within(range) => {
                let step = (reach * (range.high - range.low)).max(0.75 * f64::from(range.is_whole));
                settable(value + step * self.generator.random_range(-1.0..1.0), range)
            }
        };
        self.columns.iter().zip(setting).map(value).collect()
    }

    /// The model's inputs, a row for each setting.
    pub fn inputs(&self, settings: &[Vec<f64>]) -> Array2<f64> {
        let mut inputs = Array2::zeros((settings.len(), self.columns.iter().map(|(field, _)| field.width()).sum()));
        for (row, setting) in inputs.rows_mut().into_iter().zip(settings) {
            let encoded = self.columns.iter().zip(setting).flat_map(|((field, _), &value)| field.encode(value));
            row.into_iter().zip(encoded).for_each(|(input, value)| *input = value);
        }
        inputs
    }
}

/// The nearest value within the range that is whole, or else has few digits.
fn settable(value: f64, range: ValueRange) -> f64 {
    let decimals = if range.is_whole { 0.0 } else { f64::from(DIGITS) - (range.high - range.low).log10().floor() };
    let scale = 10_f64.powf(decimals.max(0.0));
    let rounded = (value * scale).round() / scale + 0.0;
    if rounded.is_finite() { rounded } else { value }.clamp(range.low, range.high)
}
