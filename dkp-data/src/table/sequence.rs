//! Reads a column of sequences.

use super::Table;
use super::cells::shortened;
use super::rows::Record;
use crate::sequences::{Numbers, Tokeniser, usual_kind};
use crate::storage::Storage;
use dkp_core::{Field, Message, Result, TokenKind, Vocabulary};

#[derive(Debug)]
pub(super) struct SequenceReader {
    pub column: usize,
    tokeniser: Tokeniser,
    storage: Storage,
    /// Those that have been read since they were last taken.
    pub sequences: Vec<Numbers>,
}

impl SequenceReader {
    /// For training. With no `kind`, the first rows settle it.
    pub fn learning(table: &Table, column: usize, kind: Option<TokenKind>, storage: Storage) -> Self {
        let kind = kind.unwrap_or_else(|| usual_kind(table.sample(column)));
        Self { column, tokeniser: Tokeniser::learning(kind), storage, sequences: Vec::new() }
    }

    pub fn of(column: usize, vocabulary: &Vocabulary) -> Self {
        Self { column, tokeniser: Tokeniser::of(vocabulary), storage: Storage::default(), sequences: Vec::new() }
    }

    pub fn read(&mut self, table: &Table, record: &Record) -> Result<()> {
        let numbers = self.tokeniser.encode(&record.text(self.column));
        let numbers = numbers.map_err(|fault| table.cell_error(record, self.column, fault))?;
        self.sequences.push(self.storage.keep(&numbers));
        Ok(())
    }

    pub fn field(&self, table: &Table) -> Field {
        self.tokeniser.field(table.names[self.column].clone(), &self.sequences)
    }

    pub fn warnings(&self, table: &Table) -> Vec<Message> {
        self.tokeniser.warnings(&shortened(&table.names[self.column]))
    }
}
