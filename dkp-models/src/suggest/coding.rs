//! How a setting becomes a model's inputs.

use super::runs::Matched;
use super::space::definition::{Setting, Space};
use super::space::domain::{Domain, Grid, Input, Numbers};
use dkp_core::engine::ValueRange;
use dkp_core::ndarray::{Array2, ArrayView1, s};
use dkp_core::{Error, Field, FieldKind, Result, Schema};
use dkp_infer::Fitted;
use std::ops::Range;

/// A choice is an input that is this where it stands, so that two choices are about as far apart as two random numbers are.
const CHOICE_HEIGHT: f64 = 0.5;

pub(super) trait Coding {
    /// The model's inputs, a row for each setting.
    fn inputs(&self, settings: &[Setting]) -> Array2<f64>;
}

/// That of the campaign's own model: each number's place on its scale, and an input for each choice. An input that is held still has
/// one too, since earlier runs may have had other values.
impl Coding for Space {
    fn inputs(&self, settings: &[Setting]) -> Array2<f64> {
        let width = |input: &Input| if input.numbers().is_some() { 1 } else { input.count() as usize };
        let mut x = Array2::zeros((settings.len(), self.inputs.iter().map(width).sum()));
        for (mut row, setting) in x.outer_iter_mut().zip(settings) {
            let mut start = 0;
            for (input, &value) in self.inputs.iter().zip(setting) {
                match (input.movable(), input.numbers()) {
                    (Some(numbers), _) => row[start] = numbers.place(value),
                    (None, Some(only)) => {
                        row[start] = (value - only.low) / (value.abs() + only.low.abs()).max(f64::MIN_POSITIVE)
                    }
                    (None, None) if value < input.count() => row[start + value as usize] = CHOICE_HEIGHT,
                    (None, None) => {}
                }
                start += width(input);
            }
        }
        x
    }
}

/// That of a model which was fitted to a table.
pub(super) struct ByColumn {
    columns: Vec<(Field, Range<usize>)>,
    inputs: Vec<Matched>,
}

impl ByColumn {
    /// `space` must have an input for each of the model's columns.
    pub fn new(space: &Space, schema: &Schema) -> Result<Self> {
        Ok(Self { columns: schema.columns(), inputs: Matched::all(space, schema)? })
    }

    /// The setting that gives this row of the model's inputs.
    pub fn setting(&self, row: ArrayView1<'_, f64>) -> Setting {
        let value = |input: &Matched| {
            let (field, places) = &self.columns[input.column];
            let own = row.slice(s![places.clone()]);
            input.value(if field.is_new_category(own) { field.levels() as f64 } else { field.decode(own) })
        };
        self.inputs.iter().map(value).collect()
    }
}

impl Coding for ByColumn {
    fn inputs(&self, settings: &[Setting]) -> Array2<f64> {
        let mut x = Array2::zeros((settings.len(), self.columns.last().map_or(0, |(_, places)| places.end)));
        for (mut row, setting) in x.outer_iter_mut().zip(settings) {
            for (input, &value) in self.inputs.iter().zip(setting) {
                let (field, places) = &self.columns[input.column];
                places.clone().zip(field.encode(input.cell(value))).for_each(|(place, own)| row[place] = own);
            }
        }
        x
    }
}

/// An input for each column of a model that `space` does not name, over its range in the training table, unfinished runs included.
/// Whole numbers stay whole.
pub(super) fn missing_inputs(space: &Space, fitted: &Fitted) -> Result<Vec<Input>> {
    let schema = fitted.schema();
    let input = |(column, (field, _)): (usize, (Field, _))| {
        let domain = match field.kind() {
            // An experiment that is still to be run is of a new group.
            _ if field.is_group() => Domain::Numbers(Numbers::only(field.levels() as f64)),
            FieldKind::Categories(words) => Domain::Choices(words.clone()),
            FieldKind::Boolean | FieldKind::Word { .. } => Domain::Choices(vec!["no".into(), "yes".into()]),
            _ => {
                let fault = || {
                    format!("the model does not know the range of `{}`; give candidates, or fit it again", field.name())
                };
                let cells = fitted.experiments().iter().filter_map(|experiment| *experiment.cells.get(column)?);
                let range =
                    cells.fold(schema.ranges().input(column), ValueRange::with).ok_or_else(|| Error::Model(fault()))?;
                let grid = if range.is_whole { Grid::Step(1.0) } else { Grid::Any };
                Domain::Numbers(Numbers { low: range.low, high: range.high, is_log: false, grid })
            }
        };
        Ok(Input { name: field.name().to_owned(), line: None, domain })
    };
    let is_missing =
        |(_, (field, _)): &(usize, (Field, _))| space.inputs.iter().all(|input| input.name != field.name());
    schema.columns().into_iter().enumerate().filter(is_missing).map(input).collect()
}
