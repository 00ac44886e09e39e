//! Where results and messages go.

use crate::wording::with_flags;
use dkp_models::Result;
use dkp_models::prelude::{AtomicFile, Error};
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use dkp_models::front_end::{abridged, rounded};

const STANDARD_OUTPUT: &str = "standard output";

/// Writes a result to standard output, with a line end.
pub fn print(text: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(|cause| Error::writing(STANDARD_OUTPUT.as_ref(), cause))
}

/// Writes one line to standard error, with flags for the settings that it names. Names from a user's file cannot break
/// the line or steer the terminal.
pub fn note(message: impl Display) {
    let line = with_flags(&message.to_string());
    drop(writeln!(io::stderr(), "{}", printable(&line)));
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Refuses an output that would replace one of the command's own inputs.
pub fn check_distinct(output: &Path, inputs: &[&Path]) -> Result<()> {
    let target = std::fs::canonicalize(output).ok().filter(|target| target.is_file());
    if target.is_some() && inputs.iter().any(|input| std::fs::canonicalize(input).ok() == target) {
        return Err(Error::Setting(format!(
            "{} is an input too, and would be lost; choose another name for -o",
            output.display()
        )));
    }
    Ok(())
}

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

/// CSV, to standard output or to a file that is replaced only by [`finish`](Self::finish).
pub struct Csv {
    writer: csv::Writer<Sink>,
    path: PathBuf,
}

impl Csv {
    pub fn create(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let sink = match path.filter(|path| *path != Path::new("-")) {
            Some(path) => Sink::File(check_distinct(path, inputs).and_then(|()| AtomicFile::create(path))?),
            None => Sink::Standard(io::stdout().lock()),
        };
        Ok(Self { writer: csv::Writer::from_writer(sink), path: path.unwrap_or(STANDARD_OUTPUT.as_ref()).to_owned() })
    }

    /// Writes a row: its text cells, then its numbers, each with the fewest digits that read back exactly.
    pub fn row(
        &mut self,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        numbers: impl IntoIterator<Item = f64>,
    ) -> Result<()> {
        self.row_and_more(texts, numbers, [""; 0])
    }

    /// [`row`](Self::row), with `more` text cells at its end.
    pub fn row_and_more(
        &mut self,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        numbers: impl IntoIterator<Item = f64>,
        more: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<()> {
        let texts = texts.into_iter().map(|text| inert(text.as_ref()));
        let more = more.into_iter().map(|text| inert(text.as_ref()));
        self.writer
            .write_record(texts.chain(numbers.into_iter().map(|number| format!("{number:?}"))).chain(more))
            .map_err(|error| {
                let cause = match error.into_kind() {
                    csv::ErrorKind::Io(cause) => cause,
                    other => io::Error::other(format!("{other:?}")),
                };
                Error::writing(&self.path, cause)
            })
    }

    pub fn finish(self) -> Result<()> {
        match self.writer.into_inner().map_err(|error| Error::writing(&self.path, error.into_error()))? {
            Sink::File(file) => file.commit(),
            Sink::Standard(_) => Ok(()),
        }
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn inert(text: &str) -> String {
    let is_number = text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number;
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
