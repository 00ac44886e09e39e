//! Aᵀ B for a thin B or a small result, as dot products of columns. A is used once, so turning it over would cost as much as the product.

use crate::Shape;
use crate::band::Band;
use crate::cpu::grid::Block;
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Lanes, Real, Vectorised};

/// The most columns of B for which this beats the general kernel.
const THIN: usize = 16;
const LEFT_COLS: usize = 4;

pub(super) fn suits(result: Shape, inner: usize) -> bool {
    inner > 1 && (result.cols <= THIN || result.size() <= inner * THIN)
}

/// `result` = `left`ᵀ `right`, where `left` is zero outside `band`. Only a product builds one, under its contract.
pub(super) struct Dots<'a, T> {
    pub left: Matrix<T>,
    pub left_band: Band,
    pub right: Matrix<T>,
    pub result: Matrix<T>,
    /// Tiles outside this are left as they are.
    pub wanted: Band,
    pub block: &'a Block,
}

impl<T: Real> Vectorised<T> for Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        for row in self.block.rows.clone().step_by(LEFT_COLS) {
            let mut col = if self.wanted.is_upper() { row.max(self.block.cols.start) } else { self.block.cols.start };
            let end =
                if self.wanted.is_lower() { self.block.cols.end.min(row + LEFT_COLS) } else { self.block.cols.end };
            while col < end {
                // SAFETY: the tile starts inside the result, and the operands' columns are padded to whole vectors.
                col += unsafe {
                    match end - col {
                        1 => self.tile::<L, 1>(lanes, row, col),
                        4 | 8 if L::REGISTERS >= 32 => self.tile::<L, 4>(lanes, row, col),
                        6.. if L::REGISTERS >= 32 => self.tile::<L, 6>(lanes, row, col),
                        2 | 4 => self.tile::<L, 2>(lanes, row, col),
                        _ => self.tile::<L, 3>(lanes, row, col),
                    }
                };
            }
        }
    }
}

impl<T: Real> Dots<'_, T> {
    /// Computes the tile at (`row`, `col`), and returns its width.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices are what keeps the sums in registers")]
    unsafe fn tile<L: Lanes<Scalar = T>, const COLS: usize>(&self, lanes: L, row: usize, col: usize) -> usize {
        let (zero, inner, last) = (lanes.constant(0.0), self.left.rows, self.result.rows - 1);
        let start = self.left_band.rows(row, inner).start / L::WIDTH * L::WIDTH;
        let end = self.left_band.rows(row + LEFT_COLS - 1, inner).end.next_multiple_of(L::WIDTH).min(inner);
        let whole = (end / L::WIDTH * L::WIDTH).max(start);
        let (mut left, mut right) = ([self.left.start; LEFT_COLS], [self.right.start; COLS]);
        // Spare rows repeat the last, and are not stored.
        (0..LEFT_COLS).for_each(|i| left[i] = self.left.entry(0, last.min(row + i)));
        (0..COLS).for_each(|j| right[j] = self.right.entry(0, col + j));
        let mut sums = [[zero; COLS]; LEFT_COLS];
        macro_rules! accumulate {
            ($at:expr, $vector:ident => $value:expr) => {
                let mut factors = [zero; COLS];
                for j in 0..COLS {
                    let $vector = lanes.load(right[j].add($at));
                    factors[j] = $value;
                }
                for i in 0..LEFT_COLS {
                    let $vector = lanes.load(left[i].add($at));
                    let value = $value;
                    for j in 0..COLS {
                        sums[i][j] = lanes.mul_add(value, factors[j], sums[i][j]);
                    }
                }
            };
        }
        // SAFETY: the caller's contract.
        unsafe {
            for at in (start..whole).step_by(L::WIDTH) {
                accumulate!(at, vector => vector);
            }
            if whole < end {
                let not_padding = lanes.less(lanes.ramp(), lanes.constant((end - whole) as f64));
                accumulate!(whole, vector => lanes.select(not_padding, vector, zero));
            }
            for i in 0..LEFT_COLS {
                for j in 0..COLS {
                    if row + i <= last {
                        self.result.set(row + i, col + j, lanes.sum(sums[i][j]));
                    }
                }
            }
        }
        COLS
    }
}
