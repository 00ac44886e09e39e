//! The columns of a table that hold numbers or dates.

use crate::order::sorted_finite;
use crate::tuning::axes::{FEWEST_RETURNS, FEWEST_STEPS, LEAST_GRID_SHARE};
use dkp_core::{BatchSource, FieldKind, Schema};
use dkp_infer::inputs_of;
use dkp_kernels::nodes::DayOf;

/// The rows that are read at a time.
const BLOCK_VALUES: usize = 1 << 18;

/// A column of numbers or dates.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    pub is_date: bool,
    /// Its place among the inputs, and that of the input which marks its missing cells.
    input: usize,
    missing_mark: Option<usize>,
}

/// How many of a table's columns hold numbers or dates.
pub fn count_numeric_columns(schema: &Schema) -> usize {
    numeric_columns(schema).len()
}

pub(super) fn numeric_columns(schema: &Schema) -> Vec<Column> {
    if schema.fields().is_empty() {
        let column =
            |(input, name): (usize, &String)| Column { name: name.clone(), is_date: false, input, missing_mark: None };
        return schema.inputs().iter().enumerate().map(column).collect();
    }
    let (mut columns, mut input) = (Vec::new(), 0);
    for field in schema.fields() {
        if matches!(field.kind(), FieldKind::Number | FieldKind::Date) {
            let (name, is_date) = (field.name().to_owned(), *field.kind() == FieldKind::Date);
            columns.push(Column { name, is_date, input, missing_mark: field.has_indicator().then_some(input + 1) });
        }
        input += field.width();
    }
    columns
}

/// The cells of each of `columns` in these rows, with NaN for a missing one.
pub(super) fn cells(data: &dyn BatchSource, columns: &[Column], rows: &[usize]) -> Vec<Vec<f64>> {
    let mut cells = Vec::from_iter(columns.iter().map(|_| Vec::with_capacity(rows.len())));
    for block in rows.chunks((BLOCK_VALUES / data.schema().inputs().len().max(1)).max(1)) {
        for row in inputs_of(data, block).rows() {
            for (column, cells) in columns.iter().zip(&mut cells) {
                let is_missing = column.missing_mark.is_some_and(|mark| row[mark] != 0.0);
                cells.push(if is_missing { f64::NAN } else { row[column.input] });
            }
        }
    }
    cells
}

/// The values that occur, from the least.
pub(super) fn distinct(cells: &[f64]) -> Vec<f64> {
    let mut values = sorted_finite(cells.iter().copied());
    values.dedup();
    values
}

impl Column {
    /// The calendars in which its dates fall on most kinds of day, and on each of those again.
    pub fn calendars(&self, cells: &[f64]) -> impl Iterator<Item = DayOf> + use<> {
        let days =
            if self.is_date { distinct(&Vec::from_iter(cells.iter().map(|cell| cell.floor()))) } else { Vec::new() };
        [DayOf::Week, DayOf::Month].into_iter().filter(move |day_of| {
            let mut returns = vec![0; day_of.kinds()];
            days.iter().filter_map(|&day| day_of.kind(day)).for_each(|kind| returns[kind] += 1);
            2 * returns.iter().filter(|&&count| count >= FEWEST_RETURNS).count() > day_of.kinds()
        })
    }

    /// Whether it is an axis such as time, along which new rows may lie beyond the old: a date, or a column with many
    /// values that the file is sorted by or that lie on an even grid.
    pub fn is_ordered(&self, cells: &[f64]) -> bool {
        let values = distinct(cells);
        if self.is_date || values.len() < FEWEST_STEPS {
            return self.is_date && values.len() > 2;
        }
        let present = || cells.iter().filter(|cell| cell.is_finite());
        let step = values[1] - values[0];
        let is_grid = values.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < 0.01 * step);
        let is_fine = values.len() as f64 >= LEAST_GRID_SHARE * cells.len() as f64;
        present().is_sorted() || present().rev().is_sorted() || (is_grid && is_fine)
    }
}
