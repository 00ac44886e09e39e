//! The inverse X of a lower triangle L, from X L = I. Each row of X is independent of the others, and is solved from its
//! last column to its first.

use super::copy;
use super::panel::{PANEL, Weights, substitute, subtract_product};
use super::product::Operand;
use super::tiling::{LINE_NANOS, Temporary, product_nanos};
use crate::Shape;
use crate::band::Band;
use crate::cpu::grid::{Cuts, tile_count};
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Real};
use std::ops::Range;

/// The rows of X in a tile.
const TILE_ROWS: usize = 64;
/// The columns of a tile from which one product subtracts all later ones.
const BLOCK: usize = 64;

/// Inverts a small triangle.
pub(super) unsafe fn invert(isa: Isa, lower: Matrix<f64>, inverse: Matrix<f64>) {
    let side = lower.rows;
    // SAFETY: the module's contract; all parts lie inside the matrices, and start on cache lines.
    unsafe {
        inverse.fill(0.0);
        for start in (0..side).step_by(PANEL).rev() {
            let end = side.min(start + PANEL);
            (start..end).for_each(|i| inverse.set(i, i, 1.0));
            let done = Operand::new(inverse.block(end..side, end..side), false, Band::LOWER);
            let below = Operand::new(lower.block(end..side, start..end), false, Band::FULL);
            subtract_product(isa, done, below, inverse.block(end..side, start..end));
            solve_panel(isa, lower.block(start..end, start..end), inverse.block(start..side, start..end));
        }
    }
}

/// Replaces `panel` = B by B L⁻¹, for a `corner` L that is at most a panel wide.
#[allow(clippy::needless_range_loop, reason = "the indices are those of the equations")]
unsafe fn solve_panel(isa: Isa, corner: Matrix<f64>, panel: Matrix<f64>) {
    let width = corner.cols;
    let mut weights: Weights = [[0.0; PANEL]; PANEL];
    // SAFETY: the caller's contract.
    unsafe {
        for j in 0..width {
            weights[j][j] = 1.0 / corner.get(j, j);
            (j + 1..width).for_each(|k| weights[k][j] = -corner.get(k, j));
        }
        if width == PANEL {
            return substitute::<false>(isa, &weights, panel);
        }
        for i in 0..panel.rows {
            for j in (0..width).rev() {
                let known: f64 = (j + 1..width).map(|k| panel.get(i, k) * weights[k][j]).sum();
                panel.set(i, j, (panel.get(i, j) + known) * weights[j][j]);
            }
        }
    }
}

/// Computes `rows` of the inverse.
unsafe fn invert_rows(isa: Isa, lower: Matrix<f64>, inverse: Matrix<f64>, rows: Range<usize>) {
    let part = |cols: Range<usize>| inverse.block(rows.clone(), cols);
    // Subtracts from `cols` what the `later` columns, which are solved, add to them.
    let subtract = |cols: Range<usize>, later: Range<usize>| {
        let solved = Operand::new(part(later.clone()), false, Band::FULL);
        let below = Operand::new(lower.block(later, cols.clone()), false, Band::FULL);
        // SAFETY: the caller's contract.
        unsafe { subtract_product(isa, solved, below, part(cols)) }
    };
    // SAFETY: the caller's contract.
    unsafe {
        part(rows.end..inverse.cols).fill(0.0);
        invert(isa, lower.block(rows.clone(), rows.clone()), part(rows.clone()));
        for block_start in (0..rows.start).step_by(BLOCK).rev() {
            let block_end = block_start + BLOCK;
            part(block_start..block_end).fill(0.0);
            subtract(block_start..block_end, block_end..rows.end);
            for start in (block_start..block_end).step_by(PANEL).rev() {
                let end = start + PANEL;
                subtract(start..end, end..block_end);
                solve_panel(isa, lower.block(start..end, start..end), part(start..end));
            }
        }
    }
}

/// The inverse of a large triangle, a band of rows to a tile. In single precision, a stage before that widens L.
pub(in crate::cpu) struct BlockedInverse {
    side: usize,
    is_double: bool,
    widened_columns: Cuts,
}

impl BlockedInverse {
    pub fn new(side: usize, is_double: bool) -> Self {
        Self { side, is_double, widened_columns: Cuts::new(side, 1, tile_count(widening_nanos(side))) }
    }

    pub fn stages(&self) -> Vec<(usize, f64)> {
        let widening = (self.widened_columns.count, widening_nanos(self.side));
        let solving = (self.side.div_ceil(TILE_ROWS), product_nanos((self.side as f64).powi(3) / 3.0, f64::LINE));
        if self.is_double { vec![solving] } else { vec![widening, solving] }
    }

    /// In single precision, working copies of the triangle and its inverse.
    pub fn temporaries(&self) -> Vec<Temporary> {
        let copy = Temporary { shape: Shape { rows: self.side, cols: self.side }, is_double: true };
        if self.is_double { Vec::new() } else { vec![copy; 2] }
    }

    /// # Safety
    /// The module's contract, for the tile; all tiles of earlier stages have run.
    pub unsafe fn run<T: Real>(
        &self,
        isa: Isa,
        (stage, tile): (usize, usize),
        from: Matrix<T>,
        to: Matrix<T>,
        temporary: impl Fn(usize) -> Matrix<T>,
    ) {
        let all = 0..self.side;
        let lower = if T::IS_DOUBLE { from } else { temporary(0) }.as_double();
        let inverse = if T::IS_DOUBLE { to } else { temporary(1) }.as_double();
        // SAFETY: the caller's contract. A stage's tiles write apart, and read no other tile's results.
        unsafe {
            if !T::IS_DOUBLE && stage == 0 {
                let cols = self.widened_columns.piece(tile);
                return copy::convert(from.block(all.clone(), cols.clone()), lower.block(all, cols));
            }
            // The last rows take longest, so they come first.
            let start = (self.side.div_ceil(TILE_ROWS) - 1 - tile) * TILE_ROWS;
            let rows = start..self.side.min(start + TILE_ROWS);
            invert_rows(isa, lower, inverse, rows.clone());
            if !T::IS_DOUBLE {
                copy::convert(inverse.block(rows.clone(), all.clone()), to.block(rows, all));
            }
        }
    }
}

fn widening_nanos(side: usize) -> f64 {
    2.0 * LINE_NANOS * (side * side / f64::LINE) as f64
}
