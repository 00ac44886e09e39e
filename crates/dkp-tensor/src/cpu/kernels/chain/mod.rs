//! Element-wise chains: how one is shared among threads, and how the shares' reductions are put together.

mod tile;

pub(in crate::cpu) use tile::Workspace;

use super::tiling::{LINE_NANOS, Temporary};
use crate::cpu::grid::{Cuts, Grid, tile_count};
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Real};
use crate::ops::{Binary, Unary};
use crate::plan::{Chain, Code, Reduction, Slot};
use crate::program::Step;
use crate::{Program, Shape};

/// A band of rows has at least this many cache lines in each column, so that the inner loops stay long.
const LEAST_BAND_LINES: usize = 40;

/// The matrices of a chain's step, by their positions in it.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Operands<'a, T> {
    pub read: &'a dyn Fn(usize) -> Matrix<T>,
    pub write: &'a dyn Fn(usize) -> Matrix<T>,
    pub temporary: &'a dyn Fn(usize) -> Matrix<T>,
}

/// A reduction that several tiles contribute to. Each leaves its share in a temporary, in a column or an entry of its
/// own, and a second stage folds those in order.
#[derive(Clone, Copy)]
struct SplitReduction {
    write: usize,
    kind: Reduction,
}

pub(in crate::cpu) struct ChainTiling {
    chain: Chain,
    reads: usize,
    /// For each write, the reduction that makes it, if one does.
    reductions: Vec<Option<Reduction>>,
    /// In the order of the temporaries.
    split: Vec<SplitReduction>,
    /// The chain's domain, except that a single row is contiguous and runs as a column.
    domain: Shape,
    grid: Grid,
    line: usize,
    nanos: f64,
}

impl ChainTiling {
    pub fn new(chain: &Chain, program: &Program, step: &Step, line: usize) -> Self {
        let domain = if chain.domain.rows == 1 { chain.domain.transposed() } else { chain.domain };
        let whole_matrices =
            step.reads.iter().chain(&step.writes).filter(|&&id| program.nodes[id].shape == chain.domain);
        let arithmetic: f64 = chain.instructions.iter().map(|instruction| line_nanos(instruction.code, line)).sum();
        let lines = (domain.rows.div_ceil(line) * domain.cols) as f64 * if chain.lower_only { 0.6 } else { 1.0 };
        let nanos = lines * (arithmetic + whole_matrices.count() as f64 * LINE_NANOS);

        let wanted = tile_count(nanos);
        let rows = Cuts::new(domain.rows, line, wanted.min(domain.rows / (LEAST_BAND_LINES * line)));
        let grid = Grid { rows, cols: Cuts::new(domain.cols, 1, wanted / rows.count) };

        let mut reductions = vec![None; step.writes.len()];
        let mut split = Vec::new();
        for instruction in &chain.instructions {
            if let (Code::Reduce(kind), Slot::Write(write)) = (instruction.code, instruction.result) {
                reductions[write] = Some(kind);
                if shares(kind, grid) > 1 {
                    split.push(SplitReduction { write, kind });
                }
            }
        }
        Self { chain: chain.clone(), reads: step.reads.len(), reductions, split, domain, grid, line, nanos }
    }

    pub fn stages(&self) -> Vec<(usize, f64)> {
        let mut stages = vec![(self.grid.count(), self.nanos)];
        if !self.split.is_empty() {
            let entries: usize = self.temporaries().iter().map(|temporary| temporary.shape.size()).sum();
            stages.push((1, 0.3 * entries as f64));
        }
        stages
    }

    pub fn temporaries(&self) -> Vec<Temporary> {
        let temporary = |reduction: &SplitReduction| {
            let shares = shares(reduction.kind, self.grid);
            let (shape, is_double) = match reduction.kind {
                Reduction::RowSums | Reduction::RowMax => ((self.domain.rows, shares), false),
                Reduction::ColumnSums => ((self.domain.cols, shares), false),
                Reduction::Sum | Reduction::FiniteCheck => ((shares, 1), true),
            };
            Temporary { shape: shape.into(), is_double }
        };
        self.split.iter().map(temporary).collect()
    }

    pub fn scratch_entries(&self) -> usize {
        tile::scratch_lines(&self.chain, self.reads, self.domain) * self.line
    }

    /// # Safety
    /// The module's contract, for the tile; all tiles of an earlier stage have run; and `scratch` is this thread's own,
    /// [`scratch_entries`](Self::scratch_entries) long.
    pub unsafe fn run<T: Real>(
        &self,
        isa: Isa,
        (stage, tile): (usize, usize),
        operands: Operands<'_, T>,
        scratch: *mut T,
        workspace: &mut Workspace<T>,
    ) {
        // SAFETY: the caller's contract.
        unsafe {
            if stage == 0 {
                self.run_tile(isa, tile, operands, scratch, workspace);
            } else {
                self.fold_shares(operands);
            }
        }
    }

    unsafe fn run_tile<T: Real>(
        &self,
        isa: Isa,
        tile: usize,
        operands: Operands<'_, T>,
        scratch: *mut T,
        workspace: &mut Workspace<T>,
    ) {
        let (row_band, col_band) = self.grid.bands(tile);
        let temporary_of =
            |write: usize| self.split.iter().position(|split| split.write == write).map(operands.temporary);
        let target = |write: usize| match (self.reductions[write], temporary_of(write)) {
            (Some(Reduction::RowSums | Reduction::RowMax), Some(shares)) => shares.part(0, col_band, shares.rows, 1),
            (Some(Reduction::ColumnSums), Some(shares)) => shares.part(0, row_band, shares.rows, 1),
            (None, _) if self.chain.domain.rows > 1 => (operands.write)(write),
            _ => (operands.write)(write).upright(),
        };
        let reads = (0..self.reads).map(operands.read);
        let targets = (0..self.reductions.len()).map(target);
        // SAFETY: the caller's contract.
        unsafe {
            tile::execute(isa, &self.chain, &self.grid.block(tile), reads, targets, scratch, workspace);
            for (write, kind) in self.reductions.iter().enumerate() {
                if matches!(kind, Some(Reduction::Sum | Reduction::FiniteCheck)) {
                    match temporary_of(write) {
                        Some(shares) => shares.as_double().set(tile, 0, workspace.sum(write)),
                        None => (operands.write)(write).set(0, 0, T::narrow(workspace.sum(write))),
                    }
                }
            }
        }
    }

    unsafe fn fold_shares<T: Real>(&self, operands: Operands<'_, T>) {
        for (index, reduction) in self.split.iter().enumerate() {
            let shares = (operands.temporary)(index);
            let result = (operands.write)(reduction.write).upright();
            // SAFETY: the caller's contract.
            unsafe {
                if matches!(reduction.kind, Reduction::Sum | Reduction::FiniteCheck) {
                    result.set(0, 0, T::narrow(shares.as_double().column(0).iter().sum()));
                    continue;
                }
                let folded = result.column_mut(0);
                folded.copy_from_slice(shares.column(0));
                for share in 1..shares.cols {
                    let pairs = folded.iter_mut().zip(shares.column(share));
                    if reduction.kind == Reduction::RowMax {
                        pairs.for_each(|(most, next)| *most = T::narrow(Binary::Max.apply(most.widen(), next.widen())));
                    } else {
                        pairs.for_each(|(sum, next)| *sum += *next);
                    }
                }
            }
        }
    }
}

/// The number of tiles that contribute to one entry of a reduction.
fn shares(kind: Reduction, grid: Grid) -> usize {
    match kind {
        Reduction::RowSums | Reduction::RowMax => grid.cols.count,
        Reduction::ColumnSums => grid.rows.count,
        Reduction::Sum | Reduction::FiniteCheck => grid.count(),
    }
}

/// The estimated time of an instruction on one cache line.
fn line_nanos(code: Code, line: usize) -> f64 {
    match code {
        Code::Unary(Unary::Exp | Unary::Sqrt) | Code::Binary(Binary::Div) => 5.0,
        Code::Unary(Unary::Acos) => 12.0,
        Code::Unary(Unary::Square | Unary::Abs) => 0.6,
        // These go one entry at a time.
        Code::Unary(_) => 12.0 * line as f64,
        Code::Binary(Binary::GammaSlope) => 100.0 * line as f64,
        _ => 0.6,
    }
}
