//! Gathers and scatters rows, a column at a time.

use crate::cpu::matrix::Matrix;
use crate::cpu::simd::Real;
use crate::ops::gather::named_row;
use std::ops::Range;

/// The time for one entry.
pub(super) const ENTRY_NANOS: f64 = 0.7;

/// Some columns of the result.
///
/// # Safety
/// The module's contract.
pub(in crate::cpu) unsafe fn gather<T: Real>(
    [table, indices, result]: [Matrix<T>; 3],
    cols: Range<usize>,
    named: &mut Vec<usize>,
) {
    // SAFETY: the caller's contract.
    unsafe {
        name_rows(indices.column(0), table.rows, named);
        for col in cols {
            let source = table.column(col);
            for (to, &row) in result.column_mut(col).iter_mut().zip(&*named) {
                *to = source.get(row).copied().unwrap_or(T::narrow(0.0));
            }
        }
    }
}

/// Some columns of the result.
///
/// # Safety
/// The module's contract.
pub(in crate::cpu) unsafe fn scatter<T: Real>(
    [terms, indices, result]: [Matrix<T>; 3],
    cols: Range<usize>,
    named: &mut Vec<usize>,
) {
    // SAFETY: the caller's contract.
    unsafe {
        name_rows(indices.column(0), result.rows, named);
        for col in cols {
            let sums = result.column_mut(col);
            sums.fill(T::narrow(0.0));
            for (&term, &row) in terms.column(col).iter().zip(&*named) {
                if let Some(sum) = sums.get_mut(row) {
                    *sum += term;
                }
            }
        }
    }
}

/// The row that each index names, or `rows` if it names none.
fn name_rows<T: Real>(indices: &[T], rows: usize, named: &mut Vec<usize>) {
    named.clear();
    named.extend(indices.iter().map(|index| named_row(index.widen(), rows).unwrap_or(rows)));
}
