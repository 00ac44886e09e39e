//! The cells of a table of results.

/// A column as its Parquet or Arrow file stored it.
#[cfg(feature = "parquet")]
pub(crate) type StoredColumn = arrow_array::ArrayRef;
#[cfg(not(feature = "parquet"))]
pub(crate) type StoredColumn = std::sync::Arc<std::convert::Infallible>;

/// A value in a table of results.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// Text.
    Text(&'a str),
    /// A number, or NaN for none.
    Number(f64),
    /// A copy of another table's cell.
    Kept(&'a KeptCell),
}

/// A cell of a table that was read. One from Parquet or Arrow is written there again as it was stored.
#[derive(Clone, Debug)]
pub struct KeptCell {
    /// The cell as text.
    pub text: String,
    /// The array in which it lies, with its place there.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    pub(crate) stored: Option<(StoredColumn, usize)>,
}

impl From<String> for KeptCell {
    fn from(text: String) -> Self {
        Self { text, stored: None }
    }
}
