//! A sheet of an xlsx workbook.

use super::text::trimmed;
use super::{Fault, MAX_COLUMNS, Record, Rows};
use crate::bytes::{Bytes, read_up_to};
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use dkp_core::wording::Phrase;
use std::io::{self, Cursor, Read};

/// The most bytes in a workbook, packed or not; and the most cells in a sheet, with the gaps in its rows.
const MAX_BYTES: usize = 1 << 30;
const MAX_CELLS: usize = 1 << 26;

pub(super) struct Sheet {
    name: String,
    sheets: usize,
    records: std::vec::IntoIter<Record>,
    width: usize,
    /// The empty columns to the left of the table.
    margin: usize,
}

type Book = Xlsx<Cursor<Vec<u8>>>;

impl Sheet {
    pub fn open(mut source: Bytes, wanted: Option<&str>) -> Result<Self, Fault> {
        let bytes = read_up_to(&mut source, MAX_BYTES + 1)?;
        verify(&bytes)?;
        let mut book = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
        let is_chosen = |sheet: &&calamine::Sheet| {
            sheet.typ == SheetType::WorkSheet
                && wanted.map_or(sheet.visible == SheetVisible::Visible, |name| sheet.name == name)
        };
        let names: Vec<String> =
            book.sheets_metadata().iter().filter(is_chosen).map(|sheet| sheet.name.clone()).collect();
        let all = book.sheet_names();
        if let Some(wanted) = wanted.filter(|_| names.is_empty()) {
            return Err(Fault::File(format!("there is no sheet `{wanted}`; its sheets are `{}`", all.join("`, `"))));
        }
        let mut chosen = None;
        for name in names {
            let records = records(&mut book, &name)?;
            let empty_cells = |record: &Record| record.cells.iter().take_while(|cell| cell.is_empty()).count();
            let Some(margin) = records.iter().map(empty_cells).min() else { continue };
            let width = records.iter().map(|record| record.cells.len()).max().unwrap_or(0);
            // A cover sheet has a single row or a single column.
            let is_table = records.len() > 1 && width > margin + 1;
            let sheet = Self { name, sheets: all.len(), records: records.into_iter(), width, margin };
            if is_table {
                return Ok(sheet);
            }
            chosen.get_or_insert(sheet);
        }
        chosen.ok_or_else(|| Fault::File("the sheet is empty".into()))
    }
}

impl Rows for Sheet {
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        let Some(next) = self.records.next() else { return Ok(false) };
        let cells = (self.margin..self.width).map(|column| next.cells.get(column).unwrap_or_default());
        *record = Record { cells: cells.collect(), line: next.line };
        Ok(true)
    }

    fn form(&self) -> String {
        let others =
            if self.sheets > 1 { format!(" of {} ({})", self.sheets, Phrase::ChooseSheet) } else { String::new() };
        format!("from the sheet `{}`{others}", self.name)
    }
}

/// Unpacks every part once, since a reader that stops early never reaches the checksum, and nothing else bounds its size.
fn verify(bytes: &[u8]) -> Result<(), Fault> {
    let too_large = || Fault::File("a workbook is at most 1 GB, unpacked; save the sheet as CSV".into());
    let mut left = MAX_BYTES.checked_sub(bytes.len()).ok_or_else(too_large)? as u64;
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        left = left.checked_sub(part.size()).ok_or_else(too_large)?;
        let size = part.size();
        if io::copy(&mut part.take(size + 1), &mut io::sink()).map_err(damaged)? != size {
            return Err(damaged(()));
        }
    }
    Ok(())
}

fn records(book: &mut Book, name: &str) -> Result<Vec<Record>, Fault> {
    let (mut cells, mut records, mut total) =
        (book.worksheet_cells_reader(name).map_err(damaged)?, Vec::<Record>::new(), 0);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let ((row, column), text) = (cell.get_position(), as_text(cell.get_value()));
        let (line, column) = (row as usize + 1, column as usize);
        if text.is_empty() {
            continue;
        }
        if records.last().is_none_or(|last| last.line != line) {
            records.push(Record { line, ..Record::default() });
        }
        let last = records.len() - 1;
        let cells = &mut records[last].cells;
        let gap = column.checked_sub(cells.len()).ok_or_else(|| damaged(()))?;
        total += 1 + gap + text.len() / 16;
        if column >= MAX_COLUMNS || total > MAX_CELLS {
            return Err(Fault::Line(line, format!("a sheet has at most {MAX_CELLS} cells; save it as CSV")));
        }
        cells.extend(std::iter::repeat_n("", gap).chain([text.as_str()]));
    }
    Ok(records)
}

fn as_text(value: &DataRef<'_>) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => unmistakable(*number),
        DataRef::Bool(truth) => truth.to_string().to_uppercase(),
        DataRef::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let date = format!("{year:04}-{month:02}-{day:02}");
            if (hour, minute, second) == (0, 0, 0) { date } else { format!("{date} {hour:02}:{minute:02}:{second:02}") }
        }
        DataRef::DateTime(span) => unmistakable(span.as_f64()),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => trimmed(text).to_owned(),
        DataRef::SharedString(text) => trimmed(text).to_owned(),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

/// Never with exactly three decimals, which text cells with decimal commas beside it could turn into thousands.
fn unmistakable(number: f64) -> String {
    let text = number.to_string();
    if text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3) { text + "0" } else { text }
}

fn damaged<Cause>(_: Cause) -> Fault {
    Fault::File("this is not an xlsx workbook, or it is damaged; save it again as xlsx or CSV".into())
}
