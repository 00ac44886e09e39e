//! Finds the chains whose upper triangle nobody needs, such as a kernel matrix that is only factorised.

use super::{Chain, Code, Reduction, Users};
use crate::graph::{Id, Node, Op};
use crate::program::{Step, Work};

/// Marks each chain over a square that may skip its upper triangle, because all that it writes is zero there, or is
/// read only by steps that skip it too.
pub(super) fn narrow(nodes: &[Node], users: &Users, steps: &mut [Step]) {
    let mut needed_whole = users.is_root.clone();
    for step in steps.iter_mut().rev() {
        let reads_lower_only = match &mut step.work {
            Work::Single(op) => matches!(op, Op::Cholesky | Op::Diagonal | Op::Mirror),
            Work::TotalOfProducts => false,
            Work::Chain(chain) => {
                chain.lower_only = may_skip_upper(chain, &step.writes, nodes, &needed_whole);
                chain.lower_only
            }
        };
        for &id in &step.reads {
            let is_square = nodes[id].shape.rows == nodes[id].shape.cols;
            needed_whole[id] |= !(reads_lower_only && is_square);
        }
    }
}

fn may_skip_upper(chain: &Chain, writes: &[Id], nodes: &[Node], needed_whole: &[bool]) -> bool {
    let upper_is_unneeded = |&id: &Id| match nodes[id].op {
        Op::Sum | Op::FiniteCheck => nodes[nodes[id].operands[0]].band.is_lower(),
        _ => nodes[id].band.is_lower() || !needed_whole[id],
    };
    let has_maximum = chain.instructions.iter().any(|line| line.code == Code::Reduce(Reduction::RowMax));
    chain.domain.rows == chain.domain.cols && !has_maximum && writes.iter().all(upper_is_unneeded)
}
