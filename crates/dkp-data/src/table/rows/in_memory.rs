//! Columns that a program holds.

use super::text::trimmed;
use super::{Fault, Frame, Record, Rows, Typed};

/// The cells of one column. NaN and empty text are missing.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum ColumnCells {
    /// Numbers.
    Numbers(Vec<f64>),
    /// Days since the start of 1970.
    Dates(Vec<f64>),
    /// Cells that are read as those of a text file are.
    Texts(Vec<String>),
}

impl ColumnCells {
    pub(in crate::table) fn len(&self) -> usize {
        match self {
            Self::Numbers(cells) | Self::Dates(cells) => cells.len(),
            Self::Texts(cells) => cells.len(),
        }
    }
}

pub(in crate::table) struct InMemory {
    pub names: Vec<String>,
    /// All of one length.
    pub columns: Vec<ColumnCells>,
    pub done: usize,
}

impl Rows for InMemory {
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        let row = self.done;
        if self.columns.first().is_none_or(|column| row == column.len()) {
            return Ok(false);
        }
        self.done += 1;
        record.begin(self.done);
        for column in &self.columns {
            match column {
                ColumnCells::Dates(days) if days[row].is_finite() => record.push_typed(Typed::Date(days[row])),
                ColumnCells::Numbers(numbers) | ColumnCells::Dates(numbers) => record.push_number(numbers[row]),
                ColumnCells::Texts(texts) => record.cells.push_field(trimmed(&texts[row])),
            }
        }
        Ok(true)
    }

    fn form(&self) -> String {
        "from memory".into()
    }

    fn frame(&self) -> Frame {
        Frame::Named(self.names.clone())
    }
}
