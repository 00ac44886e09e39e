//! From the bytes of any kind of table file to rows of text cells.

mod npy;
mod sniff;
mod text;
mod workbook;

pub(super) use sniff::usual_width;

use super::{Delimiter, Format};
use crate::bytes::{self, Bytes};
use csv::StringRecord;
use std::io;

pub(super) const MAX_COLUMNS: usize = 100_000;
const MAX_CELL_BYTES: usize = 1 << 20;

/// A row's cells, with the line on which it starts.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    pub cells: StringRecord,
    pub line: usize,
}

impl Record {
    /// The number of cells up to the last that is not empty.
    pub fn filled(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count()
    }
}

/// Why a file cannot be read. The table adds the file's name.
pub(super) enum Fault {
    Io(io::Error),
    File(String),
    Line(usize, String),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

pub(super) trait Rows: Send {
    /// Reads the next row that is not blank into `record`, and says whether there was one.
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault>;

    /// What kind of file this is, in a few words.
    fn form(&self) -> String;

    fn delimiter(&self) -> Option<Delimiter> {
        None
    }
}

pub(super) fn open(source: Bytes, format: &Format) -> Result<Box<dyn Rows>, Fault> {
    let (start, source) = bytes::peek(source, 64)?;
    Ok(match start[..] {
        [b'P', b'K', 3, 4, ..] => Box::new(workbook::Sheet::open(source, format.sheet.as_deref())?),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return Err(Fault::File("this is an old or a locked Excel file; save it as xlsx or CSV".into()));
        }
        _ if start.starts_with(npy::MAGIC) => Box::new(npy::Array::open(source)?),
        _ => Box::new(text::Text::open(source, &start, format)?),
    })
}

pub(super) fn check_limits(record: &Record) -> Result<(), Fault> {
    if record.cells.len() > MAX_COLUMNS {
        return Err(Fault::Line(record.line, format!("a table has at most {MAX_COLUMNS} columns")));
    }
    if record.cells.as_slice().len() > MAX_CELL_BYTES && record.cells.iter().any(|cell| cell.len() > MAX_CELL_BYTES) {
        return Err(Fault::Line(record.line, "a cell is longer than the limit of 1 MB".into()));
    }
    Ok(())
}
