//! Turns a table's cells into arrays, some rows at a time.

use super::records::Record;
use super::{Table, is_missing, shortened};
use dkp_core::{Result, limits};
use ndarray::Array2;
use std::collections::HashMap;

#[derive(Debug)]
pub(super) enum Targets {
    Numbers(Vec<usize>),
    Labels {
        column: usize,
        indices: HashMap<String, usize>,
        /// Whether a new label is a new class, and not an error.
        open: bool,
    },
}

impl Targets {
    pub fn labels(column: usize, known: &[String], open: bool) -> Self {
        Self::Labels { column, indices: known.iter().cloned().zip(0..).collect(), open }
    }
}

/// Some rows of a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// The inputs, in the model's order.
    pub inputs: Array2<f64>,
    /// The side data, if the table has them.
    pub side: Option<Array2<f64>>,
    pub(super) targets: Array2<f64>,
}

/// A table that is read in blocks, so that memory doesn't grow with its length.
#[derive(Debug)]
pub struct Blocks {
    table: Table,
    inputs: Vec<usize>,
    side: Vec<usize>,
    targets: Targets,
}

impl Blocks {
    pub(super) fn new(table: Table, inputs: Vec<usize>, side: Vec<usize>, targets: Targets) -> Self {
        Self { table, inputs, side, targets }
    }

    /// The next `limit` rows, or as many as are left; `None` at the end.
    pub fn read(&mut self, limit: usize) -> Result<Option<Block>> {
        let (mut inputs, mut side, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        let (mut rows, mut record) = (0, Record::default());
        while rows < limit && self.table.read(&mut record)? {
            let numbers = |columns: &[usize], into: &mut Vec<f64>| {
                columns.iter().try_for_each(|&column| self.table.number(&record, column).map(|value| into.push(value)))
            };
            numbers(&self.inputs, &mut inputs)?;
            numbers(&self.side, &mut side)?;
            match &mut self.targets {
                Targets::Numbers(columns) => numbers(columns, &mut targets)?,
                Targets::Labels { column, indices, open } => {
                    targets.push(class(&self.table, &record, *column, indices, *open)? as f64)
                }
            }
            rows += 1;
        }
        let array = |mut values: Vec<f64>| {
            values.shrink_to_fit();
            Array2::from_shape_vec((rows, values.len() / rows), values).expect("every row adds as many values")
        };
        Ok((rows > 0).then(|| Block {
            inputs: array(inputs),
            side: (!side.is_empty()).then(|| array(side)),
            targets: array(targets),
        }))
    }

    /// All the rows that are left, of which there must be some.
    pub fn all(&mut self) -> Result<Block> {
        self.read(usize::MAX)?.ok_or_else(|| self.table.error("it has a header but no rows".into()))
    }

    /// The labels met so far, by their index.
    pub(super) fn labels(&self) -> Option<Vec<String>> {
        let Targets::Labels { indices, .. } = &self.targets else { return None };
        let mut labels: Vec<_> = indices.iter().collect();
        labels.sort_by_key(|&(_, index)| index);
        Some(labels.into_iter().map(|(label, _)| label.clone()).collect())
    }
}

fn class(
    table: &Table,
    record: &Record,
    column: usize,
    indices: &mut HashMap<String, usize>,
    open: bool,
) -> Result<usize> {
    let cell = &record.cells[column];
    // 1 and 1.0 are one class.
    let label = cell
        .parse::<f64>()
        .ok()
        .filter(|value| value.abs() < 1e15)
        .map_or_else(|| cell.to_owned(), |value| (value + 0.0).to_string());
    let (count, fault) = (indices.len(), |fault| Err(table.cell_error(record, column, fault)));
    match indices.get(cell).or(indices.get(&label)) {
        Some(&index) => Ok(index),
        // "None" and "-" are plausible names for a class; the other marks are not.
        None if is_missing(cell) && !cell.eq_ignore_ascii_case("none") && cell != "-" => {
            Err(table.missing(record, column))
        }
        None if !open => fault(format!("the model was not trained on the class `{}`", shortened(cell))),
        None if count == limits::WIDTH => {
            fault(format!("there are more than {count} classes; is this the right column?"))
        }
        None => Ok(*indices.entry(label).or_insert(count)),
    }
}
