//! Writes a table as Parquet or as Arrow, some rows at a time.

use crate::AtomicFile;
use arrow_array::builder::{Float64Builder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use dkp_core::{Error, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The values that are held before they are written.
const BATCH_VALUES: usize = 1 << 20;

/// A value in a table of results.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// Text.
    Text(&'a str),
    /// A number, or NaN for none.
    Number(f64),
}

/// A file of results, which is replaced only by [`finish`](Self::finish). Its first row settles the columns' types.
pub struct ColumnarFile {
    path: PathBuf,
    is_parquet: bool,
    names: Vec<String>,
    columns: Vec<Column>,
    held_rows: usize,
    /// `None` only while it changes.
    stage: Option<Stage>,
}

enum Column {
    Texts(StringBuilder),
    Numbers(Float64Builder),
}

enum Stage {
    Empty(AtomicFile),
    Parquet(Box<ArrowWriter<AtomicFile>>),
    Arrow(Box<arrow_ipc::writer::FileWriter<AtomicFile>>),
}

type Fault = Box<dyn std::error::Error + Send + Sync>;

impl ColumnarFile {
    /// `None` unless the name ends in `.parquet`, `.pq`, `.arrow` or `.feather`.
    pub fn create(path: &Path) -> Result<Option<Self>> {
        let is_parquet = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("parquet" | "pq") => true,
            Some("arrow" | "feather") => false,
            _ => return Ok(None),
        };
        let stage = Some(Stage::Empty(AtomicFile::create(path)?));
        Ok(Some(Self { path: path.into(), is_parquet, names: Vec::new(), columns: Vec::new(), held_rows: 0, stage }))
    }

    /// Names the columns, before the first row.
    pub fn header(&mut self, names: &[String]) {
        self.names = names.to_vec();
    }

    /// Adds a row, with a cell for each name.
    pub fn row(&mut self, cells: &[Cell<'_>]) -> Result<()> {
        if self.columns.is_empty() {
            self.columns.extend(cells.iter().map(|cell| match cell {
                Cell::Text(_) => Column::Texts(StringBuilder::new()),
                Cell::Number(_) => Column::Numbers(Float64Builder::new()),
            }));
        }
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            match (column, *cell) {
                (Column::Texts(texts), Cell::Text(text)) => {
                    texts.append_option(Some(text).filter(|text| !text.is_empty()))
                }
                (Column::Texts(texts), Cell::Number(number)) => texts.append_value(number.to_string()),
                (Column::Numbers(numbers), Cell::Number(number)) if !number.is_nan() => numbers.append_value(number),
                (Column::Numbers(numbers), _) => numbers.append_null(),
            }
        }
        self.held_rows += 1;
        if self.held_rows * cells.len() < BATCH_VALUES {
            return Ok(());
        }
        self.write_held().map_err(|fault| self.unwritable(fault))
    }

    /// Puts the file in place.
    pub fn finish(mut self) -> Result<()> {
        self.columns.resize_with(self.names.len(), || Column::Numbers(Float64Builder::new()));
        let mut close = || -> std::result::Result<AtomicFile, Fault> {
            self.write_held()?;
            Ok(match self.stage.take().ok_or("an earlier write failed")? {
                Stage::Empty(file) => file,
                Stage::Parquet(writer) => writer.into_inner()?,
                Stage::Arrow(writer) => writer.into_inner()?,
            })
        };
        close().map_err(|fault| self.unwritable(fault))?.commit()
    }

    fn write_held(&mut self) -> std::result::Result<(), Fault> {
        let arrays = self.columns.iter_mut().map(|column| -> ArrayRef {
            match column {
                Column::Texts(texts) => Arc::new(texts.finish()),
                Column::Numbers(numbers) => Arc::new(numbers.finish()),
            }
        });
        let batch = RecordBatch::try_from_iter_with_nullable(
            self.names.iter().zip(arrays).map(|(name, array)| (name, array, true)),
        )?;
        self.held_rows = 0;
        let mut stage = match self.stage.take().ok_or("an earlier write failed")? {
            Stage::Empty(file) if self.is_parquet => {
                let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                Stage::Parquet(Box::new(ArrowWriter::try_new(file, batch.schema(), Some(properties))?))
            }
            Stage::Empty(file) => {
                Stage::Arrow(Box::new(arrow_ipc::writer::FileWriter::try_new(file, &batch.schema())?))
            }
            begun => begun,
        };
        match &mut stage {
            Stage::Parquet(writer) => writer.write(&batch).and_then(|()| writer.flush())?,
            Stage::Arrow(writer) => writer.write(&batch)?,
            Stage::Empty(_) => {}
        }
        self.stage = Some(stage);
        Ok(())
    }

    fn unwritable(&self, fault: Fault) -> Error {
        Error::writing(&self.path, std::io::Error::other(fault))
    }
}
