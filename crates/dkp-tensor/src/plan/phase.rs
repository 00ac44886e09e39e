//! When each node runs.

use super::Users;
use crate::graph::{Graph, Op};
use crate::{Axis, Error, Result};

/// The parts of a run, in order:
///
/// ```text
/// in parallel, for each strand: Prologue
/// in parallel, for each inner:  InnerBefore
/// in parallel, for each outer:  OuterBefore, then Body for each inner in turn, then OuterAfter
/// in parallel, for each inner:  InnerAfter
/// in parallel, for each strand: Epilogue
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Prologue,
    InnerBefore,
    OuterBefore,
    Body,
    OuterAfter,
    InnerAfter,
    Epilogue,
}

impl Phase {
    /// One phase of each group that ends before the next begins. The body stands for the whole of an outer task.
    pub const STAGES: [Self; 5] = [Self::Prologue, Self::InnerBefore, Self::Body, Self::InnerAfter, Self::Epilogue];

    /// Whether it is the same for all draws and chunks.
    pub fn runs_once(self) -> bool {
        matches!(self, Self::Prologue | Self::Epilogue)
    }

    /// Whether both phases run within one task, which can then pass values in its own scratch memory.
    pub fn shares_task(self, other: Self) -> bool {
        let in_outer_task = |phase| (Self::OuterBefore..=Self::OuterAfter).contains(&phase);
        self == other || (in_outer_task(self) && in_outer_task(other))
    }
}

/// The earliest phase in which each node can be computed.
pub(super) fn assign(graph: &Graph, users: &Users, outer: Axis) -> Result<Vec<Phase>> {
    let inner = outer.other();
    let mut phases = vec![Phase::Prologue; graph.nodes.len()];
    // A running total is added to in the body, but is whole only afterwards.
    let mut ready = phases.clone();
    for id in users.live() {
        let node = &graph.nodes[id];
        let earliest = node.operands.iter().map(|&operand| ready[operand]).max().unwrap_or(Phase::Prologue);
        let is_total = matches!(node.op, Op::Total(_));
        let choices: &[Phase] = match (node.axes.contains(outer), node.axes.contains(inner), is_total) {
            (true, true, _) | (true, false, true) => &[Phase::Body],
            (true, false, false) => &[Phase::OuterBefore, Phase::OuterAfter],
            (false, true, false) => &[Phase::InnerBefore, Phase::InnerAfter],
            (false, true, true) => &[Phase::InnerAfter],
            (false, false, false) => &[Phase::Prologue, Phase::Epilogue],
            (false, false, true) => &[Phase::Epilogue],
        };
        phases[id] = *choices.iter().find(|&&phase| phase >= earliest).ok_or_else(|| Error::Invalid {
            place: graph.labels[graph.origins[id].label].clone(),
            message: "a total over draws or chunks feeds work that varies along them; use totals only at the end"
                .into(),
        })?;
        ready[id] = if is_total && phases[id] == Phase::Body { Phase::OuterAfter } else { phases[id] };
    }
    Ok(phases)
}
