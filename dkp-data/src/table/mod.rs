//! Tables as people save them.

mod blocks;
mod cells;
mod century;
mod collect;
mod columns;
mod edges;
mod footer;
mod format;
mod frame;
mod free_text;
mod hold_out;
mod image;
mod input_columns;
mod kind;
mod known;
mod numeric;
mod row_terms;
mod rows;
mod sequence;
mod values;
mod words;

pub use blocks::{Block, Blocks};
pub use columns::Columns;
pub use format::{Delimiter, Format};
pub use numeric::NumericColumns;
pub(crate) use rows::holds_table;
pub use rows::in_memory::ColumnCells;

use crate::bytes::Source;
use cells::{Quantity, is_missing, is_value, shortened};
use dkp_core::{Error, Message, Result, message};
use footer::Footer;
use rows::{Declared, Fault, Frame, Record, Rows};
use std::collections::VecDeque;
use std::fmt::Display;
use std::path::Path;
use unicode_normalization::UnicodeNormalization;

/// How much is read ahead, to tell a header from data and text from numbers: these rows, or fewer if they are wide.
const PREVIEW_ROWS: usize = 1_000;
const PREVIEW_CELLS: usize = 200_000;
const FEWEST_PREVIEW_ROWS: usize = 30;

/// An open table, whose rows are read as they are needed. Without a header, its columns are named `1`, `2`, ….
///
/// [`Format`] opens one with some of its form given.
pub struct Table {
    name: String,
    /// Where the images that its cells name are.
    pictures: image::Pictures,
    format: Format,
    rows: Box<dyn Rows>,
    preview: VecDeque<Record>,
    /// Rows that were read past, to see whether they end the table.
    held: VecDeque<Record>,
    footer: Footer,
    /// Whether the file itself says that all its rows are data.
    is_bare: bool,
    /// The encoding that [`form`](Self::form) names.
    first_encoding: Option<&'static str>,
    header: Option<Record>,
    names: Vec<String>,
    /// Whether the table's columns agree on decimal commas or on points, for a column that shows neither.
    decimal_comma: Option<bool>,
    /// What a person should know of how it was read.
    notes: Vec<Message>,
}

impl Table {
    /// Opens text, a workbook, Parquet, Arrow or NumPy's arrays, packed or not, or a folder of Parquet files.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Format::new().open(path)
    }

    /// The table with these named columns, for which `name` stands in errors.
    pub fn of_columns(name: &str, columns: Vec<(String, ColumnCells)>) -> Result<Self> {
        let (names, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        if let Some(other) = (0..names.len()).find(|&column| columns[column].count() != columns[0].count()) {
            let [first, other] = [0, other].map(|column| format!("{} in `{}`", columns[column].count(), names[column]));
            return Err(Error::Data(format!("{name}: the rows number {first}, but {other}; make them as many")));
        }
        Self::of_rows(Box::new(rows::in_memory::InMemory { names, columns, done: 0 }), name.to_owned(), &Format::new())
    }

    fn new(source: Source, name: String, format: &Format) -> Result<Self> {
        Self::of_rows(rows::open(source, format).map_err(|fault| located(&name, fault))?, name, format)
    }

    fn of_rows(rows: Box<dyn Rows>, name: String, format: &Format) -> Result<Self> {
        let mut table = Self {
            name,
            pictures: image::Pictures::InFolder(Default::default()),
            format: format.clone(),
            notes: rows.notes(),
            rows,
            is_bare: false,
            first_encoding: None,
            preview: VecDeque::new(),
            held: VecDeque::new(),
            footer: Footer::default(),
            header: None,
            names: Vec::new(),
            decimal_comma: None,
        };
        let (mut record, mut size) = (Record::default(), 0);
        let wants_more = |rows, size| rows < FEWEST_PREVIEW_ROWS || (rows < PREVIEW_ROWS && size < PREVIEW_CELLS);
        while wants_more(table.preview.len(), size) && table.next_in_file(&mut record)? {
            size += record.cells.len() + record.cells.as_slice().len() / 32;
            table.preview.push_back(record.spelled_out());
        }
        match table.rows.frame() {
            Frame::Unknown => table.find_frame()?,
            Frame::Named(names) => table.take_as_bare(Some(names))?,
            Frame::Unnamed => table.take_as_bare(None)?,
        }
        table.first_encoding = table.rows.encoding();
        table.decimal_comma = table.agreed_decimal_comma();
        let has_commas = format.decimal_comma.or(table.decimal_comma) == Some(true);
        table.footer = Footer::new(&table.preview, table.names.len(), has_commas);
        Ok(table)
    }

    fn agreed_decimal_comma(&self) -> Option<bool> {
        let shown = |column: usize| Quantity::Number.convention(self.sample(column)).filter(|_| !self.is_text(column));
        let mut conventions = (0..self.names.len()).filter_map(shown);
        conventions.next().filter(|&first| conventions.all(|other| other == first))
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether it has a header and nothing else.
    pub fn is_empty(&self) -> bool {
        self.preview.is_empty()
    }

    /// Whether the file names its columns.
    pub fn has_header(&self) -> bool {
        self.header.is_some()
    }

    /// How the file is read, in a few words, such as "split at commas, with a header, in UTF-8".
    pub fn form(&self) -> Message {
        let commas = if self.format.decimal_comma.or(self.decimal_comma) == Some(true) {
            " and with decimal commas"
        } else {
            ""
        };
        let encoding = self.first_encoding.map(|name| format!(", in {name}")).unwrap_or_default();
        message!(
            "{}, {} a header{commas}{encoding}",
            self.rows.form(),
            if self.has_header() { "with" } else { "without" }
        )
    }

    /// The position of the column with this name or, failing that, this number, counted from one.
    pub fn find(&self, column: &str) -> Result<usize> {
        let numbered = column.parse::<usize>().ok().filter(|number| (1..=self.names.len()).contains(number));
        self.named(column).or(numbered.map(|number| number - 1)).ok_or_else(|| self.no_column(column))
    }

    /// The column that holds sequences, if the kind of file says so.
    fn own_sequence(&self) -> Option<usize> {
        self.rows.is_fasta().then(|| self.named(rows::fasta::SEQUENCE)).flatten()
    }

    /// An exact match, or the only one that differs in nothing but case, spacing and the encoding of accents.
    fn named(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|other| other == name).or_else(|| {
            let loose =
                |name: &str| name.nfkc().filter(|&c| !c.is_whitespace() && c != '_').collect::<String>().to_lowercase();
            let wanted = loose(name);
            let mut matches = (0..self.names.len()).filter(|&column| loose(&self.names[column]) == wanted);
            matches.next().filter(|_| matches.next().is_none())
        })
    }

    fn no_column(&self, column: &str) -> Error {
        let known = match self.names.len() {
            count if !self.has_header() => message!("it has no header, so its columns are 1 to {count}"),
            _ => message!("its columns are {} ({})", listed(&self.names, 20), self.rows.form()),
        };
        self.error(message!("there is no column `{}`; {known}", shortened(column)))
    }

    /// The first cells of a column that are not missing.
    fn sample(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.first_cells(column).filter(|cell| !is_missing(cell))
    }

    fn first_cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.preview.iter().filter_map(move |record| record.cells.get(column))
    }

    /// Whether the file says that a column's cells mean just what they spell, so that `NA` is a word.
    fn is_literal(&self, column: usize) -> bool {
        self.rows.declared(column) != Declared::Nothing
    }

    /// A cell of this column as a category or a class; `None` if it is missing.
    fn word(&self, column: usize, cell: &str) -> Option<String> {
        if self.is_literal(column) { cells::literal_word(cell) } else { cells::word(cell) }
    }

    /// The rows with no value that stand just above a record. A blank line is one only in a table of one column.
    fn empty_rows_above(&self, record: &Record) -> usize {
        record.empty_rows_above + if self.names.len() == 1 { record.blank_lines_above } else { 0 }
    }

    /// Whether most of the column's first values are words. One stray word doesn't make a column text.
    fn is_text(&self, column: usize) -> bool {
        2 * self.sample(column).filter(|cell| !is_value(cell)).count() > self.sample(column).count()
    }

    fn next_record(&mut self, record: &mut Record) -> Result<bool> {
        match self.preview.pop_front() {
            Some(ahead) => *record = ahead,
            None => return self.next_in_file(record),
        }
        Ok(true)
    }

    fn next_in_file(&mut self, record: &mut Record) -> Result<bool> {
        let mut next = || {
            while self.rows.read(record)? {
                if record.line > self.format.skip.unwrap_or(0) {
                    return rows::check_limits(record).map(|()| true);
                }
            }
            Ok(false)
        };
        let found = next().map_err(|fault| match fault {
            Fault::Line(line, fault) => self.line_error(line, fault),
            other => located(&self.name, other),
        })?;
        if let Some(name) = self.rows.encoding().filter(|&name| self.first_encoding.is_some_and(|first| first != name))
        {
            self.notes.push(message!("the text turns out to be in {name}"));
            self.first_encoding = Some(name);
        }
        Ok(found)
    }

    fn cell_error(&self, record: &Record, column: usize, fault: impl Display) -> Error {
        let (unit, column) = (self.rows.unit(), shortened(&self.names[column]));
        Error::data(message!("{}, {unit} {}, column `{column}`: {fault}", self.name, record.line))
    }

    fn line_error(&self, line: usize, fault: impl Display) -> Error {
        Error::data(message!("{}, {} {line}: {fault}", self.name, self.rows.unit()))
    }

    fn error(&self, fault: impl Display) -> Error {
        Error::data(message!("{}: {fault}", self.name))
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Table").field("name", &self.name).field("columns", &self.names).finish_non_exhaustive()
    }
}

fn located(name: &str, fault: Fault) -> Error {
    match fault {
        Fault::Io(cause) => Error::reading(name.as_ref(), cause),
        Fault::File(fault) => Error::data(message!("{name}: {fault}")),
        Fault::Line(line, fault) => Error::data(message!("{name}, line {line}: {fault}")),
    }
}

/// Up to `most` of the names, quoted, and how many more there are.
pub(crate) fn listed(names: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<String> = names.iter().take(most).map(|name| format!("`{}`", shortened(name.as_ref()))).collect();
    shown.join(", ") + &if names.len() > most { format!(" and {} more", names.len() - most) } else { String::new() }
}
