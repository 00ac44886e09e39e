//! Matrix products.
//!
//! Large ones go to `faer`. At the sizes of a typical model, most products have a triangular operand or result and fit
//! in the cache, and there a register-tiled kernel that skips the zeros and packs almost nothing is much faster.

use super::copy;
use super::dots::{Dots, THIN};
use super::matrix::Matrix;
use super::simd::{Isa, Lanes, Real, Vectorised};
use crate::band::Band;
use faer::linalg::matmul::triangular::{self, BlockStructure};

/// `faer` takes over once all three lengths reach this, for a product with no triangle in it and for one with.
const LARGE: usize = 256;
const LARGE_STRUCTURED: usize = 1024;
/// The most inner steps in one pass, so that a panel of the left operand stays in the first-level cache.
const DEPTH: usize = 128;
/// The most columns in a tile of registers.
const TILE_COLS: usize = 6;

/// The entries of scratch memory that a product needs.
pub(super) fn scratch_entries<T: Real>() -> usize {
    4 * T::LINE * DEPTH
}

/// A matrix or its transpose, with the band that it has as an operand.
#[derive(Clone, Copy)]
pub(super) struct Operand<T> {
    pub matrix: Matrix<T>,
    pub transposed: bool,
    pub band: Band,
}

impl<T: Real> Operand<T> {
    pub fn new(matrix: Matrix<T>, transposed: bool, stored_band: Band) -> Self {
        Self { matrix, transposed, band: if transposed { stored_band.transposed() } else { stored_band } }
    }
}

/// What a product does with the matrix that it is written to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Update {
    Replace,
    Subtract,
}

/// `result` = `left` `right` inside `band`, and zero outside it.
#[derive(Clone, Copy)]
pub(super) struct Multiply<T> {
    pub left: Operand<T>,
    pub right: Operand<T>,
    pub result: Matrix<T>,
    pub band: Band,
    pub update: Update,
    /// [`scratch_entries`] long, if `left` is transposed.
    pub scratch: *mut T,
}

impl<T: Real> Multiply<T> {
    /// # Safety
    /// The contract of [`Matrix`]; the shapes agree, and `result` has more than one row or is padded as if it had.
    pub unsafe fn execute(self, isa: Isa) {
        let large =
            if [self.left.band, self.right.band, self.band] == [Band::FULL; 3] { LARGE } else { LARGE_STRUCTURED };
        // SAFETY: the caller's contract.
        unsafe {
            if self.result.rows.min(self.result.cols).min(self.inner()) >= large && self.update == Update::Replace {
                self.by_faer();
            } else if self.is_dots() {
                let Self { left, right, result, .. } = self;
                isa.run(Dots {
                    left: left.matrix,
                    band: left.band.transposed(),
                    right: right.matrix,
                    result,
                    wanted: self.band,
                });
            } else {
                isa.run(self);
            }
            copy::zero_outside(self.band, self.result);
        }
    }

    fn is_dots(&self) -> bool {
        let Self { left, right, result, .. } = self;
        left.transposed
            && !right.transposed
            && self.update == Update::Replace
            && (result.cols <= THIN || result.cols * result.rows <= self.inner() * THIN)
            && self.inner() > 1
    }

    fn inner(&self) -> usize {
        if self.left.transposed { self.left.matrix.rows } else { self.left.matrix.cols }
    }

    unsafe fn by_faer(self) {
        let structure = |band: Band, matrix: Matrix<T>| match matrix.rows == matrix.cols {
            true if band.is_lower() => BlockStructure::TriangularLower,
            true if band.is_upper() => BlockStructure::TriangularUpper,
            _ => BlockStructure::Rectangular,
        };
        // SAFETY: the contract of `execute`.
        let (view, result) = unsafe {
            let view = |side: Operand<T>| {
                if side.transposed { side.matrix.faer().transpose() } else { side.matrix.faer() }
            };
            (view, self.result.faer_mut())
        };
        triangular::matmul(
            result,
            structure(self.band, self.result),
            faer::Accum::Replace,
            view(self.left),
            structure(self.left.band, self.left.matrix),
            view(self.right),
            structure(self.right.band, self.right.matrix),
            T::narrow(1.0),
            faer::Par::Seq,
        );
    }
}

impl<T: Real> Vectorised<T> for Multiply<T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        let Self { left, right, result, band, .. } = self;
        let (inner, vectors) = (self.inner(), result.rows.div_ceil(L::WIDTH));
        let tile_vectors = if L::REGISTERS >= 32 { 4 } else { 2 };
        let (panels, passes) = (vectors.div_ceil(tile_vectors), inner.div_ceil(DEPTH));
        let (right_step, right_stride) =
            if right.transposed { (right.matrix.stride, 1) } else { (1, right.matrix.stride) };

        for pass in 0..passes {
            for panel in 0..panels {
                // Even panels: 13 vectors split as 3 + 3 + 3 + 4 run faster than as 4 + 4 + 4 + 1.
                let top = panel * vectors / panels * L::WIDTH;
                let bottom = ((panel + 1) * vectors / panels * L::WIDTH).min(result.rows);
                let mut from = (pass * inner / passes).max(if left.band.is_upper() { top } else { 0 });
                let to = ((pass + 1) * inner / passes).min(if left.band.is_lower() { bottom } else { inner });
                from = from.min(to);
                let packed = if left.transposed {
                    let packed = Matrix {
                        start: self.scratch,
                        rows: bottom - top,
                        cols: to - from,
                        stride: tile_vectors * L::WIDTH,
                    };
                    // SAFETY: the part lies inside the operand, and a panel fits in the scratch memory.
                    unsafe {
                        copy::transpose(L::WIDTH > 1, left.matrix.part(from, top, to - from, bottom - top), packed)
                    };
                    packed
                } else {
                    left.matrix.part(top, from, bottom - top, to - from)
                };

                let mut col = if band.is_upper() { top.min(result.cols) } else { 0 };
                let end = if band.is_lower() { bottom.min(result.cols) } else { result.cols };
                while col < end {
                    let cols = if matches!(end - col, 7 | 8) { 4 } else { TILE_COLS.min(end - col) };
                    let first = if band.is_lower() { top.max(col / L::WIDTH * L::WIDTH) } else { top };
                    let last = if band.is_upper() { bottom.min(col + cols) } else { bottom };
                    let start = from.max(if right.band.is_lower() { col } else { 0 }).max(if left.band.is_upper() {
                        first
                    } else {
                        0
                    });
                    let stop = to.min(if right.band.is_upper() { col + cols } else { inner });
                    let tile = Tile {
                        left: packed.entry(first - top, start - from),
                        left_step: packed.stride,
                        right: right.matrix.start.wrapping_add(start * right_step + col * right_stride),
                        right_step,
                        right_stride,
                        steps: stop.saturating_sub(start),
                        result: result.part(first, col, last - first, cols),
                        accumulate: pass > 0 || self.update == Update::Subtract,
                        negate: self.update == Update::Subtract,
                    };
                    if tile.steps > 0 || !tile.accumulate {
                        // SAFETY: the tile lies inside the operands and the result, whose columns are padded to whole
                        // vectors; only `execute` and the factorisations, under its contract, call this.
                        unsafe { tile.dispatch(lanes) };
                    }
                    col += cols;
                }
            }
        }
    }
}

/// Starts to fetch a line that is needed soon. Any address is allowed.
#[inline(always)]
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    };
    let _ = address;
}

/// A block of the result that is summed in registers.
#[derive(Clone, Copy)]
struct Tile<T> {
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

impl<T: Real> Tile<T> {
    #[inline(always)]
    unsafe fn dispatch<L: Lanes<Scalar = T>>(self, lanes: L) {
        macro_rules! by_columns {
            ($vectors:literal) => {
                match self.result.cols {
                    0..=2 => self.compute::<L, $vectors, 2>(lanes),
                    3..=4 => self.compute::<L, $vectors, 4>(lanes),
                    _ => self.compute::<L, $vectors, TILE_COLS>(lanes),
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
                    let factor = lanes.splat(*right.add(offsets[col]));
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
