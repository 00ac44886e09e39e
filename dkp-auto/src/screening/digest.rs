//! Rows as numbers that can be compared, a block of rows at a time.

use dkp_core::BatchSource;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The most input values that are held at a time.
const BLOCK_VALUES: usize = 1 << 18;

pub(super) fn rows_at_a_time(data: &dyn BatchSource) -> usize {
    (BLOCK_VALUES / data.schema().inputs().len().max(1)).max(1)
}

/// A number that is equal for equal lists of values, and otherwise all but never. Zeros cost next to nothing.
pub(super) fn digest(values: impl Iterator<Item = f64>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (place, value) in values.enumerate().filter(|&(_, value)| value != 0.0) {
        (place, if value.is_nan() { f64::NAN } else { value }.to_bits()).hash(&mut hasher);
    }
    hasher.finish()
}
