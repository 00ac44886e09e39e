//! Finds the chains whose upper triangle nobody needs, such as a kernel matrix that is only factorised.

use super::{Code, Step, Users, Work};
use crate::graph::{Node, Op};

/// Marks each chain over a square that may skip its upper triangle, because all that it writes is zero there, or is
/// read only by steps that skip it too.
pub(super) fn narrow(nodes: &[Node], users: &Users, steps: &mut [Step]) {
    let mut needed_whole = users.is_output.clone();
    for step in steps.iter_mut().rev() {
        let reads_lower_only = match &mut step.work {
            Work::Single(op) => matches!(op, Op::Cholesky | Op::Diagonal | Op::Mirror),
            Work::TotalOfProducts | Work::AddInTurn => false,
            Work::Chain(chain) => {
                let can_skip = |&id: &usize| match nodes[id].op {
                    Op::Sum => nodes[nodes[id].operands[0]].band.is_lower(),
                    _ => nodes[id].band.is_lower() || !needed_whole[id],
                };
                let has_maximum =
                    chain.instructions.iter().any(|line| line.code == Code::Reduce(super::Reduction::RowMax));
                chain.lower_only =
                    chain.domain.rows == chain.domain.cols && !has_maximum && step.writes.iter().all(can_skip);
                chain.lower_only
            }
        };
        step.reads
            .iter()
            .for_each(|&id| needed_whole[id] |= !reads_lower_only || nodes[id].shape.rows != nodes[id].shape.cols);
    }
}
