//! Reads the columns that weigh, offset or censor the rows.

use super::Table;
use super::cells::{self, Quantity, shortened};
use super::rows::Record;
use super::values::Values;
use crate::row_terms::RowTerms;
use dkp_core::{Result, RowColumns};
use ndarray::{Array1, Array2};

/// Gathers the terms of one row after another.
#[derive(Debug, Default)]
pub(super) struct TermReader {
    weight: Option<Values>,
    offset: Option<Values>,
    exposure: Option<Values>,
    left_censored: Option<usize>,
    right_censored: Option<usize>,
    censored_up_to: Option<Values>,
    /// Each row's weight, offset, lower bound and upper bound.
    rows: Vec<[f64; 4]>,
}

/// Each name that can be given, to read or to change.
pub(super) fn slots(names: &mut RowColumns) -> [&mut Option<String>; 6] {
    let RowColumns { weights, offset, exposure, left_censored, right_censored, censored_up_to, .. } = names;
    [weights, offset, exposure, left_censored, right_censored, censored_up_to]
}

impl TermReader {
    pub fn new(table: &Table, names: &RowColumns) -> Result<Self> {
        let find = |name: &Option<String>| name.as_deref().map(|name| table.find(name)).transpose();
        let numbers = |name| find(name).map(|found| found.map(|column| Values::new(table, column, Quantity::Number)));
        Ok(Self {
            weight: numbers(&names.weights)?,
            offset: numbers(&names.offset)?,
            exposure: numbers(&names.exposure)?,
            left_censored: find(&names.left_censored)?,
            right_censored: find(&names.right_censored)?,
            censored_up_to: numbers(&names.censored_up_to)?,
            rows: Vec::new(),
        })
    }

    pub fn censors(&self) -> bool {
        self.left_censored.is_some() || self.right_censored.is_some() || self.censored_up_to.is_some()
    }

    /// Reads a row. `target` is its first target that is not missing, or NaN. Where `is_used` is false, the row will be
    /// neither fitted nor predicted, so its cells may be missing.
    pub fn read(&mut self, table: &Table, record: &Record, target: f64, is_used: bool) -> Result<()> {
        if self.weight.is_none() && self.offset.is_none() && self.exposure.is_none() && !self.censors() {
            return Ok(());
        }
        let number = |values: &mut Option<Values>, usual: f64, suits: fn(f64) -> bool, need: &str| {
            let Some(values) = values.as_mut().filter(|_| is_used) else { return Ok(usual) };
            let value = values.require(table, record)?;
            if suits(value) {
                Ok(value)
            } else {
                Err(table.cell_error(record, values.column, format!("{value} {need}")))
            }
        };
        let weight = number(&mut self.weight, 1.0, |weight| weight >= 0.0, "is negative, which a weight cannot be")?;
        let offset = number(&mut self.offset, 0.0, |_| true, "")?;
        let need = "is not above zero, as an exposure must be; correct it or remove the row";
        let exposure = number(&mut self.exposure, 1.0, |exposure| exposure > 0.0, need)?;
        let [lower, upper] = self.bounds(table, record, target)?;
        self.rows.push([weight, offset + exposure.ln(), lower, upper]);
        Ok(())
    }

    fn bounds(&mut self, table: &Table, record: &Record, target: f64) -> Result<[f64; 2]> {
        let mut claims = Vec::new();
        for (column, bounds) in
            [(self.left_censored, [f64::NEG_INFINITY, target]), (self.right_censored, [target, f64::INFINITY])]
        {
            if let Some(column) = column
                && is_yes(table, record, column)?
            {
                claims.push((column, bounds));
            }
        }
        if let Some(values) = &mut self.censored_up_to {
            let upper = values.read(table, record)?;
            if !upper.is_nan() && upper != target {
                claims.push((values.column, [target, upper]));
            }
        }
        let refuse = |column: usize, fault: &str| Err(table.cell_error(record, column, fault));
        match claims[..] {
            [] => Ok([target, target]),
            [(column, _), ..] if target.is_nan() => {
                refuse(column, "the row is censored; put its bound in the target's cell")
            }
            [(column, [lower, upper])] if upper < lower => {
                refuse(column, "the upper bound is below the target; swap the two")
            }
            [(_, bounds)] => Ok(bounds),
            [_, (column, _), ..] => refuse(column, "the row is censored in two ways; keep one"),
        }
    }

    /// The terms of the rows that were read since the last call.
    pub fn take(&mut self) -> RowTerms {
        let rows = std::mem::take(&mut self.rows);
        let column = |index: usize| Array1::from_iter(rows.iter().map(|row| row[index]));
        RowTerms {
            weights: self.weight.is_some().then(|| column(0)),
            offsets: (self.offset.is_some() || self.exposure.is_some()).then(|| column(1)),
            bounds: self.censors().then(|| Array2::from_shape_fn((rows.len(), 2), |(row, side)| rows[row][2 + side])),
        }
    }
}

/// An empty cell is a no.
fn is_yes(table: &Table, record: &Record, column: usize) -> Result<bool> {
    let cell = &record.cells[column];
    let answer = match cells::word(cell).as_deref() {
        None | Some("0") => Some(false),
        Some("1") => Some(true),
        Some(word) => cells::boolean(word),
    };
    answer.ok_or_else(|| {
        table.cell_error(record, column, format!("`{}` is neither yes nor no; write 1 or 0", shortened(cell)))
    })
}
