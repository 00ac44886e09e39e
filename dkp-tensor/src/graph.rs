//! The recorded graph.

use crate::axes::{Axes, Axis, Extents};
use crate::band::Band;
use crate::ops::{Binary, Direction, Product, Solve, Sparse, Unary, Window};
use crate::state::{Requirement, State};
use crate::{Error, Shape};
use ndarray::Array2;
use std::collections::{HashMap, HashSet};

/// A node's place in its graph. Operands always come before their users.
pub(crate) type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// Set by the caller; the number only keeps inputs distinct.
    Input(usize),
    /// An index into [`Graph::states`].
    State(usize),
    /// A copy of its operand, which this state takes after a finite run.
    Next(usize),
    /// Zero if every entry of its operand is finite, and otherwise NaN.
    FiniteCheck,
    /// A scalar, by its bits.
    Constant(u64),
    /// An index into [`Graph::tables`].
    Table(usize),
    Unary(Unary),
    Binary(Binary),
    Select,
    Broadcast,
    /// Broadcasts its operand and zeroes it outside the band.
    Mask(Band),
    /// Sums down to the node's shape.
    Sum,
    RowMax,
    Total(Axis),
    Transpose,
    Diagonal,
    /// Copies the lower triangle over the upper.
    Mirror,
    Slice(usize, usize),
    /// Zeros, with the operand at this corner.
    Pad(usize, usize),
    Reshape,
    Product(Product),
    /// Of operand 0, with the others as the taps.
    Convolve(Window, Direction),
    /// The gradient of this tap, from the images and the adjoint of the result.
    Correlate(Window, usize),
    /// X Sᵀ, where S is this matrix of [`Graph::sparse`].
    Sparse(usize),
    /// The rows of operand 0 that operand 1 names.
    Gather,
    /// The sums of the rows of operand 0 into those that operand 1 names.
    Scatter,
    /// Of queries, keys, values, biases and runs.
    Attend,
    /// The adjoints of the first four of those side by side, from all five and the adjoint of the result.
    AttendAdjoint,
    Cholesky,
    InverseLower,
    Normal(u64),
    Gamma(u64),
    /// Equals operand 0, and passes no gradient.
    Detach,
    /// Equals operand 0; its derivative with respect to operand 1 is operand 2.
    Slope,
    /// Equals operand 0, which is operand 1 up to rounding; differentiated as operand 1.
    Guard,
    /// Equals operand 0, a product with an inverse; differentiated as a solve of operands 1 and 2.
    Solve(Solve),
}

impl Op {
    /// Whether the op only renames operand 0 in order to change its gradient.
    pub fn is_alias(self) -> bool {
        matches!(self, Self::Detach | Self::Slope | Self::Guard | Self::Solve(_))
    }

    /// Whether the value is there before a run starts.
    pub fn is_given(self) -> bool {
        matches!(self, Self::Input(_) | Self::State(_) | Self::Constant(_) | Self::Table(_))
    }

    /// Whether a gradient flows into the operand at `position`.
    pub fn differentiates(self, position: usize) -> bool {
        match self {
            Self::Detach | Self::RowMax | Self::FiniteCheck | Self::Binary(Binary::Less) => false,
            Self::Slope | Self::Guard => position == 1,
            Self::Select | Self::Solve(_) => position > 0,
            Self::Gather | Self::Scatter => position == 0,
            Self::Attend => position < 4,
            _ => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub op: Op,
    pub operands: Vec<Id>,
    pub shape: Shape,
    pub band: Band,
    pub axes: Axes,
}

/// Where a node was recorded.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    /// An index into [`Graph::labels`].
    pub label: usize,
    pub backward: bool,
}

pub(crate) struct Graph {
    /// Distinguishes this graph's `Var`s from those of every other.
    pub serial: u64,
    pub extents: Extents,
    pub exact_gradients: bool,
    pub ignores_detach: bool,
    pub noise_by_entry: bool,
    pub earlier: Extents,
    pub nodes: Vec<Node>,
    pub origins: Vec<Origin>,
    pub tables: Vec<Array2<f64>>,
    pub sparse: Vec<Sparse>,
    pub labels: Vec<String>,
    pub states: Vec<State>,
    pub state_names: HashSet<String>,
    pub requirements: Vec<Requirement>,
    /// The origin that new nodes get.
    pub origin: Origin,
    /// The first fault. Recording goes on after it, with placeholders, so that callers need no `?` after each op.
    pub error: Option<Error>,
    known: HashMap<Node, Id>,
}

impl Graph {
    pub fn new(serial: u64) -> Self {
        Self {
            serial,
            extents: Extents { draws: 1, chunks: 1 },
            exact_gradients: false,
            ignores_detach: false,
            noise_by_entry: false,
            earlier: Extents { draws: 0, chunks: 0 },
            nodes: Vec::new(),
            origins: Vec::new(),
            tables: Vec::new(),
            sparse: Vec::new(),
            labels: vec![String::new()],
            states: Vec::new(),
            state_names: HashSet::new(),
            requirements: Vec::new(),
            origin: Origin::default(),
            error: None,
            known: HashMap::new(),
        }
    }

    /// Adds a node, or finds an equal one: a repeated expression is computed once.
    pub fn intern(&mut self, node: Node) -> Id {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.origins.push(self.origin);
            self.nodes.len() - 1
        })
    }

    pub fn fail(&mut self, message: String) {
        let place = self.labels[self.origin.label].clone();
        self.error.get_or_insert(Error::Invalid { place, message });
    }
}
