//! Reads the numbers of a table that has no target.

use super::collect::{Collector, Role};
use super::rows::Record;
use super::{Table, listed};
use crate::KeptCell;
use dkp_core::{FieldKind, Message, Result, message};
use ndarray::Array2;

/// The columns of a table that hold numbers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NumericColumns {
    /// Their names.
    pub names: Vec<String>,
    /// Their cells, with NaN for each that is missing.
    pub values: Array2<f64>,
    /// The name and the cells of each column that was kept as it is.
    pub kept: Vec<(String, Vec<KeptCell>)>,
    /// What a person should know of how they were read.
    pub warnings: Vec<Message>,
}

impl Table {
    /// Reads all rows of each column of numbers, but for those that are `ignored` or `kept`, and identifiers.
    pub fn numbers(mut self, ignored: &[&str], kept: &[&str]) -> Result<NumericColumns> {
        let (ignored, kept) = (self.find_all(ignored)?, self.find_all(kept)?);
        let wanted = (0..self.names.len()).filter(|column| !ignored.contains(column) && !kept.contains(column));
        let mut columns = Vec::from_iter(wanted.map(|column| Collector::new(&self, column, Role::Candidate)));
        let (mut record, mut rows, mut cells) = (Record::default(), 0, vec![Vec::new(); kept.len()]);
        while self.read(&mut record)? {
            rows += 1;
            self.check_size(rows, columns.len() + kept.len())?;
            columns.iter_mut().try_for_each(|column| column.read(&self, &record))?;
            cells.iter_mut().zip(&kept).for_each(|(cells, &column)| cells.push(record.kept(column)));
        }
        let is_other = |own: &mut Collector| {
            own.is_identifier(&self) || own.missing() == rows || *own.field(String::new()).kind() != FieldKind::Number
        };
        let others = Vec::from_iter(columns.extract_if(.., is_other).map(|own| &self.names[own.column]));
        if columns.is_empty() {
            return Err(self.error(message!("no column holds numbers (read as {})", self.form())));
        }
        let mut warnings = [self.notes.clone(), Collector::notes(&columns, &self)].concat();
        warnings.extend(
            (!others.is_empty()).then(|| message!("left out, as they hold no measurements: {}", listed(&others, 8))),
        );
        Ok(NumericColumns {
            names: columns.iter().map(|own| self.names[own.column].clone()).collect(),
            values: Array2::from_shape_fn((rows, columns.len()), |(row, column)| columns[column].values[row]),
            kept: kept.iter().map(|&column| self.names[column].clone()).zip(cells).collect(),
            warnings,
        })
    }
}
