//! Where a program's time and memory go.

use crate::band::Band;
use crate::graph::Op;
use crate::plan::Code;
use crate::program::{Step, Work};
use crate::{Program, Shape};

/// The cost of one planned op, over all its draws and chunks in one run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpProfile {
    /// The [label](crate::labelled) under which the op was recorded.
    pub place: String,
    /// What the op does, with its sizes.
    pub op: String,
    /// Whether it belongs to the backward pass.
    pub backward: bool,
    /// How many times it runs.
    pub calls: usize,
    /// Floating-point operations, not counting those on structural zeros; an element-wise function counts as one.
    pub flops: f64,
    /// The size of what one call writes.
    pub bytes: usize,
    /// Mean time a run, summed over threads. Zero unless [`Options::profile`](crate::Options::profile) is on.
    pub seconds: f64,
}

/// How much of a run can go on at once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Parallelism {
    /// The seconds that all its tasks take, one after another.
    pub work: f64,
    /// The seconds of the longest series of tasks in which each must wait for the one before. No number of threads can
    /// make a run shorter than this.
    pub critical_path: f64,
}

impl OpProfile {
    pub(crate) fn of(program: &Program, step: &Step, entry_bytes: usize, seconds: f64) -> Self {
        let calls = program.extents.instances(step.axes);
        Self {
            place: program.labels[step.origin.label].clone(),
            op: name(program, step),
            backward: step.origin.backward,
            calls,
            flops: flops(program, step) * calls as f64,
            bytes: step.writes.iter().map(|&id| program.nodes[id].shape.size() * entry_bytes).sum(),
            seconds,
        }
    }
}

pub(crate) fn name(program: &Program, step: &Step) -> String {
    let shape = program.nodes[step.writes[0]].shape;
    let inner = || program.inner_length(step);
    match &step.work {
        Work::Chain(chain) => format!("chain of {} on {}", chain.instructions.len(), chain.domain),
        Work::TotalOfProducts => format!("total of products {shape}, inner {}", inner()),
        Work::Single(Op::Product(form)) if form.transpose_left => {
            format!("transposed product {shape}, inner {}", inner())
        }
        Work::Single(Op::Product(_)) => format!("product {shape}, inner {}", inner()),
        Work::Single(op) => {
            let with_arguments = format!("{op:?}").to_lowercase();
            format!("{} {shape}", with_arguments.split('(').next().unwrap_or_default())
        }
    }
}

/// The floating-point operations in one instance of a step's result.
pub(crate) fn flops(program: &Program, step: &Step) -> f64 {
    let result = &program.nodes[step.writes[0]];
    let entries = result.shape.size() as f64;
    let operand = |position: usize| &program.nodes[step.reads[position]];
    match step.work {
        Work::Chain(ref chain) => {
            let per_entry: usize = chain.instructions.iter().map(|line| flops_per_entry(line.code)).sum();
            per_entry as f64 * chain.domain.size() as f64
        }
        Work::TotalOfProducts => product_flops(result.shape, program.inner_length(step), [Band::FULL; 2], result.band),
        Work::Single(Op::Product(form)) => {
            let left = operand(0).band.transposed_if(form.transpose_left);
            let right = operand(1).band.transposed_if(form.transpose_right);
            product_flops(result.shape, program.inner_length(step), [left, right], result.band)
        }
        Work::Single(Op::Cholesky | Op::InverseLower) => entries * result.shape.rows as f64 / 3.0,
        Work::Single(Op::Convolve(window, _)) => {
            let (before, after) = window.positions();
            let images = result.shape.rows.min(operand(0).shape.rows) / before.min(after);
            let pairs: usize = (0..window.taps()).map(|tap| window.pairs(tap).count()).sum();
            2.0 * pairs as f64 * images as f64 * operand(1).shape.size() as f64
        }
        Work::Single(Op::Correlate(window, tap)) => {
            let images = operand(0).shape.rows / window.positions().0;
            2.0 * entries * window.pairs(tap).count() as f64 * images as f64
        }
        Work::Single(Op::Sparse(index)) => 2.0 * program.sparse[index].stored() as f64 * result.shape.rows as f64,
        Work::Single(op @ (Op::Attend | Op::AttendAdjoint)) => {
            // The runs are not known until the program runs.
            const USUAL_RUN: usize = 64;
            let (rows, width, values) = (result.shape.rows, operand(0).shape.cols, operand(2).shape.cols);
            let a_pair = if op == Op::Attend { width + values } else { 3 * width + 2 * values };
            2.0 * (rows * rows.min(USUAL_RUN) * a_pair) as f64
        }
        Work::Single(Op::Total(axis)) => entries * program.extents.of(axis) as f64,
        Work::Single(_) => 0.0,
    }
}

fn flops_per_entry(code: Code) -> usize {
    match code {
        Code::Copy | Code::Mask(_) | Code::Select => 0,
        Code::MulAdd => 2,
        Code::Product { inner, .. } => 2 * usize::from(inner),
        _ => 1,
    }
}

/// Two for each (i, k, j) at which the left operand, the right operand and the result all lie inside their bands.
fn product_flops(shape: Shape, inner: usize, [left, right]: [Band; 2], result: Band) -> f64 {
    let mut terms = 0.0;
    for col in 0..shape.cols {
        let wanted = result.rows(col, shape.rows);
        let steps = right.rows(col, inner);
        terms += left.entries_in(wanted, steps);
    }
    2.0 * terms
}
