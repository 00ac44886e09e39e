//! Attention within runs of rows. It is one op, so that its weights are never stored and its cost follows the runs' own lengths.

use crate::band::Band;
use crate::graph::Op;
use crate::{Shape, Var};
use std::ops::Range;

impl Var {
    /// A V, with A\[r, r′\] ∝ exp(q_r · k_r′ + b(r′ − r)) over the rows r′ of the run that r is in. These are the queries.
    ///
    /// The last column of `values` holds the variances of independent terms, and so is weighed by A². `biases` is a column of
    /// odd length with b(0) in its middle, whose ends serve for all greater offsets. A run is a series of rows with
    /// one number in the column `runs`. Rows whose number is negative are in none, and get zeros.
    pub fn attend(self, keys: Self, values: Self, biases: Self, runs: Self) -> Self {
        let fits = keys.shape() == self.shape()
            && values.rows() == self.rows()
            && runs.shape() == (self.rows(), 1).into()
            && (biases.rows() % 2, biases.cols()) == (1, 1);
        if !fits {
            let [q, k, v, b, r] = [self, keys, values, biases, runs].map(Var::shape);
            return Self::invalid(format!(
                "attention needs queries ({q}) like its keys ({k}), values ({v}) and a run ({r}) for each, and a column with an \
                 odd number of biases ({b})"
            ));
        }
        Self::record(Op::Attend, &[self, keys, values, biases, runs], values.shape(), Band::FULL)
    }
}

/// All four adjoints come from one node, in which each query has its own share of those of the biases.
pub(super) fn adjoint(node: Var, adjoint: Var, position: usize) -> Var {
    let [queries, keys, values, biases, runs] = [0, 1, 2, 3, 4].map(|position| node.operand(position));
    let widths = [queries.cols(), keys.cols(), values.cols(), biases.rows()];
    let shape = Shape { rows: node.rows(), cols: widths.iter().sum() };
    let operands = [queries, keys, values, biases, runs, adjoint.broadcast(node.shape())];
    let start = widths[..position].iter().sum();
    let own = Var::record(Op::AttendAdjoint, &operands, shape, Band::FULL).columns(start..start + widths[position]);
    if position == 3 { own.column_sums().t() } else { own }
}

/// The rows of each run, given every row's number.
pub(crate) fn runs<T: PartialOrd>(numbers: &[T], zero: T) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    numbers.chunk_by(|a, b| a == b).filter_map(move |run| {
        end += run.len();
        (run[0] >= zero).then_some(end - run.len()..end)
    })
}

/// The place among `count` biases of the one that a `query` has for a `key`.
pub(crate) fn bias_place(query: usize, key: usize, count: usize) -> usize {
    (key + count / 2).saturating_sub(query).min(count - 1)
}
