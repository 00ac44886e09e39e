//! What a caller can say of a table's form, where the file leaves it unclear.

use super::{Table, located, rows};
use crate::bytes::Source;
use dkp_core::{Error, Result};
use std::io::Read;
use std::path::Path;

/// What separates the cells of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delimiter {
    /// `\t`
    Tab,
    /// `;`
    Semicolon,
    /// `,`
    Comma,
    /// `|`
    Bar,
    /// Any run of spaces and tabs.
    Space,
}

impl Delimiter {
    pub(super) fn byte(self) -> u8 {
        b"\t;,| "[self as usize]
    }

    pub(super) fn in_words(self) -> &'static str {
        ["tabs", "semicolons", "commas", "bars", "white space"][self as usize]
    }
}

/// How to read a table. Whatever is not set is worked out from the file, and an unclear case is an error.
///
/// ```
/// use dkp_data::{Columns, Format};
///
/// let table = Format::new().decimal_comma(true).read(&b"x;y\n1,250;2\n"[..], "example")?;
/// assert_eq!(table.dataset(&Columns::targets(["y"]))?.x()[[0, 0]], 1.25);
/// # Ok::<(), dkp_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Format {
    pub(super) header: Option<bool>,
    pub(super) delimiter: Option<Delimiter>,
    pub(super) decimal_comma: Option<bool>,
    pub(super) day_first: Option<bool>,
    pub(super) skip: Option<usize>,
    pub(super) sheet: Option<String>,
    pub(super) encoding: Option<String>,
}

impl Format {
    /// Leaves everything to be worked out.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says whether the first row holds the columns' names.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// Says what separates the cells.
    pub fn delimiter(self, delimiter: Delimiter) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Says whether 1,234 is a little over one, or over a thousand.
    pub fn decimal_comma(self, decimal_comma: bool) -> Self {
        Self { decimal_comma: Some(decimal_comma), ..self }
    }

    /// Says whether 01/02/2024 is in February, or in January.
    pub fn day_first(self, day_first: bool) -> Self {
        Self { day_first: Some(day_first), ..self }
    }

    /// Says how many lines stand above the table.
    pub fn skip(self, lines: usize) -> Self {
        Self { skip: Some(lines), ..self }
    }

    /// Names the encoding of text, such as `windows-1251`. A byte-order mark overrides it.
    pub fn encoding(self, name: impl Into<String>) -> Self {
        Self { encoding: Some(name.into()), ..self }
    }

    /// Chooses a workbook's sheet, or a member of a zip archive, by its name. By default it is the first visible sheet
    /// that holds a table.
    pub fn sheet(self, name: impl Into<String>) -> Self {
        Self { sheet: Some(name.into()), ..self }
    }

    /// Opens text, a workbook, Parquet, Arrow or NumPy's arrays, packed or not. Its contents say which, not its name.
    /// A folder is one table of all the Parquet files under it.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Table> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        let table = if path.is_dir() {
            Table::of_rows(rows::open_folder(path).map_err(|fault| located(&name, fault))?, name, self)
        } else {
            Table::new(Source::open(path)?, name, self)
        }?;
        Ok(Table { pictures: super::image::Pictures::InFolder(path.parent().unwrap_or(path).to_owned()), ..table })
    }

    /// [`open`](Self::open), for any source of bytes; `name` stands for it in errors.
    pub fn read(&self, source: impl Read + Send + 'static, name: &str) -> Result<Table> {
        let source = Source::of_stream(Box::new(source)).map_err(|cause| Error::reading(name.as_ref(), cause))?;
        Table::new(source, name.to_owned(), self)
    }
}
