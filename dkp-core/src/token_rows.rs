//! Which token of which sequence each row of a Gram matrix is.

use crate::{Context, Var};

/// The rows of a Gram matrix over [sequences](crate::Layout::Sequences). A sequence's tokens are successive rows, in their
/// order. Other rows are padding, whose values must be finite and must reach no sequence.
#[derive(Clone, Copy, Debug)]
pub struct TokenRows {
    numbers: Var,
    sequences: Var,
    positions: Var,
    /// A row for each sequence.
    batch: Var,
}

impl TokenRows {
    /// The rows that a session feeds. `columns` has the token's number, its sequence and its position.
    pub fn packed(columns: Var, batch: Var) -> Self {
        let [numbers, sequences, positions] = [0, 1, 2].map(|column| columns.columns(column..column + 1));
        Self { numbers, sequences, positions, batch }
    }

    /// A row for each of the last `length` columns of each row of `batch`.
    pub(crate) fn padded(batch: Var, length: usize) -> Self {
        let rows = batch.rows().saturating_mul(length);
        let numbers = batch.columns(batch.cols().saturating_sub(length)..batch.cols()).t().reshape((rows, 1));
        let sequences = numbers.select(Var::from_fn((rows, 1), |row, _| (row / length) as f64), -1.0);
        Self { numbers, sequences, positions: Var::from_fn((rows, 1), |row, _| (row % length) as f64), batch }
    }

    /// Each row's number in the [`Vocabulary`](crate::Vocabulary), which is zero for padding.
    pub fn numbers(&self) -> Var {
        self.numbers
    }

    /// The place of each row's sequence in the batch, or −1 for padding. These are the runs for [`Var::attend`].
    pub fn sequences(&self) -> Var {
        self.sequences
    }

    /// The tokens before each row in its sequence.
    pub fn positions(&self) -> Var {
        self.positions
    }

    /// The tokens after each row in its sequence.
    pub fn positions_from_end(&self) -> Var {
        self.spread(self.lengths()) - self.positions - 1.0
    }

    /// One for a token, and zero for padding.
    pub fn mask(&self) -> Var {
        self.numbers.select(1.0, 0.0)
    }

    /// The tokens in each sequence. A place in the batch that has no sequence counts one, so that this can be divided by.
    pub fn lengths(&self) -> Var {
        self.sum(self.mask()).max(1.0)
    }

    /// For each sequence, the sum of its rows of `values`.
    pub fn sum(&self, values: Var) -> Var {
        values.scatter(self.sequences, self.batch.rows())
    }

    /// For each token, its sequence's row of `values`; zeros for padding.
    pub fn spread(&self, values: Var) -> Var {
        values.gather(self.sequences)
    }

    /// For each token, the row of `values` that is `offset` further on in its sequence; zeros where there is none.
    pub fn shifted(&self, values: Var, offset: isize) -> Var {
        let (rows, distance) = (values.rows(), offset.unsigned_abs());
        if distance >= rows {
            return Var::full(values.shape(), 0.0);
        }
        let (from, to, room) = match offset {
            0.. => (distance..rows, 0, self.positions_from_end()),
            _ => (0..rows - distance, distance, self.positions),
        };
        let moved = values.block(from, 0..values.cols()).pad(values.shape(), to, 0);
        moved * (room - distance as f64 + 0.5).select(self.mask(), 0.0)
    }

    /// The preprocessed inputs that each sequence has beside its tokens, if there are any.
    pub fn other_columns(&self, cx: &Context) -> Option<Var> {
        let count = self.batch.cols().checked_sub(cx.signature().layout().token_columns()?)?;
        (count > 0).then(|| self.batch.columns(0..count))
    }
}

impl Context {
    /// The rows of a Gram matrix over sequences, if the data are sequences.
    pub fn token_rows(&self) -> Option<TokenRows> {
        self.reads_tokens.set(true);
        self.token_rows.get()
    }

    /// Gives the rows of tokens, in place of a row for every column of the batch.
    pub fn with_token_rows(self, rows: Option<TokenRows>) -> Self {
        Self { token_rows: rows.into(), ..self }
    }

    /// Takes the rows of tokens from `batch` itself, unless they have been given.
    pub(crate) fn lay_out_tokens(&self, batch: Var) {
        if self.token_rows.get().is_none() {
            self.token_rows.set(self.signature.layout().token_columns().map(|length| TokenRows::padded(batch, length)));
        }
    }
}
