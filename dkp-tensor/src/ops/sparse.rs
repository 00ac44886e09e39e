//! Products with a constant sparse matrix.

use crate::band::Band;
use crate::graph::Op;
use crate::recording::with_graph;
use crate::{Shape, Var};
use std::sync::{Arc, OnceLock};

/// A constant matrix of which only the entries that are not zero are stored. Clones share them.
#[derive(Clone, Debug)]
pub struct Sparse {
    cols: usize,
    /// Where each row's entries start, and then where the last row's end.
    starts: Arc<[usize]>,
    entries: Arc<[(usize, f64)]>,
    /// Made when a gradient first needs it.
    transposed: Arc<OnceLock<Sparse>>,
}

impl Sparse {
    /// The matrix with `cols` columns whose rows hold these (column, value) pairs; `None` if a column is out of range.
    pub fn from_rows(
        cols: usize,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = (usize, f64)>>,
    ) -> Option<Self> {
        let (mut starts, mut entries) = (vec![0], Vec::new());
        for row in rows {
            entries.extend(row);
            starts.push(entries.len());
        }
        entries.iter().all(|&(col, _)| col < cols).then(|| Self::of_parts(cols, starts, entries))
    }

    fn of_parts(cols: usize, starts: Vec<usize>, entries: Vec<(usize, f64)>) -> Self {
        Self { cols, starts: starts.into(), entries: entries.into(), transposed: Arc::default() }
    }

    /// The rows and columns.
    pub fn shape(&self) -> Shape {
        Shape { rows: self.starts.len() - 1, cols: self.cols }
    }

    /// The product with a dense matrix.
    pub fn dot(&self, right: Var) -> Var {
        if right.rows() != self.cols {
            return Var::invalid(format!("a sparse {} matrix cannot multiply a {} one", self.shape(), right.shape()));
        }
        // Columns are contiguous, so mixing them is several times faster than mixing rows, even with the two transposes.
        self.mix_columns(right.t()).t()
    }

    /// X Sᵀ.
    fn mix_columns(&self, dense: Var) -> Var {
        let index = with_graph(|graph| {
            graph.sparse.iter().position(|known| Arc::ptr_eq(&known.starts, &self.starts)).unwrap_or_else(|| {
                graph.sparse.push(self.clone());
                graph.sparse.len() - 1
            })
        });
        let shape = Shape { rows: dense.rows(), cols: self.shape().rows };
        Var::record(Op::Sparse(index.unwrap_or_default()), &[dense], shape, Band::FULL)
    }

    /// The (column, value) pairs of each row.
    pub fn rows(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        self.starts.windows(2).map(|ends| &self.entries[ends[0]..ends[1]])
    }

    pub(crate) fn row(&self, index: usize) -> &[(usize, f64)] {
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }

    pub(crate) fn stored(&self) -> usize {
        self.entries.len()
    }

    fn transposed(&self) -> &Self {
        self.transposed.get_or_init(|| {
            let mut starts = vec![0; self.cols + 1];
            for &(col, _) in self.entries.iter() {
                starts[col + 1] += 1;
            }
            for col in 0..self.cols {
                starts[col + 1] += starts[col];
            }
            let mut next_free = starts.clone();
            let mut entries = vec![(0, 0.0); self.stored()];
            for (row, row_entries) in self.rows().enumerate() {
                for &(col, value) in row_entries {
                    entries[next_free[col]] = (row, value);
                    next_free[col] += 1;
                }
            }
            Self::of_parts(self.shape().rows, starts, entries)
        })
    }
}

/// For Y = X Sᵀ, the adjoint of X is that of Y times S.
pub(super) fn adjoint(index: usize, adjoint: Var) -> Var {
    match with_graph(|graph| graph.sparse[index].clone()) {
        Some(sparse) => sparse.transposed().mix_columns(adjoint),
        None => adjoint,
    }
}
