//! Parquet and Arrow files, a batch of rows at a time.

use super::arrow_cells::{Column, column};
use super::{Fault, Frame, Record, Rows, guarded};
use crate::bytes::Bytes;
use crate::table::listed;
use arrow_array::{RecordBatchReader, new_empty_array};
use arrow_ipc::reader::{FileReader, StreamReader};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use std::fmt::Display;
use std::fs::File;

const BATCH_VALUES: usize = 1 << 18;

pub(super) struct Batches {
    reader: Box<dyn RecordBatchReader + Send>,
    form: &'static str,
    /// The columns of the present batch, with its rows that are left.
    columns: Vec<Option<Column>>,
    rows: std::ops::Range<usize>,
    done: usize,
}

impl Batches {
    pub fn of_parquet(file: File) -> Result<Self, Fault> {
        Self::new("from Parquet", || {
            let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
            let rows = (BATCH_VALUES / builder.schema().fields().len().max(1)).max(1);
            builder.with_batch_size(rows).build()
        })
    }

    pub fn of_file(file: File) -> Result<Self, Fault> {
        Self::new("from Arrow", || FileReader::try_new_buffered(file, None))
    }

    pub fn of_stream(bytes: Bytes) -> Result<Self, Fault> {
        Self::new("from an Arrow stream", || StreamReader::try_new_buffered(bytes, None))
    }

    fn new<Reader: RecordBatchReader + Send + 'static, Cause: Display>(
        form: &'static str,
        open: impl FnOnce() -> Result<Reader, Cause>,
    ) -> Result<Self, Fault> {
        let reader = Box::new(guarded(damaged, || open().map_err(unreadable))?);
        Ok(Self { reader, form, columns: Vec::new(), rows: 0..0, done: 0 })
    }

    fn read_unguarded(&mut self, record: &mut Record) -> Result<bool, Fault> {
        let row = loop {
            if let Some(row) = self.rows.next() {
                break row;
            }
            let Some(batch) = self.reader.next().transpose().map_err(unreadable)? else { return Ok(false) };
            (self.columns, self.rows) = (batch.columns().iter().map(column).collect(), 0..batch.num_rows());
        };
        self.done += 1;
        record.begin(self.done);
        for column in &self.columns {
            match column {
                Some(push) => push(row, record),
                None => record.cells.push_field(""),
            }
        }
        Ok(true)
    }
}

impl Rows for Batches {
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        guarded(damaged, || self.read_unguarded(record))
    }

    fn form(&self) -> String {
        self.form.into()
    }

    fn frame(&self) -> Frame {
        Frame::Named(self.reader.schema().fields().iter().map(|field| field.name().clone()).collect())
    }

    fn notes(&self) -> Vec<String> {
        let schema = self.reader.schema();
        let is_unread = |kind| guarded(damaged, || Ok(column(&new_empty_array(kind)).is_none())).unwrap_or(true);
        let unread: Vec<&String> =
            schema.fields().iter().filter(|field| is_unread(field.data_type())).map(|field| field.name()).collect();
        let note = || format!("cells that are lists, records or bytes are taken as missing, in {}", listed(&unread, 8));
        (!unread.is_empty()).then(note).into_iter().collect()
    }
}

fn unreadable(cause: impl Display) -> Fault {
    let cause = crate::table::cells::shortened(&cause.to_string());
    Fault::File(format!(
        "this Parquet or Arrow file cannot be read ({cause}); save it again, with Snappy, zstd or no compression"
    ))
}

fn damaged() -> Fault {
    unreadable("it is damaged")
}
