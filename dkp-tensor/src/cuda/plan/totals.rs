//! Totals over draws or chunks, and sums of the parts of a result.

use super::lowering::{Lowering, Value};
use crate::Axis;
use crate::band::Band;
use crate::cuda::kernels::{Family, THREADS};
use crate::program::Step;

/// A thread takes about this many terms before others share the entry.
const TERMS_EACH: usize = 16;
/// From this many entries on, they alone keep a GPU busy.
const AMPLE_ENTRIES: usize = 1 << 16;

/// A series of matrices, `stride` entries apart.
pub(super) struct Terms {
    pub first: Value,
    pub count: usize,
    pub stride: usize,
    pub are_doubles: bool,
    pub takes_largest: bool,
}

impl Terms {
    /// Terms in the precision of the run, to be added up.
    pub fn of_sum(first: Value, count: usize, stride: usize) -> Self {
        Self { first, count, stride, are_doubles: false, takes_largest: false }
    }
}

impl Lowering<'_> {
    pub fn total(&mut self, step: &Step, axis: Axis) {
        let (first, result) = (self.value(step.reads[0]), self.value(step.writes[0]));
        let terms = Terms::of_sum(first, self.program.extents.of(axis), first.stride(axis) / self.precision.bytes());
        self.combine(terms, result, self.masks_left.of(step.reads[0]));
    }

    /// Writes the sum or the largest of the terms inside `band`, and zeros outside it.
    pub fn combine(&mut self, terms: Terms, result: Value, band: Band) {
        let entries = result.shape.size();
        let sharers = if entries < AMPLE_ENTRIES { terms.count.div_ceil(TERMS_EACH).min(THREADS) } else { 1 };
        // Neighbouring threads read neighbouring entries, at least eight of them.
        let across = if entries == 1 { 1 } else { (THREADS / sharers.next_power_of_two()).max(8) };
        let arguments = self
            .grid(result.axes, entries.div_ceil(across))
            .numbers([result.shape.rows, entries, across, terms.count, terms.stride, terms.takes_largest.into()])
            .band(band)
            .read(terms.first)
            .write(result);
        let name = if terms.are_doubles { "combine_doubles" } else { "combine_reals" };
        self.launch(Family::Totals.kernel(name), THREADS, arguments);
    }
}
