//! From the bytes of any kind of table file to rows of cells.

// Some kinds of cell come only from the optional readers.
#![cfg_attr(not(all(feature = "parquet", feature = "workbooks")), allow(dead_code))]

mod archive;
#[cfg_attr(not(feature = "parquet"), path = "no_columnar.rs")]
mod columnar;
mod decode;
pub(super) mod fasta;
pub(super) mod in_memory;
mod npy;
mod parquet_parts;
mod quotes;
mod record;
mod sniff;
mod text;
#[cfg_attr(not(feature = "workbooks"), path = "no_workbook.rs")]
mod workbook;

pub(super) use columnar::open_folder;
pub(crate) use parquet_parts::holds_table;
pub(super) use record::{Record, Typed};
pub(super) use sniff::usual_width;

use super::{Delimiter, Format};
use crate::bytes::Source;
use dkp_core::{Message, message};
use std::io;

pub(super) const MAX_COLUMNS: usize = 100_000;
const MAX_CELL_BYTES: usize = 1 << 20;

/// Why a file cannot be read. The table adds the file's name.
pub(super) enum Fault {
    Io(io::Error),
    File(Message),
    Line(usize, Message),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

/// What a file says of which of its rows are data.
pub(super) enum Frame {
    /// Nothing, so there may be titles, a header, comments and totals.
    Unknown,
    /// All of them are, and these are their columns' names.
    Named(Vec<String>),
    /// All of them are, and their columns have no names.
    Unnamed,
}

/// What a typed file says of a column, beyond what its [`Typed`] cells say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Declared {
    Nothing,
    /// Only an empty cell is missing, and numbers were not stored as numbers.
    Text,
    Categories,
}

pub(super) trait Rows: Send {
    /// Reads the next row into `record`, and says whether there was one. Where the frame is unknown, it passes over
    /// rows that are blank.
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault>;

    /// What kind of file this is, in a few words.
    fn form(&self) -> Message;

    /// What a record's number counts, in an error.
    fn unit(&self) -> &'static str {
        "line"
    }

    fn frame(&self) -> Frame {
        Frame::Unknown
    }

    fn declared(&self, _column: usize) -> Declared {
        Declared::Nothing
    }

    /// Whether the file says that the column only labels its rows.
    fn is_index(&self, _column: usize) -> bool {
        false
    }

    fn delimiter(&self) -> Option<Delimiter> {
        None
    }

    fn is_fasta(&self) -> bool {
        false
    }

    /// The encoding of text, as far as the rows so far show it.
    fn encoding(&self) -> Option<&'static str> {
        None
    }

    /// What a person should know of what the reader has left out.
    fn notes(&self) -> Vec<Message> {
        Vec::new()
    }
}

pub(super) fn open(source: Source, format: &Format) -> Result<Box<dyn Rows>, Fault> {
    match source.peek(archive::MAGIC.len())? {
        (start, source) if start == archive::MAGIC => archive::open(source.into_file()?, format),
        (_, source) => open_unpacked(source, format),
    }
}

/// Any file but a zip archive.
fn open_unpacked(source: Source, format: &Format) -> Result<Box<dyn Rows>, Fault> {
    let (start, source) = source.peek(64)?;
    match start[..] {
        [0xd0, 0xcf, 0x11, 0xe0, ..] => workbook::open(source.into_file()?, format),
        _ if parquet_parts::is_parquet(&start) => columnar::open_parquet(source),
        _ if start.starts_with(b"ARROW1\0\0") => columnar::open_arrow_file(source),
        [0xff, 0xff, 0xff, 0xff, ..] => columnar::open_arrow_stream(source),
        _ if start.starts_with(npy::MAGIC) => Ok(Box::new(npy::Arrays::one(source.bytes)?)),
        _ => text::open(source.bytes, &start, format),
    }
}

pub(super) fn check_limits(record: &Record) -> Result<(), Fault> {
    if record.cells.len() > MAX_COLUMNS {
        return Err(Fault::Line(record.line, message!("a table has at most {MAX_COLUMNS} columns")));
    }
    if record.cells.as_slice().len() > MAX_CELL_BYTES && record.cells.iter().any(|cell| cell.len() > MAX_CELL_BYTES) {
        return Err(Fault::Line(record.line, "a cell is longer than the limit of 1 MB".into()));
    }
    Ok(())
}

/// Calls another crate's reader, some of which panic on a damaged file.
fn guarded<T>(damaged: fn() -> Fault, read: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged()))
}
