//! Splits text into rows of cells.

use super::decode::{Found, decoded};
use super::fasta::{Fasta, is_fasta};
use super::{Delimiter, Fault, Format, Record, Rows, quotes, sniff};
use crate::bytes::{self, Bytes};
use dkp_core::wording::Phrase;
use dkp_core::{Message, message};
use encoding_rs::Encoding;
use std::io::{BufRead, BufReader};

const MAX_ROW_BYTES: usize = 1 << 24;
/// The bytes from which the delimiter is worked out.
const SAMPLE_BYTES: usize = 1 << 17;

pub(super) struct Text {
    source: BufReader<Bytes>,
    delimiter: Delimiter,
    splitter: csv_core::Reader,
    lines: usize,
    skip: usize,
    after_carriage_return: bool,
    row: Vec<u8>,
    encoding: Found,
}

/// A table, or FASTA. `start` is the first few bytes of `source`.
pub(super) fn open(source: Bytes, start: &[u8], format: &Format) -> Result<Box<dyn Rows>, Fault> {
    let named = |name: &String| {
        let unknown = || message!("`{name}` is not an encoding; use a name such as utf-8, windows-1252 or shift_jis");
        Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| Fault::File(unknown()))
    };
    let (source, encoding) = decoded(source, start, format.encoding.as_ref().map(named).transpose()?);
    let (sample, source) = bytes::peek(source, SAMPLE_BYTES)?;
    let (hint, skip) = (sniff::hint(&sample), format.skip.unwrap_or(0));
    let delimiter = format.delimiter.or(hint).unwrap_or_else(|| sniff::delimiter(&sample, skip));
    let text = Text { encoding, ..Text::new(source, delimiter, skip.max(usize::from(hint.is_some()))) };
    Ok(if format.delimiter.is_none() && is_fasta(&sample) { Box::new(Fasta::new(text)?) } else { Box::new(text) })
}

impl Text {
    pub fn new(source: Bytes, delimiter: Delimiter, skip: usize) -> Self {
        let splitter = csv_core::ReaderBuilder::new().delimiter(delimiter.byte()).build();
        let source = BufReader::with_capacity(1 << 16, source);
        Self {
            source,
            delimiter,
            splitter,
            lines: 0,
            skip,
            after_carriage_return: false,
            row: Vec::new(),
            encoding: Found::default(),
        }
    }

    /// The next line as it is, with its number.
    pub fn next_line(&mut self) -> Result<Option<(&str, usize)>, Fault> {
        self.row.clear();
        if self.append_line()? { Ok(Some((self.decode(&self.row)?, self.lines))) } else { Ok(None) }
    }

    /// Splits the row, and reads on while a quoted cell is open.
    fn split(&mut self, record: &mut Record) -> Result<(), Fault> {
        // A quotation mark in a comment opens nothing.
        if !self.row.contains(&b'"') || self.row.starts_with(b"# ") {
            let text = self.decode(&self.row)?;
            match self.delimiter {
                Delimiter::Space => text.split_ascii_whitespace().for_each(|cell| record.cells.push_field(cell)),
                other => text.split(char::from(other.byte())).for_each(|cell| record.push_untrimmed(cell, false)),
            }
            return Ok(());
        }
        if let Some(doubled) = quotes::with_doubled_marks(&self.row, self.delimiter) {
            self.row = doubled;
        }
        if self.delimiter == Delimiter::Space {
            let cells = quotes::split_at_spaces(self.decode(&self.row)?);
            cells.iter().for_each(|cell| record.cells.push_field(trimmed(cell)));
            return Ok(());
        }
        let (mut cell, mut length, mut position, mut is_new) = (Vec::new(), 0, 0, true);
        let mut spaces = 0;
        self.row.push(b'\n');
        loop {
            if is_new {
                // People type a space after the delimiter, and still mean the quotation mark after it.
                spaces = self.row[position..].iter().take_while(|&&byte| byte == b' ').count();
                position += spaces;
            }
            cell.resize(cell.len().max(self.row.len()), 0);
            let (outcome, read, written) = self.splitter.read_field(&self.row[position..], &mut cell[length..]);
            (position, length, is_new) = (position + read, length + written, false);
            if let csv_core::ReadFieldResult::Field { record_end } = outcome {
                record.push_untrimmed(self.decode(&cell[..std::mem::take(&mut length)])?, spaces > 0);
                is_new = true;
                if record_end {
                    return Ok(());
                }
            } else if self.append_line()? {
                self.row.push(b'\n');
            } else {
                return Err(Fault::Line(record.line, "a quotation mark is never closed".into()));
            }
        }
    }

    /// Whether the row's spaces only set off its delimiters, as in `1 , - , 3` or in a table that is drawn with bars.
    fn is_spaced_out(&self) -> bool {
        let is_set_off = |three: &[u8]| three[1] != self.delimiter.byte() || (three[0] == b' ' && three[2] == b' ');
        self.delimiter == Delimiter::Bar
            || (!self.row.starts_with(b" ") && !self.row.ends_with(b" ") && self.row.windows(3).all(is_set_off))
    }

    /// Adds the next line, without its end, which may be LF, CR or both. Says whether there was one.
    fn append_line(&mut self) -> Result<bool, Fault> {
        let mut found = false;
        loop {
            let buffer = self.source.fill_buf()?;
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
                return Err(Fault::Line(self.lines + 1, "a row is longer than the limit of 16 MB".into()));
            }
            if end.is_some() || available == 0 {
                self.lines += usize::from(found);
                return Ok(found);
            }
        }
    }

    fn decode<'a>(&self, bytes: &'a [u8]) -> Result<&'a str, Fault> {
        if bytes.contains(&0) {
            return Err(Fault::Line(self.lines, "this is not text; save the table as CSV or xlsx".into()));
        }
        std::str::from_utf8(bytes)
            .map_err(|_| Fault::Line(self.lines, message!("this is not valid UTF-8; {}", Phrase::SayEncoding)))
    }
}

/// Without white space, nor the invisible marks that copying and joining files leave.
pub(super) fn trimmed(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}'))
}

impl Rows for Text {
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        let (mut empty_rows, mut blank_lines) = (0, 0);
        loop {
            self.row.clear();
            if !self.append_line()? {
                return Ok(false);
            }
            record.begin(self.lines);
            if self.lines > self.skip {
                self.split(record)?;
            }
            if !record.padded.is_empty() && self.is_spaced_out() {
                record.padded.clear();
            }
            if record.filled() > 0 {
                (record.empty_rows_above, record.blank_lines_above) = (empty_rows, blank_lines);
                return Ok(true);
            }
            *if record.cells.len() > 1 { &mut empty_rows } else { &mut blank_lines } += 1;
        }
    }

    fn form(&self) -> Message {
        message!("split at {}", self.delimiter.in_words())
    }

    fn delimiter(&self) -> Option<Delimiter> {
        Some(self.delimiter)
    }

    fn encoding(&self) -> Option<&'static str> {
        Some(self.encoding.get().unwrap_or(&encoding_rs::UTF_8).name())
    }
}
