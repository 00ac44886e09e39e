//! Matrices that outlive a run, such as parameters and an optimiser's moments.

use crate::band::Band;
use crate::graph::{Graph, Id, Node, Op};
use crate::recording::with_graph;
use crate::{Axes, Shape, Var};

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub name: String,
    pub id: Id,
    /// The node whose value this takes after a finite run.
    ///
    /// In a [`Program`](crate::Program) it is either an [`Op::Next`] of this state's own, or a state which has one and
    /// which no other state follows. So an executor can replace all states by exchanging buffers.
    pub next: Option<Id>,
}

/// A value that must be finite if a run is to count.
#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub what: String,
    /// The [`Op::FiniteCheck`] of the value.
    pub check: Id,
}

impl Var {
    /// A named matrix that keeps its value from one run to the next. It starts at zero, is held in the precision of
    /// the run, and can be [set](crate::Runner::set) and [read](crate::Runner::get) between runs.
    pub fn state(name: &str, shape: impl Into<Shape>) -> Self {
        let Some((index, is_taken)) = with_graph(|graph| (graph.states.len(), !graph.state_names.insert(name.into())))
        else {
            return Self::scalar(0.0);
        };
        if is_taken {
            return Self::invalid(format!("the state `{name}` is declared twice; give each a name of its own"));
        }
        let state = Self::record_varying(Op::State(index), &[], shape.into(), Band::FULL, Axes::NONE);
        with_graph(|graph| graph.states.push(State { name: name.into(), id: state.id, next: None }));
        state
    }

    /// Gives this [state](Self::state) the value `next`, stretched to its shape, after each run.
    ///
    /// All states are replaced at once, and only if every new value and every [required](Self::require_finite) one is
    /// finite. Keeping a state's old value in another, as in `previous.replace_with(current)`, copies nothing.
    pub fn replace_with(self, next: Self) {
        let Op::State(index) = self.op() else {
            Self::invalid("only a state can be replaced");
            return;
        };
        let next = next.broadcast(self.shape());
        if next.axes() != Axes::NONE {
            Self::invalid("a state's new value cannot vary between draws or chunks; total it first");
        }
        with_graph(|graph| {
            if graph.states[index].next.replace(next.id).is_some() {
                graph.fail(format!("the state `{}` is replaced twice", graph.states[index].name));
            }
        });
    }

    /// Makes a run in which this holds NaN or infinity fail with [`NotFinite`](crate::Error::NotFinite), and so leave
    /// every state as it was. The error gives the `what` of the first requirement that fails.
    pub fn require_finite(self, what: &str) {
        if self.axes() != Axes::NONE {
            Self::invalid("a value that must be finite cannot vary between draws or chunks; total it first");
        }
        let check = Self::record(Op::FiniteCheck, &[self], Shape::SCALAR, Band::FULL);
        with_graph(|graph| graph.requirements.push(Requirement { what: what.into(), check: check.id }));
    }
}

/// Brings each state's `next` into the form that a program promises, and requires it to be finite.
pub(crate) fn settle(graph: &mut Graph) {
    let state_of = |graph: &Graph, id: Id| match graph.nodes[id].op {
        Op::State(index) => Some(index),
        _ => None,
    };
    let is_computed = |state: &State| state.next.is_some_and(|next| state_of(graph, next).is_none());
    let mut has_buffer_to_give: Vec<bool> = graph.states.iter().map(is_computed).collect();

    for index in 0..graph.states.len() {
        let Some(value) = graph.states[index].next else { continue };
        if let Some(giver) = state_of(graph, value)
            && has_buffer_to_give[giver]
        {
            has_buffer_to_give[giver] = false;
            continue;
        }
        graph.origin = graph.origins[value];
        let next = add_node(graph, Op::Next(index), value, graph.nodes[value].shape);
        let check = add_node(graph, Op::FiniteCheck, next, Shape::SCALAR);
        graph.states[index].next = Some(next);
        let what = format!("the new value of `{}`", graph.states[index].name);
        graph.requirements.push(Requirement { what, check });
    }
}

fn add_node(graph: &mut Graph, op: Op, operand: Id, shape: Shape) -> Id {
    graph.intern(Node { op, operands: vec![operand], shape, band: Band::FULL, axes: Axes::NONE })
}
