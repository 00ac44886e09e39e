//! The kept rows that share a row's codes. A summary's points can stand for only the commonest categories, and the map shows no others.

use crate::session::centred::Centred;
use crate::session::distances::Distances;
use dkp_core::{Field, Result};
use ndarray::{ArrayView1, s};
use std::collections::HashMap;

/// The most rows of one category that are considered.
const MOST_LISTED: usize = 256;
/// The rows at which each column's effect on the kernel is measured.
const MEASURED_ROWS: usize = 32;

#[derive(Debug)]
pub(super) struct Namesakes {
    columns: Vec<Column>,
    /// A row for each kept row, with its category in each column, as a place among that one's `levels`.
    levels_of_rows: Vec<u32>,
}

#[derive(Debug)]
struct Column {
    input: usize,
    /// The place of each code among the `levels`.
    places: HashMap<i64, u32>,
    levels: Vec<Level>,
}

#[derive(Debug, Default)]
struct Level {
    /// The first of its rows.
    rows: Vec<usize>,
    /// What sharing it counts for: how far the column moves the kernel, over the root of the number of its rows.
    worth: f64,
}

impl Namesakes {
    pub fn new(model: Centred<'_>) -> Result<Self> {
        let (inputs, kept) = (model.description.schema.code_inputs(), model.description.kept.as_ref());
        let Some(x) = kept.map(|kept| kept.inputs()).filter(|_| !inputs.is_empty()) else {
            return Ok(Self { columns: Vec::new(), levels_of_rows: Vec::new() });
        };
        let measured = x.slice(s![..x.nrows().min(MEASURED_ROWS), ..]);
        let mut distances = Distances::to(model, &Vec::from_iter(0..measured.nrows()))?;
        let (mut columns, mut levels_of_rows) = (Vec::new(), vec![0; x.nrows() * inputs.len()]);
        for (column, &input) in inputs.iter().enumerate() {
            let (mut without, mut effect) = (measured.to_owned(), 0.0);
            without.column_mut(input).fill(Field::NO_CODE);
            distances.for_each(without.view(), |row, to| effect += to[row] as f64)?;

            let (mut places, mut levels, mut counts) = (HashMap::new(), Vec::<Level>::new(), Vec::new());
            for (row, &code) in x.column(input).iter().enumerate() {
                let place = *places.entry(code as i64).or_insert_with(|| {
                    levels.push(Level::default());
                    counts.push(0);
                    levels.len() as u32 - 1
                });
                levels_of_rows[row * inputs.len() + column] = place;
                counts[place as usize] += 1;
                levels[place as usize].rows.extend((counts[place as usize] <= MOST_LISTED).then_some(row));
            }
            levels.iter_mut().zip(counts).for_each(|(level, count)| level.worth = effect / (count as f64).sqrt());
            columns.push(Column { input, places, levels });
        }
        Ok(Self { columns, levels_of_rows })
    }

    /// At most `count` rows, from the one whose shared categories are worth most. They depend on nothing in `x` but its codes.
    pub fn of(&self, x: ArrayView1<'_, f64>, count: usize, except: Option<usize>) -> Vec<usize> {
        let own =
            |(place, column): (usize, &Column)| Some((place, *column.places.get(&(x[column.input].round() as i64))?));
        let own = Vec::from_iter(self.columns.iter().enumerate().filter_map(own));
        let level = |&(column, level): &(usize, u32)| &self.columns[column].levels[level as usize];
        let mut rows =
            Vec::from_iter(own.iter().flat_map(|own| &level(own).rows).copied().filter(|&row| Some(row) != except));
        rows.sort_unstable();
        rows.dedup();

        let worth = |row: usize| -> f64 {
            let levels = &self.levels_of_rows[row * self.columns.len()..];
            own.iter().filter(|&&(column, level)| levels[column] == level).map(|own| level(own).worth).sum()
        };
        let mut ranked = Vec::from_iter(rows.into_iter().map(|row| (worth(row), row)));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().take(count).map(|(_, row)| row).collect()
    }
}
