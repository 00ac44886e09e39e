//! One piece of work for the GPU, in terms of buffers that have no addresses yet.

use crate::cuda::kernels::Kernel;

/// About how long any launch takes, and the rates of a large GPU. They only guide the choice of lanes.
const LAUNCH_SECONDS: f64 = 2.5e-6;
const BYTES_A_SECOND: f64 = 2e12;
const FLOPS_A_SECOND: f64 = 3e13;

/// An index into a plan's buffers.
pub(in crate::cuda) type BufferId = usize;

#[derive(Clone, Copy, Debug)]
pub(in crate::cuda) struct Buffer {
    pub bytes: usize,
    pub life: Life,
}

/// What becomes of a buffer between runs. Buffers lie in memory in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cuda) enum Life {
    /// It is copied to the host after each run.
    Reported,
    /// It is zeroed before each run.
    Cleared,
    /// It keeps its value.
    Kept,
    /// It may share memory with others that are not needed at the same time.
    Temporary,
}

/// Something that a buffer holds for each draw and chunk. All three lengths are in bytes.
#[derive(Clone, Copy, Debug)]
pub(in crate::cuda) struct Batch {
    pub buffer: BufferId,
    pub offset: usize,
    pub draw_stride: usize,
    pub chunk_stride: usize,
}

impl Batch {
    pub fn shifted(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

/// A field of a kernel's struct of arguments.
#[derive(Clone, Copy, Debug)]
pub(in crate::cuda) enum Argument {
    Number(u64),
    /// A place in a buffer, at this many bytes, whose use puts no launches in order.
    Address(BufferId, usize),
    Read(Batch),
    Write(Batch),
}

impl Argument {
    /// The 64-bit words that it takes up.
    pub fn words(&self) -> usize {
        match self {
            Self::Number(_) | Self::Address(..) => 1,
            Self::Read(_) | Self::Write(_) => 3,
        }
    }
}

/// Column-major matrices in a buffer. The offset is in bytes, and the strides are in entries.
#[derive(Clone, Copy, Debug)]
pub(in crate::cuda) struct Strided {
    pub buffer: BufferId,
    pub offset: usize,
    pub column_stride: usize,
    pub matrix_stride: usize,
    pub is_transposed: bool,
}

/// `count` products op(A) op(B), each rows × cols with `inner` terms in an entry.
#[derive(Clone, Copy, Debug)]
pub(in crate::cuda) struct Products {
    pub rows: usize,
    pub cols: usize,
    pub inner: usize,
    pub count: usize,
    pub left: Strided,
    pub right: Strided,
    pub result: Strided,
    /// Whether the operands may be rounded to TF32.
    pub is_rough: bool,
}

#[derive(Clone, Debug)]
pub(in crate::cuda) enum Call {
    Kernel { kernel: Kernel, blocks: usize, shared_bytes: usize, arguments: Vec<Argument> },
    Products(Products),
}

impl Call {
    pub fn kernel(&self) -> Option<&Kernel> {
        match self {
            Self::Kernel { kernel, .. } => Some(kernel),
            Self::Products(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(in crate::cuda) struct Launch {
    pub call: Call,
    /// The step of the program that it serves.
    pub step: usize,
    /// The time that it needs whatever the GPU's rates, because its parts wait for each other.
    pub serial_seconds: f64,
}

impl Launch {
    /// Each buffer that it uses, and whether it writes to it.
    pub fn accesses(&self) -> Vec<(BufferId, bool)> {
        let of_argument = |argument: &Argument| match argument {
            Argument::Read(batch) => Some((batch.buffer, false)),
            Argument::Write(batch) => Some((batch.buffer, true)),
            Argument::Number(_) | Argument::Address(..) => None,
        };
        match &self.call {
            Call::Kernel { arguments, .. } => arguments.iter().filter_map(of_argument).collect(),
            Call::Products(Products { left, right, result, .. }) => {
                vec![(left.buffer, false), (right.buffer, false), (result.buffer, true)]
            }
        }
    }

    pub fn flops(&self) -> f64 {
        let Call::Products(Products { rows, cols, inner, count, .. }) = self.call else { return 0.0 };
        2.0 * rows as f64 * cols as f64 * inner as f64 * count as f64
    }

    pub fn estimated_seconds(&self, buffers: &[Buffer]) -> f64 {
        let bytes: f64 = self.accesses().iter().map(|&(buffer, _)| buffers[buffer].bytes as f64).sum();
        LAUNCH_SECONDS + self.serial_seconds + (bytes / BYTES_A_SECOND).max(self.flops() / FLOPS_A_SECOND)
    }
}
