//! Where a program's time and memory go.

use crate::band::Band;
use crate::graph::Op;
use crate::plan::{Code, Phase, Program, Step, Work};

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
        let node = &program.nodes[step.writes[0]];
        let (inner, outer) = (program.extents.of(program.outer.other()), program.extents.of(program.outer));
        let calls = match step.phase {
            Phase::Prologue | Phase::Epilogue => 1,
            Phase::InnerBefore | Phase::InnerAfter => inner,
            Phase::OuterBefore | Phase::OuterAfter => outer,
            Phase::Body => inner * outer,
        };
        let read = |position: usize| &program.nodes[step.reads[position]];
        let (shape, entries) = (node.shape, node.shape.size() as f64);
        let product = |name: &str, inner: usize, bands: [Band; 2]| {
            (format!("{name} {shape}, inner {inner}"), product_flops(shape, inner, bands, node.band))
        };
        let (op, flops) = match &step.work {
            Work::Chain(chain) => {
                let per_entry: usize = chain.instructions.iter().map(|line| flops_per_entry(line.code)).sum();
                let name = format!("chain of {} on {}", chain.instructions.len(), chain.domain);
                (name, (per_entry * chain.domain.size()) as f64)
            }
            Work::AddInTurn => (format!("total in turn {shape}"), entries),
            Work::TotalOfProducts => product("total of products", read(0).shape.cols * outer, [Band::FULL; 2]),
            Work::Single(Op::Product(form)) => {
                let band = |at: usize, transposed| if transposed { read(at).band.transposed() } else { read(at).band };
                let inner = if form.transpose_left { read(0).shape.rows } else { read(0).shape.cols };
                let name = if form.transpose_left { "transposed product" } else { "product" };
                product(name, inner, [band(0, form.transpose_left), band(1, form.transpose_right)])
            }
            Work::Single(op) => {
                let flops = match op {
                    Op::Cholesky | Op::InverseLower => entries * shape.rows as f64 / 3.0,
                    Op::Convolve(window, _) => {
                        let images =
                            node.shape.rows.min(read(0).shape.rows) / window.positions().0.min(window.positions().1);
                        let pairs: usize = (0..window.taps()).map(|tap| window.pairs(tap).count()).sum();
                        2.0 * (pairs * images) as f64 * read(1).shape.size() as f64
                    }
                    Op::Correlate(window, tap) => {
                        2.0 * entries * (window.pairs(*tap).count() * read(0).shape.rows / window.positions().0) as f64
                    }
                    Op::Sparse(index, _) => 2.0 * (program.sparse[*index].stored() * shape.cols) as f64,
                    Op::Total(_) if step.phase == Phase::Body => entries,
                    Op::Total(axis) => entries * program.extents.of(*axis) as f64,
                    _ => 0.0,
                };
                let name = format!("{op:?}").to_lowercase();
                (format!("{} {shape}", name.split('(').next().unwrap_or_default()), flops)
            }
        };
        Self {
            place: program.labels[step.origin.label].clone(),
            op,
            backward: step.origin.backward,
            calls,
            flops: flops * calls as f64,
            bytes: step.writes.iter().map(|&id| program.nodes[id].shape.size() * entry_bytes).sum(),
            seconds,
        }
    }
}

fn flops_per_entry(code: Code) -> usize {
    match code {
        Code::Copy | Code::Mask(_) | Code::Select => 0,
        Code::MulAdd => 2,
        _ => 1,
    }
}

/// Two for each (i, k, j) at which the left operand, the right operand and the result all lie inside their bands.
fn product_flops(shape: crate::Shape, inner: usize, [left, right]: [Band; 2], result: Band) -> f64 {
    let mut terms = 0;
    for col in 0..shape.cols {
        let wanted = result.rows(col, shape.rows);
        for step in right.rows(col, inner) {
            let present = left.rows(step, shape.rows);
            terms += wanted.end.min(present.end).saturating_sub(wanted.start.max(present.start));
        }
    }
    2.0 * terms as f64
}
