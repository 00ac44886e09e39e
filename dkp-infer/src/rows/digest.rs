//! Checksums that tell some rows from others.

use super::terms::censoring;
use dkp_core::BatchSource;
use ndarray::Array2;

/// The most input values that are held at a time.
const BLOCK_VALUES: usize = 1 << 20;
/// The most rows whose inputs go into a fingerprint. All targets do.
const FINGERPRINT_ROWS: usize = 2_000;

/// A checksum of the rows that have a target, which does not depend on their order. Images have none, since it would
/// cost a pass over their files.
pub(crate) fn digest(data: &dyn BatchSource) -> Option<u32> {
    if data.schema().layout().positions().is_some() {
        return None;
    }
    let (width, targets, mut total) = (data.schema().inputs().len(), data.targets(), 0_u32);
    for rows in data.rows_with_targets().chunks((BLOCK_VALUES / width.max(1)).max(1)) {
        let mut inputs = Array2::zeros((rows.len(), width));
        data.inputs(rows, inputs.view_mut());
        for (inputs, &row) in inputs.rows().into_iter().zip(rows) {
            let mut values = Vec::from_iter(inputs.iter().chain(targets.row(row)).copied());
            values.extend([data.row_weights(), data.row_repeats()].map(|counts| counts.map_or(1.0, |all| all[row])));
            values.extend(data.row_offsets().map(|offsets| offsets[row]));
            values.extend(data.side().iter().flat_map(|side| side.row(row)));
            values.extend(censoring(data, row).into_iter().flat_map(<[f64; 2]>::from));
            // Zero and NaN each have more than one pattern of bits.
            let bytes = |value: f64| if value.is_nan() { [u8::MAX; 8] } else { (value + 0.0).to_le_bytes() };
            total = total.wrapping_add(crc32fast::hash(Vec::from_iter(values.into_iter().map(bytes)).as_flattened()));
        }
    }
    Some(total)
}

/// The CRC-32 of every input of every row, as the user gave them.
pub(crate) fn checksum(data: &dyn BatchSource) -> u32 {
    let (mut hasher, mut inputs) = (crc32fast::Hasher::new(), Array2::zeros((1, data.schema().inputs().len())));
    let mut bytes = Vec::new();
    for row in 0..data.rows() {
        data.inputs(&[row], inputs.view_mut());
        bytes.clear();
        inputs.iter().for_each(|value: &f64| bytes.extend(value.to_le_bytes()));
        hasher.update(&bytes);
    }
    hasher.finalize()
}

/// Tells one data set, with its random augmentation, from another, quickly.
pub(crate) fn fingerprint(data: &dyn BatchSource) -> u32 {
    let (mut hasher, mut inputs) = (crc32fast::Hasher::new(), Array2::zeros((1, data.schema().inputs().len())));
    // Preprocessing is left out, since its rounding depends on the CPU.
    let raw = data.schema().clone().with_transform(None);
    let mut add = |value: &f64| hasher.update(&value.to_le_bytes());
    data.targets().iter().chain(data.side().iter().flatten()).for_each(&mut add);
    // Each kind of term is marked, so that the same numbers in another role differ.
    for (mark, values) in [(1.0, data.row_weights()), (2.0, data.row_offsets()), (4.0, data.row_repeats())] {
        if let Some(values) = values {
            [mark].iter().chain(values).for_each(&mut add);
        }
    }
    if let Some(bounds) = data.target_bounds() {
        [3.0].iter().chain(bounds).for_each(&mut add);
    }
    for row in (0..data.rows()).step_by(data.rows().div_ceil(FINGERPRINT_ROWS).max(1)) {
        data.batch(&[row], &raw, Some(0), inputs.view_mut());
        inputs.iter().for_each(&mut add);
    }
    hasher.finalize() ^ data.adjacency().map_or(0, |adjacency| adjacency.checksum())
}
