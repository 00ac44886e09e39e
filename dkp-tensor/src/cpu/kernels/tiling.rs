//! How each kind of step is cut into stages and tiles, and how long it is expected to take.
//!
//! The times are rough figures for one core. They choose the size of tiles and guide the reuse of memory, so they must
//! depend on nothing but the program and its precision.

use super::chain::ChainTiling;
use super::cholesky::BlockedCholesky;
use super::inverse::BlockedInverse;
use super::{factoriser, gather, product, sparse};
use crate::band::Band;
use crate::cpu::grid::{Grid, tile_count};
use crate::cpu::matrix::footprint;
use crate::graph::Op;
use crate::profile::flops;
use crate::program::{Step, Work};
use crate::{Options, Program, Shape};

/// The time to start any tile.
const START_NANOS: f64 = 150.0;
/// The time to read or write one cache line that is not in the nearest cache.
pub(super) const LINE_NANOS: f64 = 2.0;
/// The time to multiply one cache line's entries and add them up, which is two operations on each.
const MULTIPLY_LINE_NANOS: f64 = 0.32;
const NORMAL_NANOS: f64 = 6.0;
const GAMMA_NANOS: f64 = 50.0;
/// A small factorisation runs this many times slower than a product with as many operations.
const FACTOR_SLOWNESS: f64 = 2.5;

/// The time of a product's floating-point operations, where a cache line holds `line` entries.
pub(super) fn product_nanos(flops: f64, line: usize) -> f64 {
    flops / (2 * line) as f64 * MULTIPLY_LINE_NANOS
}

/// A matrix in which a step's stages pass partial results.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Temporary {
    pub shape: Shape,
    /// Whether it holds `f64`s whatever the precision of the run.
    pub is_double: bool,
}

impl Temporary {
    /// Its size, in entries of which a cache line holds `line`.
    pub fn entries(self, line: usize) -> usize {
        const DOUBLES_A_LINE: usize = 8;
        if self.is_double {
            footprint(self.shape, DOUBLES_A_LINE) * (line / DOUBLES_A_LINE)
        } else {
            footprint(self.shape, line)
        }
    }
}

pub(in crate::cpu) enum Tiling {
    /// One stage, whose tiles are the blocks of a grid.
    Blocks {
        grid: Grid,
        nanos: f64,
    },
    Chain(ChainTiling),
    Cholesky(BlockedCholesky),
    Inverse(BlockedInverse),
}

impl Tiling {
    /// `is_running` says of a total that it adds one term at a time.
    pub fn new(program: &Program, step: &Step, is_running: bool, options: &Options) -> Self {
        let line = 64 / options.precision.bytes();
        let is_double = options.precision.bytes() == size_of::<f64>();
        let shape = program.nodes[step.writes[0]].shape;
        let operand = |position: usize| &program.nodes[step.reads[position]];
        let writing_nanos = (footprint(shape, line) / line) as f64 * LINE_NANOS;
        let flops = flops(program, step);
        let arithmetic_nanos = product_nanos(flops, line);
        let blocks = |grid: Grid, nanos: f64| Self::Blocks { grid, nanos };
        let one_tile = |nanos: f64| blocks(Grid::of_rows(shape, 1, 1), nanos);

        let op = match &step.work {
            Work::Chain(chain) => return Self::Chain(ChainTiling::new(chain, program, step, line)),
            Work::TotalOfProducts => {
                let grid = product::grid(shape, program.inner_length(step), false, line);
                return blocks(grid, arithmetic_nanos + writing_nanos);
            }
            Work::Single(op) => *op,
        };
        match op {
            Op::Product(_) => {
                let bands = [operand(0).band, operand(1).band, program.nodes[step.writes[0]].band];
                let reading_nanos = (footprint(operand(0).shape, line) / line) as f64 * LINE_NANOS;
                let grid = product::grid(shape, program.inner_length(step), bands != [Band::FULL; 3], line);
                blocks(grid, arithmetic_nanos.max(reading_nanos) + writing_nanos)
            }
            Op::Cholesky if factoriser::is_blocked(shape.rows, options) => {
                Self::Cholesky(BlockedCholesky::new(shape.rows, is_double))
            }
            Op::InverseLower if factoriser::is_blocked(shape.rows, options) => {
                Self::Inverse(BlockedInverse::new(shape.rows, is_double))
            }
            Op::Cholesky | Op::InverseLower => one_tile(FACTOR_SLOWNESS * product_nanos(flops, 8)),
            Op::Total(axis) => {
                let terms = if is_running { 1 } else { program.extents.of(axis) };
                let nanos = writing_nanos * (terms as f64 + 1.0);
                let all_entries = Shape { rows: footprint(shape, line), cols: 1 };
                blocks(Grid::of_rows(all_entries, line, tile_count(nanos)), nanos)
            }
            Op::Sparse(index) => {
                let nanos = sparse::nanos(&program.sparse[index], shape, line);
                blocks(Grid::of_columns(shape, line, tile_count(nanos)), nanos)
            }
            Op::Gather | Op::Scatter => {
                let nanos = (operand(1).shape.rows * shape.cols) as f64 * gather::ENTRY_NANOS + writing_nanos;
                blocks(Grid::of_columns(shape, 16, tile_count(nanos)), nanos)
            }
            // Heads and chunks give the threads their work.
            Op::Attend | Op::AttendAdjoint => one_tile(2.0 * arithmetic_nanos + writing_nanos),
            Op::Convolve(window, _) => {
                // Its tiles are shares of the positions, which the grid only counts.
                let positions = Shape { rows: window.positions().1, cols: 1 };
                blocks(Grid::of_rows(positions, 4, tile_count(arithmetic_nanos)), arithmetic_nanos + writing_nanos)
            }
            Op::Correlate(..) => blocks(Grid::of_rows(shape, 12, tile_count(arithmetic_nanos)), arithmetic_nanos),
            // Cutting the longer side gives a thin matrix enough tiles.
            Op::Transpose if shape.rows > shape.cols => {
                let nanos = 3.0 * writing_nanos;
                blocks(Grid::of_rows(shape, 16, tile_count(nanos)), nanos)
            }
            Op::Transpose | Op::Mirror | Op::Slice(..) | Op::Pad(..) => {
                let nanos = 3.0 * writing_nanos;
                blocks(Grid::of_columns(shape, 16, tile_count(nanos)), nanos)
            }
            // A stream of noise has one order.
            Op::Normal(_) => one_tile(shape.size() as f64 * NORMAL_NANOS),
            Op::Gamma(_) => one_tile(shape.size() as f64 * GAMMA_NANOS),
            Op::Diagonal => one_tile(shape.size() as f64 * LINE_NANOS),
            _ => one_tile(2.0 * writing_nanos),
        }
    }

    /// The number of tiles in each stage, and their time together.
    pub fn stages(&self) -> Vec<(usize, f64)> {
        let stages = match self {
            Self::Blocks { grid, nanos } => vec![(grid.count(), *nanos)],
            Self::Chain(chain) => chain.stages(),
            Self::Cholesky(cholesky) => cholesky.stages(),
            Self::Inverse(inverse) => inverse.stages(),
        };
        stages.into_iter().map(|(tiles, nanos)| (tiles, nanos + tiles as f64 * START_NANOS)).collect()
    }

    pub fn temporaries(&self) -> Vec<Temporary> {
        match self {
            Self::Blocks { .. } => Vec::new(),
            Self::Chain(chain) => chain.temporaries(),
            Self::Cholesky(cholesky) => cholesky.temporaries(),
            Self::Inverse(inverse) => inverse.temporaries(),
        }
    }
}
