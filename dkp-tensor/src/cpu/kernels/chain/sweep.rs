//! Moves the accumulator over a tile: down a few columns, and then on to the next few.

use super::accumulator::Accumulator;
use super::code::Routine;
use super::stream::{MOST_COLS, MOST_VECTORS, Stream};
use crate::cpu::grid::Block;
use crate::cpu::simd::{Lanes, Real, Vectorised};
use crate::plan::Reduction;
use std::ops::Range;

/// Only [`ChainTiling::run`](super::ChainTiling::run) builds one, under its contract.
pub(super) struct Sweep<'a, T> {
    pub routine: &'a Routine,
    pub streams: &'a [Stream<T>],
    pub block: &'a Block,
    /// By write, the tile's share of a sum over the whole matrix. These are kept in double precision.
    pub sums: &'a mut [f64],
}

impl<T: Real> Vectorised<T> for Sweep<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(mut self, lanes: L) {
        let mut col = self.block.cols.start;
        // SAFETY: the block lies inside every stream, whose columns are padded to whole vectors.
        unsafe {
            self.start_row_reductions();
            while col + MOST_COLS <= self.block.cols.end {
                self.columns::<L, MOST_COLS>(lanes, col);
                col += MOST_COLS;
            }
            for col in col..self.block.cols.end {
                self.columns::<L, 1>(lanes, col);
            }
        }
    }
}

impl<T: Real> Sweep<'_, T> {
    fn write(&self, index: usize) -> &Stream<T> {
        &self.streams[self.routine.reads + index]
    }

    unsafe fn start_row_reductions(&self) {
        let padded_rows = self.block.rows.start..self.block.rows.end.next_multiple_of(T::LINE);
        for (index, reduction) in self.routine.reductions.iter().enumerate() {
            let start = match reduction {
                Some(Reduction::RowSums) => 0.0,
                Some(Reduction::RowMax) => f64::NEG_INFINITY,
                _ => continue,
            };
            // SAFETY: the caller's contract.
            unsafe { self.write(index).matrix().block(padded_rows.clone(), 0..1).fill(T::narrow(start)) };
        }
    }

    /// Runs down `COLS` columns from `col`.
    #[inline(always)]
    unsafe fn columns<L: Lanes<Scalar = T>, const COLS: usize>(&mut self, lanes: L, col: usize) {
        let Range { start: mut row, end: bottom } = self.block.rows;
        // SAFETY: the caller's contract.
        unsafe {
            if self.routine.lower_only {
                row = (col / T::LINE * T::LINE).clamp(row, bottom);
                self.zero_results(lanes, self.block.rows.start..row, col..col + COLS);
            }
            for reduction in &self.routine.column_reductions {
                let sums = self.streams[reduction.sums as usize].at::<false>(0, 0);
                for index in 0..COLS {
                    sums.store(lanes, 0, index, lanes.constant(0.0));
                }
            }

            macro_rules! while_there_is_room_for {
                ($vectors:expr) => {
                    while row + ($vectors - 1) * L::WIDTH < bottom {
                        Accumulator::<L, { $vectors }, COLS>::new(lanes, row, col, bottom)
                            .run(self.routine, self.streams);
                        row += $vectors * L::WIDTH;
                    }
                };
            }
            if const { COLS == 1 || L::REGISTERS >= 32 } {
                while_there_is_room_for!(MOST_VECTORS);
            }
            if const { COLS > 1 } {
                while_there_is_room_for!(2);
            }
            while_there_is_room_for!(1);
            self.finish_column_reductions(lanes, col..col + COLS);
        }
    }

    /// Writes the zeros that stand for a part which is skipped.
    #[inline(always)]
    unsafe fn zero_results<L: Lanes<Scalar = T>>(&self, lanes: L, rows: Range<usize>, cols: Range<usize>) {
        for (index, reduction) in self.routine.reductions.iter().enumerate() {
            if reduction.is_some() {
                continue;
            }
            for col in cols.clone() {
                // SAFETY: the caller's contract; the rows start on a cache line.
                unsafe { lanes.fill_zeros(self.write(index).matrix().entry(rows.start, col), rows.len()) };
            }
        }
    }

    #[inline(always)]
    unsafe fn finish_column_reductions<L: Lanes<Scalar = T>>(&mut self, lanes: L, cols: Range<usize>) {
        for reduction in &self.routine.column_reductions {
            let sums = self.streams[reduction.sums as usize].at::<false>(0, 0);
            let mut of_all_columns = lanes.constant(0.0);
            for (index, col) in cols.clone().enumerate() {
                // SAFETY: the caller's contract.
                unsafe {
                    let of_column = sums.load(lanes, 0, index);
                    if reduction.kind == Reduction::ColumnSums {
                        self.write(reduction.write).matrix().set(col, 0, lanes.sum(of_column));
                    }
                    of_all_columns = lanes.add(of_all_columns, of_column);
                }
            }
            self.sums[reduction.write] += lanes.sum(of_all_columns).widen();
        }
    }
}
