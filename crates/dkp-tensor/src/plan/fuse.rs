//! Groups element-wise nodes into chains, and orders the resulting steps.

use super::strands::Sets;
use super::{Chain, Phase, Step, Users, Work};
use crate::graph::{Graph, Id, Node, Op};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

pub(super) fn is_elementwise(op: Op) -> bool {
    matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Broadcast | Op::Mask(_) | Op::Next(_))
}

pub(super) fn is_reduction(op: Op) -> bool {
    matches!(op, Op::Sum | Op::RowMax | Op::FiniteCheck)
}

/// All steps, by phase and then as near the order of recording as their dependencies allow, which keeps a value's
/// producer and its users close in the cache.
pub(super) fn schedule(graph: &Graph, users: &Users, phases: &[Phase]) -> Vec<Step> {
    let leaders = chain_leaders(&graph.nodes, users, phases);
    let mut groups: BTreeMap<Id, Vec<Id>> = BTreeMap::new();
    for id in users.live().filter(|&id| !graph.nodes[id].op.is_given()) {
        groups.entry(leaders[id]).or_default().push(id);
    }
    let mut steps: BTreeMap<Id, Step> =
        groups.iter().map(|(&leader, members)| (leader, step(graph, users, members, phases[leader]))).collect();

    let mut waiting = vec![0; graph.nodes.len()];
    let mut followers = vec![Vec::new(); graph.nodes.len()];
    for (&leader, step) in &steps {
        for source in step.reads.iter().map(|&id| leaders[id]).filter(|source| groups.contains_key(source)) {
            waiting[leader] += 1;
            followers[source].push(leader);
        }
    }
    let entry = |leader: Id| Reverse((phases[leader], leader));
    let mut ready: BinaryHeap<_> = groups.keys().copied().filter(|&leader| waiting[leader] == 0).map(entry).collect();
    let mut ordered = Vec::with_capacity(steps.len());
    while let Some(Reverse((_, leader))) = ready.pop() {
        ordered.extend(steps.remove(&leader));
        for &follower in &followers[leader] {
            waiting[follower] -= 1;
            if waiting[follower] == 0 {
                ready.push(entry(follower));
            }
        }
    }
    ordered
}

fn step(graph: &Graph, users: &Users, members: &[Id], phase: Phase) -> Step {
    let (first, origin) = (&graph.nodes[members[0]], graph.origins[members[members.len() - 1]]);
    if is_elementwise(first.op) || is_reduction(first.op) {
        let (chain, reads, writes) = Chain::compile(&graph.nodes, users, members);
        return Step { work: Work::Chain(chain), reads, writes, phase, strand: 0, origin };
    }
    let deferred = matches!(first.op, Op::Total(_)) && first.operands.len() == 2;
    let work = if deferred { Work::TotalOfProducts } else { Work::Single(first.op) };
    Step { work, reads: first.operands.clone(), writes: members.to_vec(), phase, strand: 0, origin }
}

/// The last node of each node's chain.
///
/// Every node gets a level that rises along each edge which cannot be fused, and a chain joins only nodes of one
/// level. So no path leaves a chain and comes back to it.
fn chain_leaders(nodes: &[Node], users: &Users, phases: &[Phase]) -> Vec<Id> {
    let fusable = |from: Id, to: Id| {
        let same_domain =
            is_reduction(nodes[to].op) || (is_elementwise(nodes[to].op) && nodes[to].shape == nodes[from].shape);
        is_elementwise(nodes[from].op) && same_domain && phases[from] == phases[to]
    };
    let mut levels = vec![0_usize; nodes.len()];
    for id in users.live() {
        let after = |&operand: &Id| levels[operand] + usize::from(!fusable(operand, id));
        levels[id] = nodes[id].operands.iter().map(after).max().unwrap_or(0);
    }
    // A node whose operands are ready early would stand alone, so move it down to its first user's chain.
    for id in users.live().rev() {
        let latest = users.of[id].iter().map(|&user| levels[user] - usize::from(!fusable(id, user))).min();
        if let Some(level) = latest
            && users.of[id].iter().any(|&user| fusable(id, user) && levels[user] == level)
        {
            levels[id] = level;
        }
    }

    let mut chains = Sets::new(nodes.len());
    for id in users.live() {
        let joined =
            nodes[id].operands.iter().filter(|&&operand| fusable(operand, id) && levels[operand] == levels[id]);
        joined.for_each(|&operand| chains.join(operand, id));
    }
    chains.into_leaders()
}
