//! The handle to a recorded matrix, and the nodes that have no operands.

use crate::band::Band;
use crate::graph::{Id, Node, Op};
use crate::recording::with_graph;
use crate::{Axes, Shape};
use ndarray::ArrayView2;

/// The most entries that one matrix may have.
const MAX_ENTRIES: usize = 1 << 31;

/// A matrix in the open [`Recording`](crate::Recording). It has a shape but no values yet.
///
/// `+`, `-`, `*` and `/` work entry by entry, between `Var`s or with an `f64`, and stretch a length of one to match
/// the other side. The matrix product is [`dot`](Self::dot). An op whose operands don't fit returns a placeholder,
/// and the recording ends in an error that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var {
    pub(crate) serial: u64,
    pub(crate) id: Id,
}

impl Var {
    /// What ops return when no recording is open.
    const ORPHAN: Self = Self { serial: 0, id: 0 };

    /// A value that the caller [sets](crate::Runner::set) before a run: once, once a chunk for [`Axes::CHUNK`], or
    /// [once a draw](crate::Runner::set_draw) for [`Axes::DRAW`].
    pub fn input(shape: impl Into<Shape>, axes: Axes) -> Self {
        if axes == Axes::DRAW | Axes::CHUNK {
            return Self::invalid("an input cannot vary between both draws and chunks");
        }
        let number = with_graph(|graph| graph.nodes.len()).unwrap_or_default();
        Self::record_varying(Op::Input(number), &[], shape.into(), Band::FULL, axes)
    }

    /// A constant 1×1 matrix.
    pub fn scalar(value: f64) -> Self {
        Self::record(Op::Constant(value.to_bits()), &[], Shape::SCALAR, Band::FULL)
    }

    /// A constant matrix with every entry equal.
    pub fn full(shape: impl Into<Shape>, value: f64) -> Self {
        Self::scalar(value).broadcast(shape)
    }

    /// The identity matrix.
    pub fn identity(size: usize) -> Self {
        Self::full((size, size), 1.0).masked(Band::DIAGONAL)
    }

    /// A constant matrix.
    pub fn constant(values: ArrayView2<'_, f64>) -> Self {
        let index = with_graph(|graph| {
            graph.tables.push(values.to_owned());
            graph.tables.len() - 1
        });
        Self::record(Op::Table(index.unwrap_or_default()), &[], values.dim().into(), Band::FULL)
    }

    /// A constant matrix whose entry (i, j) is `entry(i, j)`.
    pub fn from_fn(shape: impl Into<Shape>, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let shape = shape.into();
        if let Some(fault) = size_fault(shape) {
            return Self::invalid(fault);
        }
        Self::constant(ndarray::Array2::from_shape_fn((shape.rows, shape.cols), |(i, j)| entry(i, j)).view())
    }

    /// Fails the recording with `message`, unless it has failed already, and returns a placeholder.
    pub fn invalid(message: impl Into<String>) -> Self {
        with_graph(|graph| graph.fail(message.into()));
        Self::scalar(f64::NAN)
    }

    /// The rows and columns.
    pub fn shape(self) -> Shape {
        self.read(|node| node.shape)
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        self.shape().rows
    }

    /// The number of columns.
    pub fn cols(self) -> usize {
        self.shape().cols
    }

    /// The axes along which the value varies.
    pub fn axes(self) -> Axes {
        self.read(|node| node.axes)
    }

    pub(crate) fn band(self) -> Band {
        self.read(|node| node.band)
    }

    pub(crate) fn op(self) -> Op {
        self.read(|node| node.op)
    }

    pub(crate) fn operand(self, position: usize) -> Self {
        self.read(|node| node.operands.get(position).copied()).map_or(Self::ORPHAN, |id| Self { id, ..self })
    }

    pub(crate) fn is_scalar(self) -> bool {
        self.shape() == Shape::SCALAR
    }

    /// The value of a constant scalar, broadcast or not.
    pub(crate) fn constant_value(self) -> Option<f64> {
        match self.op() {
            Op::Constant(bits) => Some(f64::from_bits(bits)),
            Op::Broadcast => self.operand(0).constant_value(),
            _ => None,
        }
    }

    /// Adds a node that varies wherever an operand does.
    pub(crate) fn record(op: Op, operands: &[Self], shape: Shape, band: Band) -> Self {
        let axes = operands.iter().fold(Axes::NONE, |axes, operand| axes | operand.axes());
        Self::record_varying(op, operands, shape, band, axes)
    }

    pub(crate) fn record_varying(op: Op, operands: &[Self], shape: Shape, band: Band, axes: Axes) -> Self {
        if let Some(fault) = size_fault(shape) {
            return Self::invalid(fault);
        }
        let band = if shape == Shape::SCALAR { Band::FULL } else { band };
        let recorded = with_graph(|graph| {
            operands.iter().all(|operand| operand.serial == graph.serial).then(|| {
                let operands = operands.iter().map(|operand| operand.id).collect();
                Self { serial: graph.serial, id: graph.intern(Node { op, operands, shape, band, axes }) }
            })
        });
        recorded.map_or(Self::ORPHAN, |var| var.unwrap_or_else(|| Self::invalid(FOREIGN)))
    }

    fn read<T>(self, field: impl Fn(&Node) -> T) -> T {
        let found = with_graph(|graph| {
            if graph.serial != self.serial {
                graph.fail(FOREIGN.into());
                return None;
            }
            Some(field(&graph.nodes[self.id]))
        });
        found.flatten().unwrap_or_else(|| {
            let op = Op::Constant(f64::NAN.to_bits());
            field(&Node { op, operands: Vec::new(), shape: Shape::SCALAR, band: Band::FULL, axes: Axes::NONE })
        })
    }
}

impl From<f64> for Var {
    fn from(value: f64) -> Self {
        Self::scalar(value)
    }
}

pub(crate) const FOREIGN: &str = "a Var from another recording was used; make it again in this one";

fn size_fault(shape: Shape) -> Option<String> {
    (!(1..=MAX_ENTRIES).contains(&shape.size()))
        .then(|| format!("a {shape} matrix was asked for, but a matrix holds between 1 and {MAX_ENTRIES} entries"))
}
