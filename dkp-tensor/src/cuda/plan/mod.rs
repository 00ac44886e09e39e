//! From a [`Program`] to launches, their memory and their order. It is safe code, and needs no driver.
//!
//! One launch covers all the draws and chunks of a step. No sum uses atomics, so a run gives the same bits in whatever
//! order the GPU takes blocks and lanes.

mod chain;
mod chain_source;
mod convolution;
mod factor;
mod lanes;
mod launch;
mod layout;
mod lowering;
mod memory;
mod noise;
mod product;
mod sequences;
mod sparse;
mod states;
mod totals;

pub(super) use lanes::{LANES, Turn};
pub(super) use launch::{Argument, Call, Life, Products, Strided};
pub(super) use lowering::Value;

use crate::{Axis, Error, Precision, Program, Result};
use launch::{Buffer, BufferId, Launch};
use lowering::Lowering;
use memory::Memory;
use std::ops::Range;

/// No GPU has this much memory, so a program with a larger value is refused before it is lowered.
const LARGEST_BYTES: usize = 1 << 40;
/// Kernels and cuBLAS count rows, columns and blocks in 32 bits.
const LONGEST: usize = 2_000_000_000;
/// The most that a kernel can be given, in 64-bit words.
const MOST_WORDS: usize = 32_764 / 8;
/// The workspace that NVIDIA advises for cuBLAS on its newest GPUs, and the one for its older GPUs, which serves for
/// small products.
const WORKSPACE_BYTES: [usize; 2] = [32 << 20, 4 << 20];
const LARGE_PRODUCT_FLOPS: f64 = 1e9;

pub(super) struct Plan {
    pub launches: Vec<Launch>,
    /// The launches before this one see no chunk, and so can be left out where only chunks have changed.
    pub repeated_from: usize,
    pub replacement: Option<Call>,
    pub buffers: Vec<Buffer>,
    pub memory: Memory,
    /// Where each lane's workspace for cuBLAS lies.
    pub workspaces: [Range<usize>; LANES],
    /// Where each node is, if it is stored.
    pub values: Vec<Option<Value>>,
    /// What some buffers hold from the start.
    pub contents: Vec<(BufferId, Vec<Argument>)>,
}

impl Plan {
    pub fn new(program: &Program, precision: Precision) -> Result<Self> {
        check_values(program, precision)?;
        let mut lowering = Lowering::new(program, precision);
        lowering.store_sparse_matrices();
        for root in program.roots() {
            lowering.value(root);
        }
        let is_kept = |&index: &usize| program.can_run_in_parts && !program.steps[index].axes.contains(Axis::Chunk);
        let (kept, repeated): (Vec<usize>, Vec<usize>) = (0..program.steps.len()).partition(is_kept);
        kept.into_iter().for_each(|index| lowering.lower(index));
        let repeated_from = lowering.launches.len();
        repeated.into_iter().for_each(|index| lowering.lower(index));
        let replacement = lowering.replacement();

        let Lowering { launches, buffers, values, contents, .. } = lowering;
        launches.iter().try_for_each(|launch| check_launch(program, launch))?;
        let mut memory = Memory::new(&buffers, &launches, repeated_from);
        let most_flops = launches.iter().map(Launch::flops).fold(0.0, f64::max);
        let each = if most_flops > 0.0 { WORKSPACE_BYTES[usize::from(most_flops < LARGE_PRODUCT_FLOPS)] } else { 0 };
        let workspaces = std::array::from_fn(|_| {
            let start = memory.reserve(each);
            start..start.saturating_add(each)
        });
        Ok(Self { launches, repeated_from, replacement, buffers, memory, workspaces, values, contents })
    }

    /// The order and the lanes of some consecutive launches.
    pub fn turns(&self, part: Range<usize>) -> Vec<Turn> {
        lanes::turns(&self.launches, part, &self.buffers, &self.memory.offsets)
    }
}

fn check_values(program: &Program, precision: Precision) -> Result<()> {
    let stored = program.steps.iter().flat_map(|step| step.reads.iter().chain(&step.writes)).copied();
    for node in stored.chain(program.roots()).map(|id| &program.nodes[id]) {
        let entries = node.shape.size().saturating_mul(program.extents.instances(node.axes));
        let bytes = entries.saturating_mul(precision.bytes());
        if bytes > LARGEST_BYTES {
            return Err(Error::OutOfMemory { bytes });
        }
        if node.shape.rows.max(node.shape.cols) > LONGEST {
            return Err(Error::Device(format!("a {} matrix is too long for a GPU; use smaller sizes", node.shape)));
        }
    }
    Ok(())
}

fn check_launch(program: &Program, launch: &Launch) -> Result<()> {
    let fits = match &launch.call {
        Call::Kernel { blocks, arguments, .. } => {
            *blocks <= LONGEST && arguments.iter().map(Argument::words).sum::<usize>() <= MOST_WORDS
        }
        Call::Products(Products { rows, cols, inner, count, .. }) => {
            [rows, cols, inner, count].into_iter().all(|&length| length <= LONGEST)
        }
    };
    if fits {
        return Ok(());
    }
    let step = &program.steps[launch.step];
    let (name, place) = (crate::profile::name(program, step), program.place(step.writes[0]));
    Err(Error::Device(format!("the {name} in `{place}` is too large for one launch on a GPU; use the CPU")))
}
