//! Matrix products.
//!
//! Most products here have a triangular operand or result, so the kernel skips zeros. It sums a small rectangle of the
//! result in registers, and takes the left operand a panel of rows at a time, which stays in the first-level cache.

use super::copy;
use super::dots::{self, Dots};
use super::tiling::product_nanos;
use crate::Shape;
use crate::band::Band;
use crate::cpu::grid::{Block, Cuts, Grid, tile_count};
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Lanes, Real, Vectorised, prefetch};
use std::ops::Range;

/// The most inner steps in one pass, so that a panel of the left operand stays in the first-level cache.
const DEPTH: usize = 128;
/// The most cache lines down a panel, and the most columns that are summed in registers at once.
const PANEL_LINES: usize = 4;
const REGISTER_COLS: usize = 6;
/// A right operand of at most this many lines stays in the second-level cache from one panel to the next.
const CACHED_LINES: usize = 8192;
/// A tile's columns start on a multiple of this, which suits both this kernel and that of dot products.
const COL_UNIT: usize = 12;
/// Where the operands don't stay in the cache, a tile smaller than this a side would spend its time fetching them.
const LEAST_UNCACHED_SIDE: usize = 128;
const MOST_UNCACHED_SIDE: usize = 256;
/// A product with work enough has this many tiles, even if they are then smaller than that.
const FEWEST_TILES: usize = 32;

/// The entries of scratch memory that a product needs.
pub(in crate::cpu) fn scratch_entries<T: Real>() -> usize {
    PANEL_LINES * T::LINE * DEPTH
}

/// The tiles of a product. The kernel works a panel of rows at a time, so cutting between panels costs nothing.
pub(super) fn grid(result: Shape, inner: usize, has_triangle: bool, line: usize) -> Grid {
    let flops = result.size() as f64 * inner as f64 * if has_triangle { 1.0 } else { 2.0 };
    // A thin product spends its time on memory.
    let entries_moved = result.rows as f64 * (result.cols + inner) as f64;
    let wanted = tile_count(product_nanos(flops.max(16.0 * entries_moved), line));
    let panels = result.rows.div_ceil(PANEL_LINES * line);

    let (row_bands, col_bands) = if inner.saturating_mul(result.cols) <= CACHED_LINES * line {
        (wanted.min(panels), wanted / panels)
    } else {
        let side = (result.size() / wanted).isqrt().clamp(LEAST_UNCACHED_SIDE, MOST_UNCACHED_SIDE);
        let col_bands = result.cols.div_ceil(side);
        // A small result with a long sum has no other way to be shared out.
        let row_bands = result.rows.div_ceil(side).max(wanted.min(FEWEST_TILES).div_ceil(col_bands));
        (row_bands, col_bands)
    };
    Grid { rows: Cuts::new(result.rows, line, row_bands), cols: Cuts::new(result.cols, COL_UNIT, col_bands) }
}

/// A matrix or its transpose, with the band that it has as an operand.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Operand<T> {
    pub matrix: Matrix<T>,
    pub transposed: bool,
    pub band: Band,
}

impl<T: Real> Operand<T> {
    pub fn new(matrix: Matrix<T>, transposed: bool, stored_band: Band) -> Self {
        Self { matrix, transposed, band: stored_band.transposed_if(transposed) }
    }
}

/// What a product does with the matrix that it is written to.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::cpu) enum Update {
    /// Sets it, with zeros outside the band.
    Replace,
    /// Subtracts from it inside the band. Entries just outside that may change too.
    Subtract,
}

/// `left` `right`, inside `band`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Multiply<T> {
    pub left: Operand<T>,
    pub right: Operand<T>,
    pub result: Matrix<T>,
    pub band: Band,
    pub update: Update,
    /// [`scratch_entries`] long, if `left` is transposed.
    pub scratch: *mut T,
}

impl<T: Real> Multiply<T> {
    /// Computes one block of the result, whose rows start on a cache line.
    ///
    /// # Safety
    /// The module's contract; the shapes agree, and `result` has more than one row or is padded as if it had.
    pub unsafe fn execute(self, isa: Isa, block: &Block) {
        let Self { left, right, result, band, update, .. } = self;
        let is_dots = left.transposed && !right.transposed && dots::suits(result.shape(), self.inner());
        if is_dots && update == Update::Replace {
            let left_band = left.band.transposed();
            isa.run(Dots { left: left.matrix, left_band, right: right.matrix, result, wanted: band, block });
        } else {
            isa.run(Panels { product: self, block });
        }
        if update == Update::Replace {
            // SAFETY: the caller's contract.
            unsafe { copy::zero_outside(band, result, block) };
        }
    }

    fn inner(&self) -> usize {
        if self.left.transposed { self.left.matrix.rows } else { self.left.matrix.cols }
    }
}

/// Only [`Multiply::execute`] builds one, under its contract.
struct Panels<'a, T> {
    product: Multiply<T>,
    block: &'a Block,
}

impl<T: Real> Vectorised<T> for Panels<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        let Self { product, block } = self;
        let inner = product.inner();
        let passes = Cuts::new(inner, 1, inner.div_ceil(DEPTH));
        // Even panels: 13 vectors split as 3 + 3 + 3 + 4 run faster than as 4 + 4 + 4 + 1.
        let panels = Cuts::new(block.rows.len(), L::WIDTH, block.rows.len().div_ceil(panel_rows::<L>()));
        if inner == 0 || block.rows.is_empty() {
            return;
        }
        for pass in 0..passes.count {
            for panel in 0..panels.count {
                let rows = panels.piece(panel);
                let rows = block.rows.start + rows.start..block.rows.start + rows.end;
                // SAFETY: the contract of `execute`.
                unsafe { product.panel(lanes, rows, block.cols.clone(), passes.piece(pass)) };
            }
        }
    }
}

/// As many rows as leave registers for the operands.
#[inline(always)]
fn panel_rows<L: Lanes>() -> usize {
    L::WIDTH * if L::REGISTERS >= 32 { PANEL_LINES } else { 2 }
}

impl<T: Real> Multiply<T> {
    /// Adds `steps` of the inner sum to a rectangle of the result.
    #[inline(always)]
    unsafe fn panel<L: Lanes<Scalar = T>>(
        &self,
        lanes: L,
        rows: Range<usize>,
        cols: Range<usize>,
        steps: Range<usize>,
    ) {
        let Self { left, right, result, band, update, .. } = *self;
        let accumulate = steps.start > 0 || update == Update::Subtract;
        let first_col = if band.is_upper() { cols.start.max(rows.start) } else { cols.start };
        let end_col = if band.is_lower() { cols.end.min(rows.end) } else { cols.end };
        let steps = inside(steps, left.band.transposed(), &rows);
        let steps = inside(steps, right.band, &(first_col..end_col));
        if first_col >= end_col || (accumulate && steps.is_empty()) {
            return;
        }

        let panel = if left.transposed {
            let packed = Matrix { start: self.scratch, rows: rows.len(), cols: steps.len(), stride: panel_rows::<L>() };
            // SAFETY: the part lies inside the operand, and a panel fits in the scratch memory.
            unsafe { copy::transpose(L::WIDTH > 1, left.matrix.block(steps.clone(), rows.clone()), packed) };
            packed
        } else {
            left.matrix.block(rows.clone(), steps.clone())
        };
        let (right_step, right_stride) =
            if right.transposed { (right.matrix.stride, 1) } else { (1, right.matrix.stride) };

        let mut col = first_col;
        while col < end_col {
            let width = if matches!(end_col - col, 7 | 8) { 4 } else { REGISTER_COLS.min(end_col - col) };
            let top = if band.is_lower() { rows.start.max(col / L::WIDTH * L::WIDTH) } else { rows.start };
            let bottom = if band.is_upper() { rows.end.min(col + width) } else { rows.end };
            let own_steps = inside(steps.clone(), right.band, &(col..col + width));
            let own_steps = inside(own_steps, left.band.transposed(), &(top..bottom));
            let rectangle = Rectangle {
                left: panel.entry(top - rows.start, own_steps.start - steps.start),
                left_step: panel.stride,
                right: right.matrix.start.wrapping_add(own_steps.start * right_step + col * right_stride),
                right_step,
                right_stride,
                steps: own_steps.len(),
                result: result.block(top..bottom, col..col + width),
                accumulate,
                negate: update == Update::Subtract,
            };
            if !(accumulate && own_steps.is_empty()) {
                // SAFETY: it lies inside the operands and the result, whose columns are padded to whole vectors.
                unsafe { rectangle.dispatch(lanes) };
            }
            col += width;
        }
    }
}

/// Those of `steps` that, as rows, lie inside `band` in any of `cols`.
#[inline(always)]
fn inside(steps: Range<usize>, band: Band, cols: &Range<usize>) -> Range<usize> {
    let start = if band.is_lower() { steps.start.max(cols.start) } else { steps.start };
    let end = if band.is_upper() { steps.end.min(cols.end) } else { steps.end };
    start..end.max(start)
}

/// A part of the result that is summed in registers.
#[derive(Clone, Copy)]
struct Rectangle<T> {
    left: *const T,
    left_step: usize,
    right: *const T,
    right_step: usize,
    right_stride: usize,
    steps: usize,
    result: Matrix<T>,
    accumulate: bool,
    negate: bool,
}

impl<T: Real> Rectangle<T> {
    #[inline(always)]
    unsafe fn dispatch<L: Lanes<Scalar = T>>(self, lanes: L) {
        macro_rules! by_columns {
            ($vectors:literal) => {
                match self.result.cols {
                    0..=2 => self.compute::<L, $vectors, 2>(lanes),
                    3..=4 => self.compute::<L, $vectors, 4>(lanes),
                    _ => self.compute::<L, $vectors, REGISTER_COLS>(lanes),
                }
            };
        }
        // SAFETY: the caller's contract.
        unsafe {
            match self.result.rows.div_ceil(L::WIDTH) {
                1 => by_columns!(1),
                3 if L::REGISTERS >= 32 => by_columns!(3),
                4 if L::REGISTERS >= 32 => by_columns!(4),
                _ => by_columns!(2),
            }
        }
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices are what keeps the sums in registers")]
    unsafe fn compute<L: Lanes<Scalar = T>, const VECTORS: usize, const COLS: usize>(self, lanes: L) {
        let zero = lanes.constant(0.0);
        let mut sums = [[zero; VECTORS]; COLS];
        // A spare last column repeats its neighbour, and is not stored.
        let mut offsets = [0; COLS];
        for col in 0..COLS {
            offsets[col] = col.min(self.result.cols - 1) * self.right_stride;
        }
        for col in 0..COLS {
            for vector in 0..VECTORS {
                prefetch(self.result.entry(vector * L::WIDTH, col));
            }
        }
        let (mut left, mut right) = (self.left, self.right);
        // SAFETY: the caller's contract.
        unsafe {
            for _ in 0..self.steps {
                let mut column = [zero; VECTORS];
                for vector in 0..VECTORS {
                    column[vector] = lanes.load(left.add(vector * L::WIDTH));
                }
                for col in 0..COLS {
                    let factor = lanes.load_splat(right.add(offsets[col]));
                    for vector in 0..VECTORS {
                        sums[col][vector] = lanes.mul_add(column[vector], factor, sums[col][vector]);
                    }
                }
                (left, right) = (left.wrapping_add(self.left_step), right.wrapping_add(self.right_step));
            }
            let sign = lanes.constant(if self.negate { -1.0 } else { 1.0 });
            for col in 0..COLS {
                if col + 1 < COLS || self.result.cols == COLS {
                    for vector in 0..VECTORS {
                        let (to, sum) = (self.result.entry(vector * L::WIDTH, col), sums[col][vector]);
                        lanes.store(to, if self.accumulate { lanes.mul_add(sum, sign, lanes.load(to)) } else { sum });
                    }
                }
            }
        }
    }
}
