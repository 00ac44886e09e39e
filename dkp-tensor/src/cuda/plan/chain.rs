//! Cuts a chain's domain into tiles, and finishes the reductions that span several.

use super::chain_source::{Sink, source};
use super::launch::{Argument, Life};
use super::lowering::Lowering;
use super::totals::Terms;
use crate::Shape;
use crate::band::Band;
use crate::cuda::kernels::{Kernel, THREADS, WARP};
use crate::graph::Id;
use crate::plan::{Chain, Code, Reduction, Slot};
use crate::program::Step;

/// The rows that a thread takes of a large domain, so that it has several loads under way.
const DEEP: usize = 4;
const LARGE_ENTRIES: usize = 1 << 20;
/// A longer chain has enough loads in one row, and would take long to compile four times over.
const LONGEST_DEEP: usize = 64;
/// Enough blocks to fill a large GPU several times.
const AMPLE_BLOCKS: usize = 2048;
const MOST_COLUMNS_EACH: usize = 32;
/// Up to this many entries take a thread less time than a second launch would take to finish a reduction.
const QUICK_ENTRIES: usize = 16;

/// As in `chain.cuh`.
struct Tiling {
    domain: Shape,
    depth: usize,
    threads_down: usize,
    tiles_down: usize,
    tile_width: usize,
}

impl Tiling {
    fn new(chain: &Chain, reductions: &[Option<Reduction>], instances: usize) -> Self {
        let domain = chain.domain;
        let has = |kinds: &[Reduction]| reductions.iter().flatten().any(|reduction| kinds.contains(reduction));
        let spans_rows = has(&[Reduction::Sum, Reduction::ColumnSums]);
        let spans_columns = has(&[Reduction::Sum, Reduction::RowSums, Reduction::RowMax]);

        let threads_down = (THREADS / domain.cols.next_power_of_two()).min(domain.rows.next_power_of_two()).max(WARP);
        let is_large = domain.size().saturating_mul(instances) >= LARGE_ENTRIES;
        let saves_a_launch = spans_rows && domain.rows <= DEEP * threads_down;
        let may_be_deep = domain.rows > threads_down && chain.instructions.len() <= LONGEST_DEEP;
        let depth = if may_be_deep && (is_large || saves_a_launch) { DEEP } else { 1 };
        let tiles_down = domain.rows.div_ceil(threads_down * depth);

        let threads_across = THREADS / threads_down;
        let strips = domain.cols.div_ceil(threads_across);
        let columns_each = if spans_columns && strips * depth <= QUICK_ENTRIES {
            strips
        } else {
            ((strips * tiles_down).saturating_mul(instances) / AMPLE_BLOCKS).clamp(1, MOST_COLUMNS_EACH)
        };
        Self { domain, depth, threads_down, tiles_down, tile_width: threads_across * columns_each }
    }

    fn tiles_across(&self) -> usize {
        self.domain.cols.div_ceil(self.tile_width)
    }

    /// The parts in which a result comes out of the chain's kernel.
    fn parts(&self, reduction: Option<Reduction>) -> usize {
        match reduction {
            None | Some(Reduction::FiniteCheck) => 1,
            Some(Reduction::Sum) => self.tiles_down * self.tiles_across(),
            Some(Reduction::RowSums | Reduction::RowMax) => self.tiles_across(),
            Some(Reduction::ColumnSums) => self.tiles_down * self.threads_down / WARP,
        }
    }
}

impl Lowering<'_> {
    pub fn chain(&mut self, step: &Step, chain: &Chain) {
        let reductions = reductions(chain, step.writes.len());
        let tiling = Tiling::new(chain, &reductions, self.program.extents.instances(step.axes));
        let Tiling { domain, depth, threads_down, tiles_down, tile_width } = tiling;
        let mut arguments = self
            .grid(step.axes, tiles_down * tiling.tiles_across())
            .numbers([domain.rows, domain.cols, threads_down, tiles_down, tile_width])
            .header()
            .with(step.reads.iter().map(|&id| Argument::Read(self.value(id).batch)));

        let (mut sinks, mut unfinished) = (Vec::new(), Vec::new());
        for (&id, &reduction) in step.writes.iter().zip(&reductions) {
            let (result, count) = (self.value(id), tiling.parts(reduction));
            sinks.push(Sink { reduction, is_whole: count == 1 });
            if count == 1 {
                arguments = arguments.write(result);
                continue;
            }
            let stride = result.shape.size();
            let parts = self.allocate((stride, count).into(), step.axes, size_of::<f64>(), Life::Temporary);
            arguments = arguments.write(parts);
            let takes_largest = reduction == Some(Reduction::RowMax);
            unfinished.push((Terms { first: parts, count, stride, are_doubles: true, takes_largest }, result));
        }

        let shape_and_mask = |&id: &Id| (self.program.nodes[id].shape, self.masks_left.of(id));
        let reads: Vec<(Shape, Band)> = step.reads.iter().map(shape_and_mask).collect();
        self.launch(Kernel::chain(&source(chain, &reads, &sinks, depth)), THREADS, arguments);
        for (terms, result) in unfinished {
            self.combine(terms, result, Band::FULL);
        }
    }
}

/// The reduction that gives each of a chain's results, if one does.
fn reductions(chain: &Chain, writes: usize) -> Vec<Option<Reduction>> {
    let mut reductions = vec![None; writes];
    for instruction in &chain.instructions {
        if let (Code::Reduce(reduction), Slot::Write(write)) = (instruction.code, instruction.result) {
            reductions[write] = Some(reduction);
        }
    }
    reductions
}
