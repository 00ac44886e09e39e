//! Turns a program's steps into launches. Each family of ops does so in a file of its own, with the tools that are here.

use super::convolution::Shared;
use super::launch::{Argument, Batch, Buffer, BufferId, Call, Launch, Life};
use super::product::{MasksLeft, exact_nodes};
use crate::band::Band;
use crate::cuda::header::Header;
use crate::cuda::kernels::Kernel;
use crate::graph::{Id, Op};
use crate::program::{Step, Work};
use crate::{Axes, Axis, Precision, Program, Shape};

/// The buffer of the [`Header`].
pub(super) const HEADER: BufferId = 0;

/// A dense column-major matrix for each draw and chunk along which it varies. Those along the program's outer axis stand
/// side by side.
#[derive(Clone, Copy, Debug)]
pub(in crate::cuda) struct Value {
    pub batch: Batch,
    pub shape: Shape,
    pub axes: Axes,
}

impl Value {
    /// The bytes from one instance to the next.
    pub fn stride(self, axis: Axis) -> usize {
        match axis {
            Axis::Draw => self.batch.draw_stride,
            Axis::Chunk => self.batch.chunk_stride,
        }
    }
}

/// A kernel's arguments, in the order of the fields of its struct.
pub(super) struct Arguments {
    blocks: usize,
    list: Vec<Argument>,
}

impl Arguments {
    pub fn numbers<const N: usize>(mut self, numbers: [usize; N]) -> Self {
        self.list.extend(numbers.map(|number| Argument::Number(number as u64)));
        self
    }

    pub fn band(mut self, band: Band) -> Self {
        self.list.extend([band.low, band.high].map(|side| Argument::Number(i64::from(side) as u64)));
        self
    }

    pub fn with(mut self, arguments: impl IntoIterator<Item = Argument>) -> Self {
        self.list.extend(arguments);
        self
    }

    pub fn header(self) -> Self {
        self.with([Argument::Address(HEADER, 0)])
    }

    pub fn read(self, value: Value) -> Self {
        self.with([Argument::Read(value.batch)])
    }

    pub fn write(self, value: Value) -> Self {
        self.with([Argument::Write(value.batch)])
    }
}

pub(super) struct Lowering<'a> {
    pub program: &'a Program,
    pub precision: Precision,
    pub buffers: Vec<Buffer>,
    pub launches: Vec<Launch>,
    /// Where each node's value is, once a launch uses it.
    pub values: Vec<Option<Value>>,
    /// What some buffers hold from the start.
    pub contents: Vec<(BufferId, Vec<Argument>)>,
    /// The buffers of each sparse matrix.
    pub sparse: Vec<[BufferId; 2]>,
    pub is_root: Vec<bool>,
    pub is_exact: Vec<bool>,
    pub masks_left: MasksLeft,
    pub shared: Shared,
    /// The index of the step that is being lowered.
    pub step: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(program: &'a Program, precision: Precision) -> Self {
        let mut is_root = vec![false; program.nodes.len()];
        for root in program.roots() {
            is_root[root] = true;
        }
        Self {
            program,
            precision,
            buffers: vec![Buffer { bytes: Header::BYTES, life: Life::Reported }],
            launches: Vec::new(),
            values: vec![None; program.nodes.len()],
            contents: Vec::new(),
            sparse: Vec::new(),
            is_exact: exact_nodes(program),
            masks_left: MasksLeft::new(program, &is_root),
            is_root,
            shared: Shared::default(),
            step: 0,
        }
    }

    pub fn lower(&mut self, index: usize) {
        self.step = index;
        let step = &self.program.steps[index];
        match step.work {
            Work::Chain(ref chain) => self.chain(step, chain),
            Work::TotalOfProducts => self.total_of_products(step),
            Work::Single(op) => self.single(step, op),
        }
    }

    fn single(&mut self, step: &Step, op: Op) {
        match op {
            Op::Product(form) => self.product(step, form),
            Op::Total(axis) => self.total(step, axis),
            Op::Convolve(window, direction) => self.convolve(step, window, direction),
            Op::Correlate(window, tap) => self.correlate(step, window, tap),
            Op::Gather | Op::Scatter => self.move_rows(step, op),
            Op::Attend | Op::AttendAdjoint => self.attend(step, op),
            Op::Sparse(index) => self.sparse_product(step, index),
            Op::Cholesky | Op::InverseLower => self.factorise(step, op),
            Op::Normal(name) | Op::Gamma(name) => self.draw_noise(step, name),
            _ => self.move_entries(step, op),
        }
    }

    /// A node's value, which gets its buffer when it is first asked for.
    pub fn value(&mut self, id: Id) -> Value {
        if let Some(value) = self.values[id] {
            return value;
        }
        let node = &self.program.nodes[id];
        let value = self.allocate(node.shape, node.axes, self.precision.bytes(), self.life_of(id));
        *self.values[id].insert(value)
    }

    fn life_of(&self, id: Id) -> Life {
        let node = &self.program.nodes[id];
        let is_one_number = node.shape == Shape::SCALAR && node.axes == Axes::NONE;
        match node.op {
            Op::FiniteCheck => Life::Cleared,
            op if op.is_given() || matches!(op, Op::Next(_)) => Life::Kept,
            _ if !self.is_root[id] => Life::Temporary,
            // These are the terms of an objective, which the host reads after every step.
            _ if is_one_number && !self.program.origins[id].backward => Life::Reported,
            _ => Life::Kept,
        }
    }

    /// Room for a value that no node stands for.
    pub fn temporary(&mut self, shape: impl Into<Shape>, axes: Axes) -> Value {
        self.allocate(shape.into(), axes, self.precision.bytes(), Life::Temporary)
    }

    pub fn allocate(&mut self, shape: Shape, axes: Axes, entry_bytes: usize, life: Life) -> Value {
        let (extents, outer) = (self.program.extents, self.program.outer);
        let each = shape.size().saturating_mul(entry_bytes);
        let stride = |axis: Axis| match axes.contains(axis) {
            false => 0,
            true if axis == outer => each,
            true => each.saturating_mul(extents.instances(axes.without(axis))),
        };
        let (draw_stride, chunk_stride) = (stride(Axis::Draw), stride(Axis::Chunk));
        let buffer = self.buffer(each.saturating_mul(extents.instances(axes)), life);
        Value { batch: Batch { buffer, offset: 0, draw_stride, chunk_stride }, shape, axes }
    }

    /// A buffer that holds these words from the start.
    pub fn constant(&mut self, words: Vec<Argument>) -> BufferId {
        let buffer = self.buffer(words.len() * size_of::<u64>(), Life::Kept);
        self.contents.push((buffer, words));
        buffer
    }

    fn buffer(&mut self, bytes: usize, life: Life) -> BufferId {
        self.buffers.push(Buffer { bytes, life });
        self.buffers.len() - 1
    }

    /// The first arguments of a kernel that has this many blocks for each instance along `axes`.
    pub fn grid(&self, axes: Axes, blocks: usize) -> Arguments {
        let extents = self.program.extents;
        let all = Arguments { blocks: blocks.saturating_mul(extents.instances(axes)), list: Vec::new() };
        all.numbers([blocks, extents.instances(axes.without(Axis::Chunk))])
    }

    /// Launches a kernel with room for this many doubles in shared memory.
    pub fn launch(&mut self, kernel: Kernel, shared_doubles: usize, arguments: Arguments) -> &mut Launch {
        let Arguments { blocks, list: arguments } = arguments;
        self.push(Call::Kernel { kernel, blocks, shared_bytes: shared_doubles * size_of::<f64>(), arguments })
    }

    pub fn push(&mut self, call: Call) -> &mut Launch {
        let index = self.launches.len();
        self.launches.push(Launch { call, step: self.step, serial_seconds: 0.0 });
        &mut self.launches[index]
    }
}
