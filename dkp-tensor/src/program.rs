//! A planned computation. It names no device, precision or schedule.

use crate::axes::Extents;
use crate::graph::{Id, Node, Op, Origin};
use crate::plan::Chain;
use crate::state::{Requirement, State};
use crate::{Axes, Axis, Sparse, Var};
use ndarray::Array2;

/// A planned computation, ready for a [`Runner`](crate::Runner).
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) serial: u64,
    pub(crate) nodes: Vec<Node>,
    pub(crate) origins: Vec<Origin>,
    pub(crate) tables: Vec<Array2<f64>>,
    pub(crate) sparse: Vec<Sparse>,
    pub(crate) labels: Vec<String>,
    pub(crate) extents: Extents,
    pub(crate) exact_gradients: bool,
    pub(crate) noise_by_entry: bool,
    /// The draws and chunks that come before its own, and that other programs take.
    pub(crate) earlier: Extents,
    /// Those of each random node as it was recorded, before the planner dropped any axis of one instance.
    pub(crate) noise_axes: std::collections::BTreeMap<Id, Axes>,
    /// The axis along which the work is best shared out: draws if there is noise, unless rows are to stream.
    pub(crate) outer: Axis,
    /// Whether a run of only some chunks makes sense.
    pub(crate) can_run_in_parts: bool,
    /// Each comes after those whose results it reads.
    pub(crate) steps: Vec<Step>,
    /// Each requested node, in ascending order, with the node that holds its value.
    pub(crate) outputs: Vec<(Id, Id)>,
    pub(crate) states: Vec<State>,
    pub(crate) requirements: Vec<Requirement>,
}

/// One op, or several that are fused. It reads and writes the values of the nodes that it names.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub work: Work,
    pub reads: Vec<Id>,
    pub writes: Vec<Id>,
    /// The axes along which its results vary.
    pub axes: Axes,
    /// Whether it is a total over draws or chunks, or needs one.
    pub follows_total: bool,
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
}

impl Program {
    /// The numbers that a random node's noise gives to its first draw and chunk.
    pub(crate) fn noise_origin(&self, id: Id) -> [usize; 2] {
        let axes = self.noise_axes[&id];
        [Axis::Draw, Axis::Chunk].map(|axis| if axes.contains(axis) { self.earlier.of(axis) } else { 0 })
    }

    /// The draws in a run.
    pub fn draws(&self) -> usize {
        self.extents.draws
    }

    /// Whether any output depends on noise.
    pub fn is_random(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.work, Work::Single(Op::Normal(_) | Op::Gamma(_))))
    }

    /// Whether the run depends on this input at all.
    pub fn reads(&self, input: Var) -> bool {
        let is_output = self.outputs.iter().any(|&(_, holder)| holder == input.id);
        let is_read = self.steps.iter().any(|step| step.reads.contains(&input.id));
        input.serial == self.serial && (is_output || is_read)
    }

    /// Each [state](Var::state) with its name, in the order of declaration.
    pub fn states(&self) -> impl Iterator<Item = (&str, Var)> {
        self.states.iter().map(|state| (state.name.as_str(), Var { serial: self.serial, id: state.id }))
    }

    /// The nodes whose values must be there after a run.
    pub(crate) fn roots(&self) -> Vec<Id> {
        let mut roots: Vec<Id> = self.outputs.iter().map(|&(_, holder)| holder).collect();
        roots.extend(self.states.iter().map(|state| state.id));
        roots.extend(self.states.iter().filter_map(|state| state.next));
        roots.extend(self.requirements.iter().map(|requirement| requirement.check));
        roots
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

    /// The number of terms in each entry of a step that is a product, or a total of products.
    pub(crate) fn inner_length(&self, step: &Step) -> usize {
        let left = self.nodes[step.reads[0]].shape;
        match step.work {
            Work::TotalOfProducts => left.cols.saturating_mul(self.extents.of(self.outer)),
            Work::Single(Op::Product(form)) if form.transpose_left => left.rows,
            _ => left.cols,
        }
    }

    /// The axis along which a step adds up all the instances of what it reads, if it does.
    pub(crate) fn totalled_axis(&self, step: &Step) -> Option<Axis> {
        match step.work {
            Work::Single(Op::Total(axis)) => Some(axis),
            Work::TotalOfProducts => Some(self.outer),
            _ => None,
        }
    }
}
