//! A table of results: CSV, or Parquet or Arrow where the file's name asks for it.

use crate::output::{STANDARD_OUTPUT, check_distinct, file_named};
use crate::signals;
use dkp_models::Result;
use dkp_models::front_end::{ColumnarFile, KeptCell};
use dkp_models::wording::visible;
use dkp_models::{AtomicFile, prelude::Error};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

pub use dkp_models::front_end::Cell;

enum Sink {
    Standard(io::StdoutLock<'static>),
    File(AtomicFile),
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Standard(out) => out.write(bytes),
            Self::File(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Standard(out) => out.flush(),
            Self::File(file) => file.flush(),
        }
    }
}

enum Form {
    Csv { writer: Box<csv::Writer<Sink>>, is_seen: bool },
    Columnar(Box<ColumnarFile>),
}

/// Goes to standard output, or to a file that is replaced only by [`finish`](Self::finish).
pub struct Sheet {
    form: Form,
    path: PathBuf,
    /// It is written with the first row, so that a fault in that row leaves no output.
    header: Option<Vec<String>>,
}

impl Sheet {
    pub fn create(path: Option<&Path>, inputs: &[&Path], header: Vec<String>) -> Result<Self> {
        let csv = |sink, is_seen| Form::Csv { writer: Box::new(csv::Writer::from_writer(sink)), is_seen };
        let path = file_named(path);
        let form = match path {
            None => csv(Sink::Standard(io::stdout().lock()), io::stdout().is_terminal()),
            Some(path) => {
                check_distinct(path, inputs)?;
                signals::catch();
                match ColumnarFile::create(path)? {
                    Some(file) => Form::Columnar(Box::new(file)),
                    None => {
                        let has_terminal = io::stdout().is_terminal() || io::stderr().is_terminal();
                        csv(Sink::File(AtomicFile::create(path)?), has_terminal && AtomicFile::is_stream(path))
                    }
                }
            }
        };
        Ok(Self { form, path: path.unwrap_or(STANDARD_OUTPUT.as_ref()).to_owned(), header: Some(header) })
    }

    /// Adds a copied column's name to the header, with `data_` before it as often as makes it the only one.
    pub fn add_column(&mut self, name: &str) {
        let Some(header) = &mut self.header else { return };
        let mut name = name.to_owned();
        while header.contains(&name) {
            name.insert_str(0, "data_");
        }
        header.push(name);
    }

    /// Writes a row. A number has the fewest digits that read back exactly, and NaN is an empty cell.
    pub fn row<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        self.write_header()?;
        self.write(cells)
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_header()?;
        match self.form {
            Form::Columnar(file) => file.finish(),
            Form::Csv { writer, .. } => {
                match writer.into_inner().map_err(|error| Error::writing(&self.path, error.into_error()))? {
                    Sink::File(file) => file.commit(),
                    Sink::Standard(_) => Ok(()),
                }
            }
        }
    }

    fn write_header(&mut self) -> Result<()> {
        match (self.header.take(), &mut self.form) {
            (Some(names), Form::Columnar(file)) => file.header(&names),
            (Some(names), Form::Csv { .. }) => self.write(names.iter().map(|name| Cell::Text(name)))?,
            (None, _) => {}
        }
        Ok(())
    }

    fn write<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        let (writer, is_seen) = match &mut self.form {
            Form::Columnar(file) => return file.row(&Vec::from_iter(cells)),
            Form::Csv { writer, is_seen } => (writer, *is_seen),
        };
        let shown = |text: &str| if is_seen { visible(&inert(text)).replace('\n', "\\n") } else { inert(text) };
        let written = |cell| match cell {
            Cell::Text(text) => shown(text),
            Cell::Kept(kept) => shown(&kept.text),
            Cell::Number(number) if number.is_nan() => String::new(),
            Cell::Number(number) => format!("{number:?}"),
        };
        writer.write_record(cells.into_iter().map(written)).map_err(|error| {
            let cause = match error.into_kind() {
                csv::ErrorKind::Io(cause) => cause,
                other => io::Error::other(format!("{other:?}")),
            };
            Error::writing(&self.path, cause)
        })
    }
}

/// The cells of one row of some copied columns.
pub fn copied(columns: &[Vec<KeptCell>], row: usize) -> impl Iterator<Item = Cell<'_>> {
    columns.iter().map(move |cells| Cell::Kept(&cells[row]))
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn inert(text: &str) -> String {
    let is_number = || text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number();
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
