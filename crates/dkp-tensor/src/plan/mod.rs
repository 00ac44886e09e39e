//! From a graph to a schedule of steps. Nothing here knows of a device or a precision.

mod chain;
mod fuse;
mod phase;
mod strands;
mod triangles;
mod turns;

pub(crate) use chain::{Chain, Code, Reduction, Slot};
pub(crate) use phase::Phase;

use crate::axes::Extents;
use crate::graph::{Graph, Id, Node, Op, Origin};
use crate::state::{self, Requirement, State};
use crate::{Axis, Error, Result, Var};
use ndarray::Array2;

/// A planned computation, ready for a [`Runner`](crate::Runner).
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) serial: u64,
    pub(crate) nodes: Vec<Node>,
    pub(crate) origins: Vec<Origin>,
    pub(crate) tables: Vec<Array2<f64>>,
    pub(crate) sparse: Vec<crate::Sparse>,
    pub(crate) labels: Vec<String>,
    pub(crate) extents: Extents,
    pub(crate) exact_gradients: bool,
    /// The axis whose instances are the parallel tasks; each task loops over the other.
    pub(crate) outer: Axis,
    /// In the order of their phases.
    pub(crate) steps: Vec<Step>,
    /// Each requested node, in ascending order, with the node that holds its value.
    pub(crate) outputs: Vec<(Id, Id)>,
    pub(crate) states: Vec<State>,
    pub(crate) requirements: Vec<Requirement>,
}

/// One unit of work. It reads and writes the buffers of the nodes that it names.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub work: Work,
    pub reads: Vec<Id>,
    pub writes: Vec<Id>,
    pub phase: Phase,
    /// Steps of one phase but different strands are independent.
    pub strand: usize,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) enum Work {
    /// The op of the one node written.
    Single(Op),
    /// Element-wise ops and the reductions that end them, in one pass over memory.
    Chain(Chain),
    /// Σ Aᵢ Bᵢᵀ along the outer axis, as one product of the operands side by side.
    TotalOfProducts,
    /// A total along the outer axis, to which each task adds its term when the task before it has.
    AddInTurn,
}

impl Program {
    pub(crate) fn plan(mut graph: Graph, outputs: &[Var], streaming: bool) -> Result<Self> {
        if outputs.iter().any(|output| output.serial != graph.serial) {
            return Err(Error::Invalid { place: String::new(), message: crate::var::FOREIGN.into() });
        }
        state::settle(&mut graph);
        let holder = drop_aliases(&mut graph.nodes);
        let mut outputs: Vec<_> = outputs.iter().map(|output| (output.id, holder[output.id])).collect();
        outputs.sort_unstable();
        let roots = roots(&outputs, &graph.states, &graph.requirements);
        let nodes = graph.nodes.clone();

        let users = Users::new(&graph.nodes, &roots);
        let noisy = users.live().any(|id| graph.nodes[id].axes.contains(Axis::Draw));
        let outer = if noisy && !streaming { Axis::Draw } else { Axis::Chunk };
        defer_thin_products(&mut graph.nodes, &users, outer);

        let users = Users::new(&graph.nodes, &roots);
        let phases = phase::assign(&graph, &users, outer)?;
        let mut steps = fuse::schedule(&graph, &users, &phases);
        triangles::narrow(&graph.nodes, &users, &mut steps);
        turns::replace_large_totals(&graph, outer, &mut steps);
        strands::separate(&graph.nodes, &mut steps);
        let Graph { serial, tables, sparse, labels, extents, exact_gradients, states, requirements, origins, .. } =
            graph;
        Ok(Self {
            serial,
            nodes,
            origins,
            tables,
            sparse,
            labels,
            extents,
            exact_gradients,
            outer,
            steps,
            outputs,
            states,
            requirements,
        })
    }

    /// Each [state](Var::state) with its name, in the order of declaration.
    pub fn states(&self) -> impl Iterator<Item = (&str, Var)> {
        self.states.iter().map(|state| (state.name.as_str(), Var { serial: self.serial, id: state.id }))
    }

    /// The nodes whose values must be there after a run.
    pub(crate) fn roots(&self) -> Vec<Id> {
        roots(&self.outputs, &self.states, &self.requirements)
    }

    /// The node of `var`, if that was recorded into this program.
    pub(crate) fn node(&self, var: Var) -> Option<&Node> {
        self.nodes.get(var.id).filter(|_| var.serial == self.serial)
    }

    pub(crate) fn holder_of_output(&self, output: Id) -> Option<Id> {
        let index = self.outputs.binary_search_by_key(&output, |&(id, _)| id).ok()?;
        Some(self.outputs[index].1)
    }

    /// The [label](crate::labelled) under which a node was recorded.
    pub(crate) fn place(&self, id: Id) -> &str {
        &self.labels[self.origins[id].label]
    }

    pub(crate) fn replaces_states(&self) -> bool {
        self.states.iter().any(|state| state.next.is_some())
    }

    /// Whether a run of only some chunks makes sense.
    pub(crate) fn can_run_in_parts(&self) -> bool {
        let totals_chunks = self.steps.iter().any(|step| step.phase > Phase::OuterAfter);
        self.outer == Axis::Chunk && !totals_chunks && !self.replaces_states()
    }

    /// Whether any output depends on noise.
    pub fn is_random(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.work, Work::Single(Op::Normal(_) | Op::Gamma(_))))
    }

    /// Whether the run depends on this input at all.
    pub fn reads(&self, input: Var) -> bool {
        let is_output = self.outputs.iter().any(|&(_, holder)| holder == input.id);
        input.serial == self.serial && (is_output || self.steps.iter().any(|step| step.reads.contains(&input.id)))
    }
}

fn roots(outputs: &[(Id, Id)], states: &[State], requirements: &[Requirement]) -> Vec<Id> {
    let mut roots: Vec<Id> = outputs.iter().map(|&(_, holder)| holder).collect();
    roots.extend(states.iter().map(|state| state.id));
    roots.extend(states.iter().filter_map(|state| state.next));
    roots.extend(requirements.iter().map(|requirement| requirement.check));
    roots
}

/// Who reads each node, counting only nodes that an output needs.
pub(crate) struct Users {
    pub of: Vec<Vec<Id>>,
    pub is_output: Vec<bool>,
}

impl Users {
    fn new(nodes: &[Node], outputs: &[Id]) -> Self {
        let mut users = Self { of: vec![Vec::new(); nodes.len()], is_output: vec![false; nodes.len()] };
        outputs.iter().for_each(|&id| users.is_output[id] = true);
        for (id, node) in nodes.iter().enumerate().rev() {
            if users.is_live(id) {
                node.operands.iter().for_each(|&operand| users.of[operand].push(id));
            }
        }
        users
    }

    fn is_live(&self, id: Id) -> bool {
        self.is_output[id] || !self.of[id].is_empty()
    }

    pub fn live(&self) -> impl DoubleEndedIterator<Item = Id> {
        (0..self.of.len()).filter(|&id| self.is_live(id))
    }
}

/// Points every user of an alias at the node that holds its value, and returns that node for each.
fn drop_aliases(nodes: &mut [Node]) -> Vec<Id> {
    let mut holder: Vec<Id> = Vec::with_capacity(nodes.len());
    for (id, node) in nodes.iter_mut().enumerate() {
        node.operands.iter_mut().for_each(|operand| *operand = holder[*operand]);
        holder.push(if node.op.is_alias() { node.operands[0] } else { id });
    }
    holder
}

/// Gives the total of a thin product the product's two operands instead, so that no task forms the large result.
fn defer_thin_products(nodes: &mut [Node], users: &Users, outer: Axis) {
    for id in users.live() {
        if nodes[id].op != Op::Total(outer) {
            continue;
        }
        let term = &nodes[nodes[id].operands[0]];
        let Op::Product(product) = term.op else { continue };
        let [left, right] = [0, 1].map(|position| &nodes[term.operands[position]]);
        if product.is_thin(left.shape, right.shape) && left.axes.contains(outer) && right.axes.contains(outer) {
            nodes[id].operands = term.operands.clone();
        }
    }
}
