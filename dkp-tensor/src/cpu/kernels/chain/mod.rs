//! Element-wise chains: how one is shared among threads, and how the shares' reductions are put together.

mod accumulator;
mod code;
mod stream;
mod sweep;

use super::tiling::{LINE_NANOS, Temporary};
use crate::cpu::grid::{Cuts, Grid, tile_count};
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Real};
use crate::ops::{Binary, Unary};
use crate::plan::{Chain, Code, Reduction};
use crate::program::Step;
use crate::{Program, Shape};
use code::Routine;
use stream::{MOST_COLS, SPILL_LINES, Stream};
use sweep::Sweep;

/// A band of rows has at least this many cache lines in each column, so that the inner loops stay long.
const LEAST_BAND_LINES: usize = 40;

/// The matrices of a chain's step, by their positions in it.
pub(in crate::cpu) trait Operands<T> {
    fn read(&self, index: usize) -> Matrix<T>;
    fn write(&self, index: usize) -> Matrix<T>;
    fn temporary(&self, index: usize) -> Matrix<T>;
}

/// One thread's lists, which are kept so that a run allocates nothing.
pub(in crate::cpu) struct Workspace<T> {
    streams: Vec<Stream<T>>,
    sums: Vec<f64>,
}

impl<T> Workspace<T> {
    pub fn new() -> Self {
        Self { streams: Vec::new(), sums: Vec::new() }
    }
}

/// A reduction that several tiles contribute to. Each leaves its share in a temporary, in a column or an entry of its
/// own, and a second stage folds those in order.
#[derive(Clone, Copy)]
struct SplitReduction {
    write: usize,
    kind: Reduction,
}

pub(in crate::cpu) struct ChainTiling {
    routine: Routine,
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
        let grid = Grid { rows, cols: Cuts::new(domain.cols, MOST_COLS, wanted / rows.count) };

        let routine = Routine::new(chain, step.reads.len(), step.writes.len());
        let mut split = Vec::new();
        for (write, reduction) in routine.reductions.iter().enumerate() {
            if let Some(kind) = reduction.filter(|&kind| shares(kind, grid) > 1) {
                split.push(SplitReduction { write, kind });
            }
        }
        Self { routine, split, domain, grid, line, nanos }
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
        self.routine.spill_slots * SPILL_LINES * self.line
    }

    /// # Safety
    /// The module's contract, for the tile; all tiles of an earlier stage have run; and `scratch` is this thread's own,
    /// [`scratch_entries`](Self::scratch_entries) long.
    pub unsafe fn run<T: Real>(
        &self,
        isa: Isa,
        (stage, tile): (usize, usize),
        operands: &impl Operands<T>,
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
        operands: &impl Operands<T>,
        scratch: *mut T,
        workspace: &mut Workspace<T>,
    ) {
        let routine = &self.routine;
        let upright = |matrix: Matrix<T>| if routine.is_on_its_side { matrix.upright() } else { matrix };
        let shares_of = |write: usize| {
            let index = self.split.iter().position(|split| split.write == write)?;
            Some(operands.temporary(index))
        };
        let (row_band, col_band) = self.grid.bands(tile);

        let Workspace { streams, sums } = workspace;
        streams.clear();
        streams.extend((0..routine.reads).map(|index| Stream::of(upright(operands.read(index)))));
        for (write, reduction) in routine.reductions.iter().enumerate() {
            streams.push(Stream::of(match (reduction, shares_of(write)) {
                (Some(Reduction::RowSums | Reduction::RowMax), Some(shares)) => {
                    shares.part(0, col_band, shares.rows, 1)
                }
                (Some(Reduction::ColumnSums), Some(shares)) => shares.part(0, row_band, shares.rows, 1),
                _ => upright(operands.write(write)),
            }));
        }
        let spill_slot = |index: usize| Stream::spill_slot(scratch.wrapping_add(index * SPILL_LINES * T::LINE));
        streams.extend((0..routine.spill_slots).map(spill_slot));
        sums.clear();
        sums.resize(routine.reductions.len(), 0.0);

        isa.run(Sweep { routine, streams, block: &self.grid.block(tile), sums });

        for reduction in routine.column_reductions.iter().filter(|reduction| reduction.kind != Reduction::ColumnSums) {
            let sum = sums[reduction.write];
            // SAFETY: the caller's contract.
            unsafe {
                match shares_of(reduction.write) {
                    Some(shares) => shares.as_double().set(tile, 0, sum),
                    None => operands.write(reduction.write).set(0, 0, T::narrow(sum)),
                }
            }
        }
    }

    unsafe fn fold_shares<T: Real>(&self, operands: &impl Operands<T>) {
        for (index, reduction) in self.split.iter().enumerate() {
            let shares = operands.temporary(index);
            let result = operands.write(reduction.write).upright();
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
        Code::Unary(Unary::Square | Unary::Abs) => 0.4,
        // These go one entry at a time.
        Code::Unary(_) => 12.0 * line as f64,
        Code::Binary(Binary::GammaSlope) => 100.0 * line as f64,
        Code::Product { inner, .. } => 0.3 * f64::from(inner),
        _ => 0.4,
    }
}
