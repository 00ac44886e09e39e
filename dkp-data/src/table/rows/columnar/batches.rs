//! Parquet and Arrow files, a batch of rows at a time.

use super::cells::{Column, column};
use super::pandas::Pandas;
use super::parquet_file;
use crate::bytes::Bytes;
use crate::table::cells::shortened_to;
use crate::table::listed;
use crate::table::rows::{Declared, Fault, Frame, Record, Rows, guarded};
use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader, new_empty_array};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use dkp_core::{Message, message};
use std::fmt::Display;
use std::fs::File;
use std::sync::Arc;

/// A damaged file can put any amount of itself into a cause.
const LONGEST_CAUSE: usize = 300;

/// Some rows.
pub(super) struct Batch {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
}

impl From<RecordBatch> for Batch {
    fn from(batch: RecordBatch) -> Self {
        Self { columns: batch.columns().to_vec(), rows: batch.num_rows() }
    }
}

pub(super) type BatchResults = Box<dyn Iterator<Item = Result<Batch, Fault>> + Send>;

/// An open file, or a folder of them.
pub(super) struct Columnar {
    pub schema: SchemaRef,
    pub batches: BatchResults,
}

pub(super) struct Batches {
    source: Columnar,
    form: String,
    note: Option<Message>,
    pandas: Pandas,
    /// The columns of the present batch, as they are stored and as cells, with its rows that are left.
    arrays: Arc<[ArrayRef]>,
    columns: Vec<Option<Column>>,
    rows: std::ops::Range<usize>,
    done: usize,
}

impl Batches {
    pub fn new(form: String, source: Columnar, note: Option<Message>) -> Self {
        let pandas = Pandas::of(&source.schema);
        Self { source, form, note, pandas, arrays: Arc::new([]), columns: Vec::new(), rows: 0..0, done: 0 }
    }

    pub fn of_parquet(file: File) -> Result<Self, Fault> {
        Ok(Self::new("from Parquet".into(), parquet_file::open(file)?, None))
    }

    pub fn of_file(file: File) -> Result<Self, Fault> {
        Self::of_arrow("from Arrow", || FileReader::try_new_buffered(file, None))
    }

    pub fn of_stream(bytes: Bytes) -> Result<Self, Fault> {
        Self::of_arrow("from an Arrow stream", || StreamReader::try_new_buffered(bytes, None))
    }

    fn of_arrow<Reader: RecordBatchReader + Send + 'static>(
        form: &str,
        open: impl FnOnce() -> Result<Reader, ArrowError>,
    ) -> Result<Self, Fault> {
        let reader = guarded(damaged, || open().map_err(unreadable))?;
        let schema = reader.schema();
        let batches = Box::new(reader.map(|batch| batch.map(Batch::from).map_err(unreadable)));
        Ok(Self::new(form.into(), Columnar { schema, batches }, None))
    }

    fn read_unguarded(&mut self, record: &mut Record) -> Result<bool, Fault> {
        let row = loop {
            if let Some(row) = self.rows.next() {
                break row;
            }
            let Some(batch) = self.source.batches.next().transpose()? else { return Ok(false) };
            (self.columns, self.rows) = (batch.columns.iter().map(column).collect(), 0..batch.rows);
            self.arrays = batch.columns.into();
        };
        self.done += 1;
        record.begin(self.done);
        record.origin = Some((self.arrays.clone(), row));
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

    fn form(&self) -> Message {
        self.form.as_str().into()
    }

    fn frame(&self) -> Frame {
        Frame::Named(self.source.schema.fields().iter().map(|field| field.name().clone()).collect())
    }

    fn declared(&self, column: usize) -> Declared {
        match self.source.schema.field(column).data_type() {
            DataType::Dictionary(..) => Declared::Categories,
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Declared::Text,
            _ => Declared::Nothing,
        }
    }

    fn is_index(&self, column: usize) -> bool {
        self.pandas.is_index(self.source.schema.field(column).name())
    }

    fn notes(&self) -> Vec<Message> {
        let is_unread = |kind| guarded(damaged, || Ok(column(&new_empty_array(kind)).is_none())).unwrap_or(true);
        let fields = self.source.schema.fields().iter();
        let unread = Vec::from_iter(fields.filter(|field| is_unread(field.data_type())));
        let note = unread.first().map(|first| {
            let names = listed(&Vec::from_iter(unread.iter().map(|field| field.name())), 8);
            let kind = shortened_to(&first.data_type().to_string(), LONGEST_CAUSE);
            message!(
                "cells of a type that is no number, date or text, such as {kind}, are taken as missing, in {names}"
            )
        });
        self.note.iter().cloned().chain(note).collect()
    }
}

pub(super) fn unreadable(cause: impl Display) -> Fault {
    let cause = shortened_to(&cause.to_string(), LONGEST_CAUSE);
    Fault::File(message!("this Parquet or Arrow file cannot be read ({cause}); save it again, as plain Parquet or CSV"))
}

pub(super) fn damaged() -> Fault {
    unreadable("it is damaged")
}
