//! Totals over draws and chunks, added up in a fixed order.

use crate::cpu::simd::{Isa, Lanes, Real, Vectorised};
use std::ops::Range;

/// Sets `entries` of `to` to their sum, in order, with those of `count` terms that lie `spacing` apart from `first`.
/// The entries are whole cache lines.
pub(in crate::cpu) struct AddUp<T> {
    pub first: *const T,
    pub spacing: usize,
    pub count: usize,
    pub entries: Range<usize>,
    /// Whether `to` holds earlier terms. Otherwise the sum starts from zero.
    pub accumulate: bool,
    pub to: *mut T,
}

impl<T: Real> AddUp<T> {
    /// # Safety
    /// The module's contract, for the terms and the total.
    pub unsafe fn execute(self, isa: Isa) {
        isa.run(self);
    }
}

impl<T: Real> Vectorised<T> for AddUp<T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        for offset in self.entries.step_by(L::WIDTH) {
            // SAFETY: only `execute` calls this, under its contract.
            unsafe {
                let mut sum = if self.accumulate { lanes.load(self.to.add(offset)) } else { lanes.constant(0.0) };
                for term in 0..self.count {
                    sum = lanes.add(sum, lanes.load(self.first.add(term * self.spacing + offset)));
                }
                lanes.store(self.to.add(offset), sum);
            }
        }
    }
}
