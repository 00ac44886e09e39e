//! Text tables: comma, semicolon, tab, bar or whitespace, with or without a header.

mod blocks;
mod columns;
mod records;

pub use blocks::{Block, Blocks};
pub use columns::Columns;

use dkp_core::{Error, Result};
use records::{Record, Records};
use std::collections::{HashSet, VecDeque};
use std::io::Read;
use std::path::Path;

/// The rows that are read ahead, to tell a header from data and text from numbers.
const PREVIEW_ROWS: usize = 200;
const MAX_COLUMNS: usize = 100_000;
/// What people write in a cell that has no value.
const MISSING: [&str; 9] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"];

/// An open table, whose rows are read as they are needed.
///
/// The delimiter is the first of tab, semicolon, comma and bar that the first row has, and otherwise white space.
/// Without a header, the columns are named `1`, `2`, ….
pub struct Table {
    records: Records,
    preview: VecDeque<Record>,
    names: Vec<String>,
    has_header: bool,
}

impl Table {
    /// Opens a file. `header` says whether its first row holds names; with `None` that is worked out from the cells,
    /// and an unclear case is an error.
    pub fn open(path: impl AsRef<Path>, header: Option<bool>) -> Result<Self> {
        let file = std::fs::File::open(&path).map_err(|cause| Error::reading(path.as_ref(), cause))?;
        Self::from_reader(file, path.as_ref().display().to_string(), header)
    }

    /// [`open`](Self::open), for any source of bytes; `name` stands for it in errors.
    pub fn from_reader(
        source: impl Read + Send + 'static,
        name: impl Into<String>,
        header: Option<bool>,
    ) -> Result<Self> {
        let (mut records, mut preview, mut record) =
            (Records::new(Box::new(source), name.into()), VecDeque::new(), Record::default());
        while preview.len() < PREVIEW_ROWS && records.read(&mut record)? {
            if record.cells.len() > MAX_COLUMNS {
                return Err(Error::Data(format!(
                    "{}, line {}: a table has at most {MAX_COLUMNS} columns",
                    records.name, record.line
                )));
            }
            preview.push_back(record.clone());
        }
        let first = preview.pop_front().ok_or_else(|| Error::Data(format!("{}: the file is empty", records.name)))?;
        let mut table = Self { records, preview, names: Vec::new(), has_header: false };
        table.has_header = header.map_or_else(|| table.is_header(&first), Ok)?;
        let name = |(index, cell): (usize, &str)| {
            if table.has_header && !cell.is_empty() { cell.to_owned() } else { (index + 1).to_string() }
        };
        table.names = first.cells.iter().enumerate().map(name).collect();

        let mut seen = HashSet::new();
        if let Some(repeated) = table.names.iter().find(|&name| !seen.insert(name)) {
            return Err(table.error(format!("two columns are named `{repeated}`; rename one")));
        }
        // A delimiter at the end of every row makes a last column with nothing in it.
        let last = table.names.len() - 1;
        if table.preview.iter().chain([&first]).all(|record| record.cells.get(last).is_none_or(str::is_empty)) {
            table.names.pop();
        }
        // A title above the header shows up here, before it could be mistaken for a missing column.
        if let Some(second) = table.preview.front() {
            table.check_length(second)?;
            if table.has_header && table.names.len() == 1 && second.cells[0].contains([',', ';', '|']) {
                return Err(table.error(format!(
                    "line {} has separators, but the first row has none; remove any titles",
                    second.line
                )));
            }
        }
        if !table.has_header {
            table.preview.push_front(first);
        }
        Ok(table)
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether the first row holds names.
    pub fn has_header(&self) -> bool {
        self.has_header
    }

    /// What separates the cells, in words.
    pub fn separator(&self) -> &'static str {
        match self.records.delimiter() {
            Some(b',') => "commas",
            Some(b';') => "semicolons",
            Some(b'\t') => "tabs",
            Some(_) => "bars",
            None => "white space",
        }
    }

    /// The position of the column with this name or, failing that, this number, counted from one.
    pub fn find(&self, column: &str) -> Result<usize> {
        let numbered = column.parse::<usize>().ok().filter(|number| (1..=self.names.len()).contains(number));
        self.named(column).or(numbered.map(|number| number - 1)).ok_or_else(|| self.no_column(column))
    }

    fn named(&self, name: &str) -> Option<usize> {
        let mut loose =
            (0..self.names.len()).filter(|&column| self.names[column].to_lowercase() == name.to_lowercase());
        self.names.iter().position(|other| other == name).or_else(|| loose.next().filter(|_| loose.next().is_none()))
    }

    fn no_column(&self, column: &str) -> Error {
        let shown: Vec<_> = self.names.iter().take(20).map(|name| format!("`{}`", shortened(name))).collect();
        let known = match self.names.len() {
            count if !self.has_header => format!("it has no header, so its columns are 1 to {count}"),
            count if count > shown.len() => format!("its {count} columns start with {}", shown.join(", ")),
            _ => format!("its columns are {}", shown.join(", ")),
        };
        self.error(format!("there is no column `{column}`; {known}"))
    }

    /// Whether most of the column's first values are words. One stray word doesn't make a column text.
    fn is_text(&self, column: usize) -> bool {
        let values =
            || self.preview.iter().filter_map(|record| record.cells.get(column)).filter(|cell| !is_missing(cell));
        2 * values().filter(|cell| !looks_numeric(cell)).count() > values().count()
    }

    /// A header has words above columns of numbers.
    fn is_header(&self, first: &Record) -> Result<bool> {
        let over_numbers =
            || first.cells.iter().enumerate().filter(|&(column, cell)| !self.is_text(column) && !is_missing(cell));
        let numbers = over_numbers().filter(|(_, cell)| looks_numeric(cell)).count();
        match over_numbers().find(|(_, cell)| !looks_numeric(cell)) {
            None => Ok(numbers == 0),
            Some(_) if 2 * numbers < over_numbers().count() => Ok(true),
            Some((_, word)) => Err(Error::Data(format!(
                "{}, line {}: it has both numbers and the word `{}`, so it may be a header or data; say which with --header yes or --header no",
                self.records.name,
                first.line,
                shortened(word)
            ))),
        }
    }

    /// Reads the next row into `record`, and says whether there was one.
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        match self.preview.pop_front() {
            Some(ahead) => *record = ahead,
            None if self.records.read(record)? => {}
            None => return Ok(false),
        }
        self.check_length(record).map(|()| true)
    }

    fn check_length(&self, record: &Record) -> Result<()> {
        let (found, expected) = (record.cells.len(), self.names.len());
        if found < expected || record.cells.iter().skip(expected).any(|cell| !cell.is_empty()) {
            let (name, line, separator) = (&self.records.name, record.line, self.separator());
            return Err(Error::Data(format!(
                "{name}, line {line}: it has {found} cell(s) where the first row has {expected}, split at {separator}; \
                 remove any titles and notes, and quote cells that hold the separator"
            )));
        }
        Ok(())
    }

    fn number(&self, record: &Record, column: usize) -> Result<f64> {
        let cell = &record.cells[column];
        cell.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| {
            let remedy = match cell {
                _ if is_missing(cell) => return self.missing(record, column),
                _ if looks_numeric(cell) => "write finite numbers with a decimal point and no other marks",
                _ => "correct it, or leave the column out with --ignore",
            };
            self.cell_error(record, column, format!("`{}` is not a number; {remedy}", shortened(cell)))
        })
    }

    fn missing(&self, record: &Record, column: usize) -> Error {
        self.cell_error(record, column, "the value is missing; fill it in or remove the row".into())
    }

    fn cell_error(&self, record: &Record, column: usize, fault: String) -> Error {
        Error::Data(format!(
            "{}, line {}, column `{}`: {fault}",
            self.records.name,
            record.line,
            shortened(&self.names[column])
        ))
    }

    fn error(&self, fault: String) -> Error {
        Error::Data(format!("{}: {fault}", self.records.name))
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Table").field("name", &self.records.name).field("columns", &self.names).finish_non_exhaustive()
    }
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

/// Whether the cell is a number in any common spelling, read or not, so that `1,5` is never taken for a class.
fn looks_numeric(cell: &str) -> bool {
    let bare: String = cell.chars().filter(|&c| !c.is_whitespace() && !",.'’%$€£()−".contains(c)).collect();
    cell.parse::<f64>().is_ok() || bare.parse::<f64>().is_ok()
}

/// A cell as it may stand in a one-line message.
fn shortened(cell: &str) -> String {
    let start: String = cell.chars().take(40).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if cell.chars().nth(40).is_some() { start + "…" } else { start }
}
