//! How rows are cut into chunks.

use dkp_core::Var;
use dkp_tensor::Axes;
use std::ops::Range;

/// How the rows of one run reach the program.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub chunks: usize,
    pub per_chunk: usize,
    /// The chunks of a batch that come before these, and that other ranks take.
    pub first_chunk: usize,
    /// The axes of an input that has a row for each data row.
    pub axes: Axes,
    pub is_streamed: bool,
    /// The tokens that a chunk has room for, if the rows are sequences.
    pub tokens: Option<usize>,
}

impl Rows {
    /// One matrix, so that a result can join its rows, or be differentiated with respect to them.
    pub fn together(rows: usize) -> Self {
        Self { chunks: 1, per_chunk: rows, first_chunk: 0, axes: Axes::NONE, is_streamed: false, tokens: None }
    }

    /// Chunks that are all computed in every run, and that results can be totalled over.
    pub fn in_chunks(chunks: usize, per_chunk: usize) -> Self {
        Self { chunks, per_chunk, first_chunk: 0, axes: Axes::CHUNK, is_streamed: false, tokens: None }
    }

    /// Chunks that stream past the work at the inducing points, which is kept from one run to the next.
    pub fn streamed(chunks: usize, per_chunk: usize) -> Self {
        Self { is_streamed: true, ..Self::in_chunks(chunks, per_chunk) }
    }

    /// An input of the open recording, with a row for each data row.
    pub fn input(self, columns: usize) -> Var {
        Var::input((self.per_chunk, columns), self.axes)
    }

    /// Only some of the chunks.
    pub fn part(self, chunks: Range<usize>) -> Self {
        Self { chunks: chunks.len(), first_chunk: chunks.start, ..self }
    }

    /// Gives each chunk room for this many tokens.
    pub fn with_tokens(self, tokens: Option<usize>) -> Self {
        Self { tokens, ..self }
    }

    /// Splits `total` rows, which are not sequences, into those of each run.
    pub fn runs(self, total: usize) -> impl Iterator<Item = Range<usize>> {
        Self::together(self.chunks * self.per_chunk).chunks_of(total)
    }

    /// Splits the `total` rows of one such run into those of each chunk.
    pub fn chunks_of(self, total: usize) -> impl Iterator<Item = Range<usize>> {
        self.split(total, |_| 0)
    }

    /// Splits `count` rows into chunks that each take as many as they have room for. Only sequences are asked their `length`.
    pub fn split(self, count: usize, length: impl Fn(usize) -> usize) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let mut end = count.min(start + self.per_chunk);
            if let Some(room) = self.tokens {
                let mut taken = 0;
                let overflows = |&row: &usize| {
                    taken += length(row);
                    taken > room
                };
                end = (start..end).find(overflows).unwrap_or(end);
            }
            (start < end).then(|| std::mem::replace(&mut start, end)..end)
        })
    }
}
