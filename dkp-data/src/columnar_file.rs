//! Writes a table as Parquet or as Arrow, some rows at a time.

use crate::{AtomicFile, Cell, KeptCell};
use arrow_array::builder::{Float64Builder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_select::interleave::interleave;
use arrow_select::take::take;
use dkp_core::{Error, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The values that are held before they are written.
const BATCH_VALUES: usize = 1 << 20;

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
    /// Cells of other arrays, each by the index of its array and its place there. There is always an array.
    Stored {
        arrays: Vec<ArrayRef>,
        places: Vec<(usize, usize)>,
    },
}

impl Column {
    /// An empty one, for cells like this.
    fn like(cell: Cell<'_>) -> Self {
        match cell {
            Cell::Kept(KeptCell { stored: Some((array, _)), .. }) => {
                Self::Stored { arrays: vec![array.clone()], places: Vec::new() }
            }
            Cell::Text(_) | Cell::Kept(_) => Self::Texts(StringBuilder::new()),
            Cell::Number(_) => Self::Numbers(Float64Builder::new()),
        }
    }

    fn push(&mut self, cell: Cell<'_>) -> std::result::Result<(), Fault> {
        match (self, cell) {
            (Self::Stored { arrays, places }, Cell::Kept(KeptCell { stored: Some((array, row)), .. }))
                if array.data_type() == arrays[0].data_type() =>
            {
                if !arrays.last().is_some_and(|last| Arc::ptr_eq(last, array)) {
                    arrays.push(array.clone());
                }
                places.push((arrays.len() - 1, *row));
            }
            (Self::Stored { .. }, _) => return Err("a kept column has several types; write CSV in its place".into()),
            (column, Cell::Kept(cell)) => column.push(Cell::Text(&cell.text))?,
            (Self::Texts(texts), Cell::Text(text)) => texts.append_option(Some(text).filter(|text| !text.is_empty())),
            (Self::Texts(texts), Cell::Number(number)) => texts.append_value(number.to_string()),
            (Self::Numbers(numbers), Cell::Number(number)) if !number.is_nan() => numbers.append_value(number),
            (Self::Numbers(numbers), _) => numbers.append_null(),
        }
        Ok(())
    }

    /// The cells since the last call. An Arrow file cannot change its categories between batches, so it gets their values.
    fn take(&mut self, is_parquet: bool) -> std::result::Result<ArrayRef, Fault> {
        Ok(match self {
            Self::Texts(texts) => Arc::new(texts.finish()),
            Self::Numbers(numbers) => Arc::new(numbers.finish()),
            Self::Stored { arrays, places } => {
                let sources = Vec::from_iter(arrays.iter().map(|array| &**array as &dyn Array));
                let cells = interleave(&sources, &std::mem::take(places))?;
                arrays.drain(..arrays.len() - 1);
                match cells.as_any_dictionary_opt().filter(|_| !is_parquet) {
                    Some(categories) => take(categories.values(), categories.keys(), None)?,
                    None => cells,
                }
            }
        })
    }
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
            self.columns.extend(cells.iter().copied().map(Column::like));
        }
        let pushed = self.columns.iter_mut().zip(cells).try_for_each(|(column, &cell)| column.push(cell));
        pushed.map_err(|fault| self.unwritable(fault))?;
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
        let arrays = self.columns.iter_mut().map(|column| column.take(self.is_parquet));
        let arrays = arrays.collect::<std::result::Result<Vec<_>, _>>()?;
        let batch = RecordBatch::try_from_iter_with_nullable(
            self.names.iter().zip(arrays).map(|(name, array)| (name, array, true)),
        )?;
        self.held_rows = 0;
        let mut stage = match self.stage.take().ok_or("an earlier write failed")? {
            Stage::Empty(file) if self.is_parquet => {
                Stage::Parquet(Box::new(ArrowWriter::try_new(file, batch.schema(), Some(properties(&batch)))?))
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

/// Results seldom repeat a value, so only a column of categories is worth the time that a dictionary takes.
fn properties(batch: &RecordBatch) -> WriterProperties {
    let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
    for (field, cells) in batch.schema().fields().iter().zip(batch.columns()) {
        if cells.as_any_dictionary_opt().is_some() {
            properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), true);
        }
    }
    properties.build()
}
