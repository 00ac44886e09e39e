//! What the planner does about totals over draws and chunks.

use super::Users;
use crate::graph::{Node, Op};
use crate::{Axes, Axis, Error, Program, Result};

/// Refuses a program in which something varies along an axis that a total before it no longer has.
pub(super) fn check_order(program: &Program, users: &Users) -> Result<()> {
    let mut allowed = vec![Axes::DRAW | Axes::CHUNK; program.nodes.len()];
    for id in users.live() {
        let node = &program.nodes[id];
        for &operand in &node.operands {
            allowed[id] = allowed[id].intersect(allowed[operand]);
        }
        if allowed[id] | node.axes != allowed[id] {
            let message = "a total over draws or chunks feeds work that varies along them; use totals only at the end";
            return Err(Error::Invalid { place: program.place(id).into(), message: message.into() });
        }
        if matches!(node.op, Op::Total(_)) {
            allowed[id] = node.axes;
        }
    }
    Ok(())
}

/// Whether each node is a total or needs one.
pub(super) fn follows_total(nodes: &[Node]) -> Vec<bool> {
    let mut follows = Vec::with_capacity(nodes.len());
    for node in nodes {
        let needs_one = node.operands.iter().any(|&operand| follows[operand]);
        follows.push(needs_one || matches!(node.op, Op::Total(_)));
    }
    follows
}

/// Makes nothing vary along `axis`, which has one instance, and makes each total along it an alias of its term.
pub(super) fn drop_axis(nodes: &mut [Node], axis: Axis) {
    for node in nodes {
        node.axes = node.axes.without(axis);
        if node.op == Op::Total(axis) {
            node.op = Op::Detach;
        }
    }
}

/// The nodes, with each outer total of a thin product given the product's two operands instead. No draw or chunk then
/// forms the large result.
pub(super) fn with_thin_products_deferred(program: &Program, users: &Users) -> Vec<Node> {
    let mut nodes = program.nodes.clone();
    for id in users.live().filter(|&id| program.nodes[id].op == Op::Total(program.outer)) {
        let term = &program.nodes[nodes[id].operands[0]];
        let Op::Product(product) = term.op else { continue };
        let left = &program.nodes[term.operands[0]];
        let right = &program.nodes[term.operands[1]];
        let both_vary = left.axes.contains(program.outer) && right.axes.contains(program.outer);
        if both_vary && product.is_thin(left.shape, right.shape) {
            nodes[id].operands = term.operands.clone();
        }
    }
    nodes
}
