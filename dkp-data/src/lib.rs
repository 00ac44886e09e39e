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
mod columnar;
mod dataset;
mod graphs;
mod images;
mod inputs;
mod row_terms;
mod sequences;
mod standardise;
mod storage;
mod table;

pub use atomic::AtomicFile;
pub use columnar::{Cell, ColumnarFile, KeptCell};
pub use dataset::Dataset;
pub use images::{Images, Whiten};
pub use standardise::Standardise;
pub use table::{Block, Blocks, ColumnCells, Columns, Delimiter, Format, NumericColumns, Table};
