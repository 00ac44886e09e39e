//! Groups element-wise nodes into chains, and orders the resulting steps.
//!
//! A group is known by its leader, which is its last node.

use super::{Chain, Users, totals};
use crate::graph::{Id, Node, Op, Origin};
use crate::program::{Step, Work};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// The most terms in an entry of a product that a chain computes for itself.
const MOST_FUSED_TERMS: usize = 16;

/// Whether a product has operands so thin that computing an entry costs less than storing it and reading it back.
fn is_cheap_product(node: &Node, nodes: &[Node]) -> bool {
    let Op::Product(form) = node.op else { return false };
    let inner = nodes[node.operands[0]].shape.cols;
    !form.transpose_left && inner <= MOST_FUSED_TERMS && inner < node.shape.rows.min(node.shape.cols)
}

fn is_elementwise(op: Op) -> bool {
    matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Broadcast | Op::Mask(_) | Op::Next(_))
}

pub(super) fn is_reduction(op: Op) -> bool {
    matches!(op, Op::Sum | Op::RowMax | Op::FiniteCheck)
}

/// All steps, as near the order of recording as their dependencies allow, which keeps a value's producer and its users
/// close in the cache.
pub(super) fn steps(nodes: &[Node], origins: &[Origin], users: &Users) -> Vec<Step> {
    let follows_total = totals::follows_total(nodes);
    let leaders = chain_leaders(nodes, users, &follows_total);
    let mut groups: BTreeMap<Id, Vec<Id>> = BTreeMap::new();
    for id in users.live().filter(|&id| !nodes[id].op.is_given()) {
        groups.entry(leaders[id]).or_default().push(id);
    }

    let mut steps = BTreeMap::new();
    for (leader, members) in groups {
        let (work, reads, writes) = work_of(nodes, users, members);
        let axes = nodes[leader].axes;
        let origin = origins[leader];
        steps.insert(leader, Step { work, reads, writes, axes, follows_total: follows_total[leader], origin });
    }
    in_dependency_order(steps, &leaders)
}

/// What a group does, with the nodes that it reads and writes.
fn work_of(nodes: &[Node], users: &Users, members: Vec<Id>) -> (Work, Vec<Id>, Vec<Id>) {
    let last = &nodes[members[members.len() - 1]];
    if is_elementwise(last.op) || is_reduction(last.op) {
        let (chain, reads, writes) = Chain::compile(nodes, users, &members);
        return (Work::Chain(chain), reads, writes);
    }
    let is_deferred = matches!(last.op, Op::Total(_)) && last.operands.len() == 2;
    let work = if is_deferred { Work::TotalOfProducts } else { Work::Single(last.op) };
    (work, last.operands.clone(), members)
}

fn in_dependency_order(mut steps: BTreeMap<Id, Step>, leaders: &[Id]) -> Vec<Step> {
    let mut waiting = vec![0; leaders.len()];
    let mut followers = vec![Vec::new(); leaders.len()];
    for (&leader, step) in &steps {
        for source in step.reads.iter().map(|&id| leaders[id]).filter(|source| steps.contains_key(source)) {
            waiting[leader] += 1;
            followers[source].push(leader);
        }
    }
    let mut ready: BinaryHeap<_> = steps.keys().copied().filter(|&leader| waiting[leader] == 0).map(Reverse).collect();
    let mut ordered = Vec::with_capacity(steps.len());
    while let Some(Reverse(leader)) = ready.pop() {
        ordered.extend(steps.remove(&leader));
        for &follower in &followers[leader] {
            waiting[follower] -= 1;
            if waiting[follower] == 0 {
                ready.push(Reverse(follower));
            }
        }
    }
    ordered
}

/// The leader of each node's chain.
///
/// Every node gets a level that rises along each edge which cannot be fused, and a chain joins only nodes of one
/// level. So no path leaves a chain and comes back to it.
fn chain_leaders(nodes: &[Node], users: &Users, follows_total: &[bool]) -> Vec<Id> {
    let fusable = |from: Id, to: Id| {
        let (source, user) = (&nodes[from], &nodes[to]);
        let same_domain = is_reduction(user.op) || (is_elementwise(user.op) && user.shape == source.shape);
        let same_time = source.axes == user.axes && follows_total[from] == follows_total[to];
        (is_elementwise(source.op) || is_cheap_product(source, nodes)) && same_domain && same_time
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
        for &operand in &nodes[id].operands {
            if fusable(operand, id) && levels[operand] == levels[id] {
                chains.join(operand, id);
            }
        }
    }
    chains.into_leaders()
}

/// Disjoint sets of indices, each led by its largest.
struct Sets {
    parents: Vec<usize>,
}

impl Sets {
    fn new(count: usize) -> Self {
        Self { parents: (0..count).collect() }
    }

    /// Merges the set of `earlier` into that of `latest`, which must be the largest index joined so far.
    fn join(&mut self, mut earlier: usize, latest: usize) {
        while earlier != latest {
            let parent = std::mem::replace(&mut self.parents[earlier], latest);
            earlier = if parent == earlier { latest } else { parent };
        }
    }

    fn into_leaders(mut self) -> Vec<usize> {
        for index in (0..self.parents.len()).rev() {
            self.parents[index] = self.parents[self.parents[index]];
        }
        self.parents
    }
}
