//! Files in, and the preprocessing that is fitted to them.
//!
//! A [`Dataset`] is what the engines train on. Make one from arrays, or from a file through a [`Table`]. [`Images`] are
//! the same for pictures.

#![warn(unnameable_types)]

mod appended;
mod atomic;
mod bytes;
mod cells;
mod codes;
#[cfg(feature = "parquet")]
mod columnar_file;
mod dataset;
mod graphs;
mod images;
mod inputs;
mod result_cell;
mod row_terms;
mod sequences;
mod standardise;
mod storage;
mod table;

pub use atomic::AtomicFile;
#[cfg(feature = "parquet")]
pub use columnar_file::ColumnarFile;
pub use dataset::Dataset;
pub use images::{Images, Whiten};
pub use result_cell::{Cell, KeptCell};
pub use standardise::Standardise;
pub use table::{Block, Blocks, ColumnCells, Columns, Delimiter, Format, NumericColumns, Table};
