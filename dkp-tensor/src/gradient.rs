//! Reverse-mode differentiation, as more nodes of the same graph.

use crate::band::Band;
use crate::graph::{Node, Op, Origin};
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
        let recorded = with_graph(|graph| (graph.serial == self.serial).then(|| (graph.nodes.clone(), graph.origin)));
        let Some((nodes, outer_origin)) = recorded.flatten() else { return vec![self; inputs.len()] };

        let mut pass = BackwardPass::new(self, nodes, inputs);
        for id in (0..=self.id).rev() {
            if pass.is_active[id] {
                with_graph(|graph| graph.origin = Origin { backward: true, ..graph.origins[id] });
                pass.visit(Self { id, ..self });
            }
        }
        with_graph(|graph| graph.origin = outer_origin);

        let adjoint = |input: &Self| pass.adjoints.get(input.id).copied().flatten().unwrap_or(Self::scalar(0.0));
        inputs.iter().map(|input| adjoint(input).broadcast(input.shape())).collect()
    }
}

/// All its lists are by node.
struct BackwardPass {
    nodes: Vec<Node>,
    is_input: Vec<bool>,
    /// Whether the node depends on an input in a way that passes a gradient.
    is_active: Vec<bool>,
    terms: Vec<Vec<Term>>,
    /// For a Cholesky factor, the terms that are given [whitened](ops::whitened) instead.
    whitened_terms: Vec<Vec<Term>>,
    adjoints: Vec<Option<Var>>,
}

impl BackwardPass {
    fn new(objective: Var, nodes: Vec<Node>, inputs: &[Var]) -> Self {
        let mut is_input = vec![false; nodes.len()];
        for input in inputs.iter().filter(|input| input.serial == objective.serial) {
            is_input[input.id] = true;
        }
        let mut is_active = is_input.clone();
        for (id, node) in nodes.iter().enumerate() {
            for (position, &operand) in node.operands.iter().enumerate() {
                is_active[id] |= is_active[operand] && node.op.differentiates(position);
            }
        }
        let whitened_terms = vec![Vec::new(); nodes.len()];
        let mut terms = whitened_terms.clone();
        terms[objective.id].push(Term { value: Var::scalar(1.0), axes: Axes::NONE });
        Self { adjoints: vec![None; nodes.len()], nodes, is_input, is_active, terms, whitened_terms }
    }

    /// Completes a node's adjoint, and gives its operands their terms.
    fn visit(&mut self, node: Var) {
        let adjoint = gather(std::mem::take(&mut self.terms[node.id]), node.axes());
        if let Some(mut whitened) = gather(std::mem::take(&mut self.whitened_terms[node.id]), node.axes()) {
            if let Some(adjoint) = adjoint {
                whitened += ops::whitened::of_adjoint(node, adjoint);
            }
            return self.add_term(node, 0, ops::cholesky_adjoint(node, whitened));
        }
        let Some(adjoint) = adjoint else { return };
        self.adjoints[node.id] = Some(adjoint);

        for position in 0..self.nodes[node.id].operands.len() {
            let operand = self.nodes[node.id].operands[position];
            if !self.is_active[operand] || !node.op().differentiates(position) {
                continue;
            }
            let may_whiten = self.nodes[operand].op == Op::Cholesky && !self.is_input[operand];
            if may_whiten && let Some(value) = ops::whitened::term(node, adjoint, position) {
                self.whitened_terms[operand].push(Term { value, axes: node.axes() });
            } else {
                self.add_term(node, position, ops::adjoint(node, adjoint, position));
            }
        }
    }

    fn add_term(&mut self, user: Var, position: usize, term: Var) {
        let operand = user.operand(position);
        // An operand's structural zeros never change, so its adjoint is not needed there.
        self.terms[operand.id].push(Term { value: term.masked(operand.band()), axes: user.axes() });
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
