//! Columns that a program holds.

use super::text::trimmed;
use super::{Declared, Fault, Frame, Record, Rows, Typed};
use dkp_core::Message;

/// The cells of one column. NaN, `None` and empty text are missing, and nothing else is.
#[derive(Clone, Debug)]
pub enum ColumnCells {
    /// Numbers.
    Numbers(Vec<f64>),
    /// Numbers of single precision. As categories they are spelled as a person would, such as `0.1`.
    Singles(Vec<f32>),
    /// Whole numbers, signed or not. As categories or groups they keep all their digits.
    Integers(Vec<Option<i128>>),
    /// Days since the start of 1970.
    Dates(Vec<f64>),
    /// Text, which is read as that of a Parquet file is: `NA` is a word, and digits are a category.
    Texts(Vec<String>),
}

impl ColumnCells {
    /// The number of cells.
    pub fn count(&self) -> usize {
        match self {
            Self::Numbers(cells) | Self::Dates(cells) => cells.len(),
            Self::Singles(cells) => cells.len(),
            Self::Integers(cells) => cells.len(),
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
        if self.columns.first().is_none_or(|column| row == column.count()) {
            return Ok(false);
        }
        self.done += 1;
        record.begin(self.done);
        for column in &self.columns {
            match column {
                ColumnCells::Dates(days) if days[row].is_finite() => record.push_typed(Typed::Date(days[row])),
                ColumnCells::Numbers(numbers) | ColumnCells::Dates(numbers) => {
                    record.push_typed(Typed::Number(numbers[row]))
                }
                ColumnCells::Singles(numbers) => record.push_typed(Typed::Single(numbers[row])),
                ColumnCells::Integers(integers) => match integers[row] {
                    Some(integer) => record.push_integer(integer),
                    None => record.cells.push_field(""),
                },
                ColumnCells::Texts(texts) => record.cells.push_field(trimmed(&texts[row])),
            }
        }
        Ok(true)
    }

    fn unit(&self) -> &'static str {
        "row"
    }

    fn form(&self) -> Message {
        "from memory".into()
    }

    fn frame(&self) -> Frame {
        Frame::Named(self.names.clone())
    }

    fn declared(&self, column: usize) -> Declared {
        if matches!(self.columns[column], ColumnCells::Texts(_)) { Declared::Text } else { Declared::Nothing }
    }
}
