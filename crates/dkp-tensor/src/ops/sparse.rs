//! Products with a constant sparse matrix.

use super::Direction;
use crate::band::Band;
use crate::graph::Op;
use crate::recording::with_graph;
use crate::{Shape, Var};
use std::sync::Arc;

/// A constant matrix of which only the entries that are not zero are stored. Clones share them.
#[derive(Clone, Debug)]
pub struct Sparse {
    cols: usize,
    /// Where each row's entries start, and then where the last row's end.
    starts: Arc<[usize]>,
    entries: Arc<[(usize, f64)]>,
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
        entries.iter().all(|&(col, _)| col < cols).then(|| Self {
            cols,
            starts: starts.into(),
            entries: entries.into(),
        })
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
        let index = with_graph(|graph| {
            graph.sparse.iter().position(|known| Arc::ptr_eq(&known.starts, &self.starts)).unwrap_or_else(|| {
                graph.sparse.push(self.clone());
                graph.sparse.len() - 1
            })
        });
        let shape = Shape { cols: right.cols(), ..self.shape() };
        Var::record(Op::Sparse(index.unwrap_or_default(), Direction::Forward), &[right], shape, Band::FULL)
    }

    /// The (column, value) pairs of each row.
    pub fn rows(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        self.starts.windows(2).map(|ends| &self.entries[ends[0]..ends[1]])
    }

    pub(crate) fn stored(&self) -> usize {
        self.entries.len()
    }
}

pub(super) fn adjoint(index: usize, direction: Direction, node: Var, adjoint: Var) -> Var {
    let reversed = if direction == Direction::Forward { Direction::Transposed } else { Direction::Forward };
    Var::record(Op::Sparse(index, reversed), &[adjoint], node.operand(0).shape(), Band::FULL)
}
