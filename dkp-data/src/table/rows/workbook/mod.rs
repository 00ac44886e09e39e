//! Finds the table in an xlsx, xls or ods workbook, with the feature `workbooks`.

mod ods;
mod sheet;

use super::record::MILLISECONDS_A_DAY;
use super::text::trimmed;
use super::{Fault, Format, Rows, Typed, guarded};
use crate::bytes::read_up_to;
use calamine::{Data, ExcelDateTime, ExcelDateTimeType, Range, Reader, SheetType, SheetVisible, Sheets};
use dkp_core::message;
use sheet::{Cell, Grid, Sheet};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};

/// The most bytes in a workbook, packed or not.
const MAX_BYTES: usize = 1 << 30;
/// The start of 1970, as each of Excel's calendars counts it.
const EPOCH_FROM_1900: f64 = 25_569.0;
const EPOCH_FROM_1904: f64 = 24_107.0;
/// A count of days that is this large is a date, even where only its time is shown.
const FEWEST_DAYS_OF_DATE: f64 = 366.0;

type Book<'a> = Sheets<Cursor<&'a [u8]>>;

pub(super) fn open(file: File, format: &Format) -> Result<Box<dyn Rows>, Fault> {
    Ok(Box::new(read(file, format)?))
}

fn read(mut file: File, format: &Format) -> Result<Sheet, Fault> {
    file.rewind()?;
    let bytes = read_up_to(&mut file, MAX_BYTES + 1)?;
    verify(&bytes)?;
    guarded(
        || damaged(()),
        || {
            let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])).map_err(damaged)?;
            choose(&mut book, &bytes, format.sheet.as_deref())
        },
    )
}

fn choose(book: &mut Book<'_>, bytes: &[u8], wanted: Option<&str>) -> Result<Sheet, Fault> {
    let is_chosen = |sheet: &&calamine::Sheet| {
        sheet.typ == SheetType::WorkSheet
            && wanted.map_or(sheet.visible == SheetVisible::Visible, |name| sheet.name == name)
    };
    let names: Vec<String> = book.sheets_metadata().iter().filter(is_chosen).map(|sheet| sheet.name.clone()).collect();
    let all = book.sheet_names();
    if let Some(wanted) = wanted.filter(|_| names.is_empty()) {
        return Err(Fault::File(message!("there is no sheet `{wanted}`; its sheets are `{}`", all.join("`, `"))));
    }
    let mut chosen = None;
    for name in names {
        let Some(sheet) = Sheet::new(grid(book, bytes, &name)?, name, all.len()) else { continue };
        if sheet.is_table() {
            return Ok(sheet);
        }
        chosen.get_or_insert(sheet);
    }
    chosen.ok_or_else(|| Fault::File("the sheet is empty".into()))
}

/// Unpacks every part once, since a reader that stops early never reaches the checksum, and nothing else bounds its size.
fn verify(bytes: &[u8]) -> Result<(), Fault> {
    let too_large = || Fault::File("a workbook is at most 1 GB, unpacked; save the sheet as CSV".into());
    let mut left = MAX_BYTES.checked_sub(bytes.len()).ok_or_else(too_large)? as u64;
    if !bytes.starts_with(super::archive::MAGIC) {
        return Ok(());
    }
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

fn grid(book: &mut Book<'_>, bytes: &[u8], name: &str) -> Result<Grid, Fault> {
    let mut grid = Grid::default();
    if let Sheets::Xlsx(book) = book {
        // One cell at a time, since a whole range would take memory for all that lies between two stray cells.
        let mut cells = book.worksheet_cells_reader(name).map_err(damaged)?;
        let formats = cells.styles().iter().map(|style| style.number_format.as_ref());
        let clocks = Vec::from_iter(formats.map(|format| format.is_some_and(|it| shows_only_time(&it.format_code))));
        while let Some((found, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let ((row, column), is_clock) = (found.get_position(), clocks.get(style) == Some(&true));
            grid.set(row as usize, column as usize, cell(&found.get_value().clone().into(), is_clock))?;
        }
    } else {
        let range = book.worksheet_range(name).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        let clocks = columns_of_times(&range);
        for (row, column, value) in range.used_cells() {
            grid.set(top as usize + row, left as usize + column, cell(value, clocks.contains(&column)))?;
        }
    }
    let merged = match book {
        Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(name).map_err(damaged)?,
        Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).map_err(damaged)?,
        Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(name).map_err(damaged)?,
        Sheets::Ods(_) => ods::merged_cells(bytes, name).map_err(damaged)?,
    };
    for range in merged {
        grid.fill(range.start.0 as usize..=range.end.0 as usize, range.start.1 as usize..=range.end.1 as usize)?;
    }
    Ok(grid)
}

/// Whether a number format, such as `h:mm` or `[$-409]mm:ss`, has no day and no year.
fn shows_only_time(format: &str) -> bool {
    let codes = String::from_iter(format.split(['"', '[', ']']).step_by(2)).to_ascii_lowercase();
    codes.contains(['h', 's']) && !codes.contains(['d', 'y'])
}

/// For a workbook whose formats are not known: the columns with a time in them, and no date after the first year.
fn columns_of_times(range: &Range<Data>) -> HashSet<usize> {
    let columns_with = |suits: fn(f64) -> bool| -> HashSet<usize> {
        let is_match = |value: &Data| matches!(value, Data::DateTime(time) if suits(time.as_f64()));
        range.used_cells().filter(|(_, _, value)| is_match(value)).map(|(_, column, _)| column).collect()
    };
    &columns_with(|days| days < 1.0) - &columns_with(|days| days >= FEWEST_DAYS_OF_DATE)
}

/// `is_clock` says that a count of days is shown as a time alone.
fn cell(value: &Data, is_clock: bool) -> Cell {
    let text = |text: &str| {
        Some(trimmed(text)).filter(|text| !text.is_empty()).map_or(Cell::Empty, |text| Cell::Text(text.into()))
    };
    match value {
        Data::Int(integer) => Cell::Typed(Typed::Integer(*integer)),
        Data::Float(number) if number.is_finite() => Cell::Typed(Typed::Number(*number)),
        Data::Float(number) => text(&number.to_string()),
        Data::Bool(truth) => text(&truth.to_string().to_uppercase()),
        Data::DateTime(time) if time.as_f64().is_finite() => Cell::Typed(moment(time, is_clock)),
        Data::DateTime(time) => text(&time.as_f64().to_string()),
        Data::DurationIso(span) => iso_span(span).map_or_else(|| text(span), Cell::Typed),
        Data::String(words) | Data::DateTimeIso(words) => text(words),
        Data::Error(error) => text(&error.to_string()),
        Data::Empty => Cell::Empty,
    }
}

/// A workbook's dates are exact to the millisecond.
fn moment(time: &ExcelDateTime, is_clock: bool) -> Typed {
    let serial = time.as_f64();
    let days = |epoch: f64| ((serial - epoch) * MILLISECONDS_A_DAY).round() / MILLISECONDS_A_DAY;
    match serial {
        _ if time.is_duration() => Typed::Span(serial),
        0.0..1.0 => Typed::Time(days(0.0)),
        ..FEWEST_DAYS_OF_DATE if is_clock => Typed::Time(days(0.0)),
        _ if *time == ExcelDateTime::new(serial, ExcelDateTimeType::DateTime, true) => {
            Typed::Date(days(EPOCH_FROM_1904))
        }
        // Excel counts a 29 February 1900, which never was.
        1.0..60.0 => Typed::Date(days(EPOCH_FROM_1900 - 1.0)),
        _ => Typed::Date(days(EPOCH_FROM_1900)),
    }
}

/// An ods file's time, such as `PT01H20M00S`.
fn iso_span(text: &str) -> Option<Typed> {
    let (hours, rest) = text.strip_prefix("PT")?.split_once('H')?;
    let (minutes, seconds) = rest.strip_suffix('S')?.split_once('M')?;
    let [hours, minutes, seconds] =
        [hours, minutes, seconds].map(|part| part.parse::<f64>().ok().filter(|part| part.is_finite()));
    Some(Typed::Time(((hours? * 60.0 + minutes?) * 60.0 + seconds?) * 1e3 / MILLISECONDS_A_DAY))
}

fn damaged<Cause>(_: Cause) -> Fault {
    Fault::File("this workbook is damaged or locked, or is no workbook; save it as xlsx or CSV".into())
}
