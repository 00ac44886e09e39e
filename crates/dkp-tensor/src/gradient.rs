//! Reverse-mode differentiation, as more nodes of the same graph.

use crate::band::Band;
use crate::graph::{Op, Origin};
use crate::recording::with_graph;
use crate::{Axes, Axis, Var, ops};

/// One term of a node's adjoint, made by a user that runs once for each instance along `axes`.
#[derive(Clone, Copy)]
struct Term {
    value: Var,
    axes: Axes,
}

impl Var {
    /// The gradient of this scalar with respect to each of `inputs`, in the input's shape.
    ///
    /// The scalar must not vary between draws or chunks; [`total`](Self::total) it first.
    pub fn gradients(self, inputs: &[Self]) -> Vec<Self> {
        if !self.is_scalar() || self.axes() != Axes::NONE {
            let message = format!("only one scalar can be differentiated, not a {} or varying value", self.shape());
            return vec![Self::invalid(message); inputs.len()];
        }
        let Some((operands, outer)) = with_graph(|graph| {
            let operands: Vec<_> = graph.nodes.iter().map(|node| (node.op, node.operands.clone())).collect();
            (operands, graph.origin)
        })
        .filter(|_| with_graph(|graph| graph.serial) == Some(self.serial)) else {
            return vec![self; inputs.len()];
        };

        let mut active = vec![false; operands.len()];
        for input in inputs.iter().filter(|input| input.serial == self.serial) {
            active[input.id] = true;
        }
        for (id, (op, operands)) in operands.iter().enumerate() {
            active[id] |= operands.iter().enumerate().any(|(at, &operand)| active[operand] && op.differentiates(at));
        }

        let mut terms: Vec<Vec<Term>> = vec![Vec::new(); operands.len()];
        let mut adjoints = vec![None; operands.len()];
        terms[self.id].push(Term { value: Self::scalar(1.0), axes: Axes::NONE });
        for id in (0..=self.id).rev().filter(|&id| active[id]) {
            let (node, (op, operands)) = (Self { id, ..self }, &operands[id]);
            with_graph(|graph| graph.origin = Origin { backward: true, ..graph.origins[id] });
            let Some(adjoint) = gather(std::mem::take(&mut terms[id]), node.axes()) else { continue };
            adjoints[id] = Some(adjoint);
            for (position, &operand) in operands.iter().enumerate() {
                if active[operand] && op.differentiates(position) {
                    // An operand's structural zeros never change, so its adjoint is not needed there.
                    let value = ops::adjoint(node, adjoint, position).masked(node.operand(position).band());
                    terms[operand].push(Term { value, axes: node.axes() });
                }
            }
        }
        with_graph(|graph| graph.origin = outer);
        let adjoint = |input: &Self| adjoints.get(input.id).copied().flatten();
        inputs.iter().map(|input| adjoint(input).unwrap_or(Self::scalar(0.0)).broadcast(input.shape())).collect()
    }
}

/// Adds up a node's terms, totalling each along the axes on which its user ran and the node didn't.
fn gather(mut terms: Vec<Term>, own: Axes) -> Option<Var> {
    for axis in [Axis::Chunk, Axis::Draw].into_iter().filter(|&axis| !own.contains(axis)) {
        let (mut pending, mut done): (Vec<Term>, Vec<Term>) = terms.iter().partition(|term| term.axes.contains(axis));
        while let Some(first) = pending.pop() {
            let mut value = first.value;
            // A thin product is totalled alone, since the planner then needs only its small operands.
            if !is_thin_product(value) {
                let alike = |term: &mut Term| term.axes == first.axes && !is_thin_product(term.value);
                value = pending.extract_if(.., alike).fold(value, |sum, term| sum + term.value);
            }
            // The total may meet work that varies along the other axis, and so must vary along it too.
            if value.axes().contains(axis) && value.axes() != first.axes {
                value = Var::record_varying(Op::Mask(Band::FULL), &[value], value.shape(), value.band(), first.axes);
            }
            done.push(Term { value: value.total(axis), axes: first.axes.without(axis) });
        }
        terms = done;
    }
    terms.into_iter().map(|term| term.value).reduce(|sum, value| sum + value)
}

fn is_thin_product(value: Var) -> bool {
    let value = value.scaled_parts().map_or(value, |(unscaled, _)| unscaled);
    matches!(value.op(), Op::Product(product) if product.is_thin(value.operand(0).shape(), value.operand(1).shape()))
}
