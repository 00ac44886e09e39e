//! One number for each cell of a table's input columns.

use crate::storage::{Storage, Stored};
use ndarray::{Array1, Array2, Axis, CowArray, Ix1};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) enum Cells {
    InMemory(Array2<f64>),
    Stored {
        pieces: Arc<[Piece]>,
        /// The rows of the pieces that these are.
        rows: Vec<usize>,
    },
}

/// Consecutive rows, as many in each piece but the last. They are kept twice, so that a row and a column are both quick to read.
#[derive(Debug)]
pub(crate) struct Piece {
    columns: Vec<Stored<f64>>,
    row_after_row: Stored<f64>,
}

impl Cells {
    /// There is at least one column, and all are cut into pieces alike.
    pub fn of_stored_columns(columns: &[Vec<Stored<f64>>], storage: &Storage) -> Self {
        let piece = |index: usize| {
            let columns = Vec::from_iter(columns.iter().map(|pieces| pieces[index].clone()));
            let mut row_after_row = vec![0.0; columns[0].len() * columns.len()];
            for (place, column) in columns.iter().enumerate() {
                let cells = row_after_row[place..].iter_mut().step_by(columns.len());
                cells.zip(column.read()).for_each(|(cell, value)| *cell = value);
            }
            Piece { columns, row_after_row: storage.keep(&row_after_row) }
        };
        let count = columns[0].iter().map(Stored::len).sum();
        Self::Stored { pieces: (0..columns[0].len()).map(piece).collect(), rows: (0..count).collect() }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::InMemory(cells) => cells.nrows(),
            Self::Stored { rows, .. } => rows.len(),
        }
    }

    pub fn row(&self, row: usize) -> CowArray<'_, f64, Ix1> {
        match self {
            Self::InMemory(cells) => cells.row(row).into(),
            Self::Stored { pieces, rows } => {
                let (width, piece_rows) = (pieces[0].columns.len(), pieces[0].columns[0].len());
                let start = rows[row] % piece_rows * width;
                Array1::from(pieces[rows[row] / piece_rows].row_after_row.read_part(start..start + width)).into()
            }
        }
    }

    pub fn column(&self, column: usize) -> CowArray<'_, f64, Ix1> {
        match self {
            Self::InMemory(cells) => cells.column(column).into(),
            Self::Stored { pieces, rows } => {
                let all = Vec::from_iter(pieces.iter().flat_map(|piece| piece.columns[column].read()));
                Array1::from_iter(rows.iter().map(|&row| all[row])).into()
            }
        }
    }

    pub fn select(&self, chosen: &[usize]) -> Self {
        match self {
            Self::InMemory(cells) => Self::InMemory(cells.select(Axis(0), chosen)),
            Self::Stored { pieces, rows } => {
                Self::Stored { pieces: pieces.clone(), rows: chosen.iter().map(|&row| rows[row]).collect() }
            }
        }
    }
}
