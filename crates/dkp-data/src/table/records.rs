//! Splits text into rows of cells.

use csv::StringRecord;
use dkp_core::{Error, Result};
use std::io::{BufRead, BufReader, Read};

/// The longest row, in bytes.
const MAX_ROW_BYTES: usize = 1 << 24;

/// A row's cells, with the line on which it starts.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    pub cells: StringRecord,
    pub line: usize,
}

/// The rows of a text table. Blank rows are passed over, and so are comments before the first row.
pub(super) struct Records {
    source: BufReader<Box<dyn Read + Send>>,
    pub name: String,
    /// Found from the first row; `None` inside means any run of white space.
    delimiter: Option<Option<u8>>,
    splitter: Option<csv_core::Reader>,
    lines: usize,
    after_carriage_return: bool,
    row: Vec<u8>,
}

impl Records {
    pub fn new(source: Box<dyn Read + Send>, name: String) -> Self {
        let source = BufReader::with_capacity(1 << 16, source);
        Self { source, name, delimiter: None, splitter: None, lines: 0, after_carriage_return: false, row: Vec::new() }
    }

    pub fn delimiter(&self) -> Option<u8> {
        self.delimiter.flatten()
    }

    /// Reads the next row into `record`, and says whether there was one.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        loop {
            self.row.clear();
            if !self.append_line()? {
                return Ok(false);
            }
            record.line = self.lines;
            if self.lines == 1 && self.row.starts_with("\u{feff}".as_bytes()) {
                self.row.drain(..3);
            }
            let text = self.row.trim_ascii();
            if text.is_empty() || (self.delimiter.is_none() && (text.starts_with(b"# ") || text == b"#")) {
                continue;
            }
            record.cells.clear();
            match *self.delimiter.get_or_insert_with(|| likeliest_delimiter(&self.row)) {
                Some(delimiter) => self.split(delimiter, record)?,
                None => self
                    .text(&self.row)?
                    .split_whitespace()
                    .for_each(|cell| record.cells.push_field(cell.trim_matches('"'))),
            }
            if record.cells.iter().any(|cell| !cell.is_empty()) {
                return Ok(true);
            }
        }
    }

    /// Splits the row, and reads on while a quoted cell is open.
    fn split(&mut self, delimiter: u8, record: &mut Record) -> Result<()> {
        if !self.row.contains(&b'"') {
            self.text(&self.row)?.split(char::from(delimiter)).for_each(|cell| record.cells.push_field(cell.trim()));
            return Ok(());
        }
        let mut splitter =
            self.splitter.take().unwrap_or_else(|| csv_core::ReaderBuilder::new().delimiter(delimiter).build());
        let (mut cell, mut length, mut position) = (Vec::new(), 0, 0);
        self.row.push(b'\n');
        loop {
            cell.resize(cell.len().max(self.row.len()), 0);
            let (outcome, read, written) = splitter.read_field(&self.row[position..], &mut cell[length..]);
            (position, length) = (position + read, length + written);
            if let csv_core::ReadFieldResult::Field { record_end } = outcome {
                record.cells.push_field(self.text(&cell[..std::mem::take(&mut length)])?.trim());
                if record_end {
                    self.splitter = Some(splitter);
                    return Ok(());
                }
            } else if self.append_line()? {
                self.row.push(b'\n');
            } else {
                return Err(Error::Data(format!(
                    "{}, line {}: a quotation mark is never closed",
                    self.name, record.line
                )));
            }
        }
    }

    /// Adds the next line, without its end, which may be LF, CR or both. Says whether there was one.
    fn append_line(&mut self) -> Result<bool> {
        let mut found = false;
        loop {
            let buffer = self.source.fill_buf().map_err(|cause| Error::reading(self.name.as_ref(), cause))?;
            if std::mem::take(&mut self.after_carriage_return) && buffer.first() == Some(&b'\n') {
                self.source.consume(1);
                continue;
            }
            let (end, available) = (buffer.iter().position(|&byte| byte == b'\n' || byte == b'\r'), buffer.len());
            self.row.extend_from_slice(&buffer[..end.unwrap_or(available)]);
            self.after_carriage_return = end.is_some_and(|end| buffer[end] == b'\r');
            self.source.consume(end.map_or(available, |end| end + 1));
            found |= available > 0;
            if self.row.len() > MAX_ROW_BYTES {
                return Err(Error::Data(format!(
                    "{}, line {}: a row is longer than the limit of 16 MB",
                    self.name,
                    self.lines + 1
                )));
            }
            if end.is_some() || available == 0 {
                self.lines += usize::from(found);
                return Ok(found);
            }
        }
    }

    fn text<'a>(&self, bytes: &'a [u8]) -> Result<&'a str> {
        std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
            Error::Data(format!(
                "{}, line {}: this is not UTF-8 text; save the table as CSV in UTF-8",
                self.name, self.lines
            ))
        })
    }
}

/// Tabs and semicolons are rare inside a cell, so either wins over commas, which may be decimal marks.
fn likeliest_delimiter(row: &[u8]) -> Option<u8> {
    let unquoted: Vec<u8> = row.split(|&byte| byte == b'"').step_by(2).flatten().copied().collect();
    let found = [b'\t', b';', b',', b'|'].into_iter().find(|delimiter| unquoted.trim_ascii().contains(delimiter));
    // Numbers that are lined up with both tabs and spaces are a whitespace table.
    let is_aligned = || {
        let text = String::from_utf8_lossy(row);
        text.split_whitespace().all(|cell| cell.parse::<f64>().is_ok()) && text.contains(' ')
    };
    found.filter(|&delimiter| delimiter != b'\t' || !is_aligned())
}
