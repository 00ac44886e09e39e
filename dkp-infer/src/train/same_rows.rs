//! Tells the rows that a model was trained on from others.

use super::start::warm_starts;
use crate::{Fitted, row_terms};
use dkp_core::engine::Ranges;
use dkp_core::{BatchSource, Result};
use ndarray::Array2;

/// The most input values that are held at a time.
const BLOCK_VALUES: usize = 1 << 20;
/// Preprocessed values that differ by less than this are the same, rounded on another processor.
const ROUNDING: f64 = 1e-9;

/// A checksum of the rows that have a target, which does not depend on their order. Images have none, since it would
/// cost a pass over their files.
pub(super) fn digest(data: &dyn BatchSource) -> Option<u32> {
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
            values.extend(row_terms::censoring(data, row).into_iter().flat_map(<[f64; 2]>::from));
            // Zero and NaN each have more than one pattern of bits.
            let bytes = |value: f64| if value.is_nan() { [u8::MAX; 8] } else { (value + 0.0).to_le_bytes() };
            total = total.wrapping_add(crc32fast::hash(Vec::from_iter(values.into_iter().map(bytes)).as_flattened()));
        }
    }
    Some(total)
}

impl Fitted {
    /// Whether `data`, which have the model's columns, hold the rows that it was trained on.
    pub(super) fn was_trained_on(&self, data: &dyn BatchSource) -> Result<bool> {
        let description = &self.description;
        if data.rows_with_targets().len() != description.signature.rows() {
            return Ok(false);
        }
        if description.rows_digest.is_some() {
            return Ok(description.rows_digest == digest(data));
        }
        // Without a digest there are still the columns' ranges, and any rows that the model stores among its parameters.
        let ranges = description.schema.ranges();
        if !ranges.is_empty() && *ranges != Ranges::of(data) {
            return Ok(false);
        }
        if !description.model.trace(&description.signature)?.stores_targets() {
            return Ok(true);
        }
        let on_these_rows = warm_starts(self, description, data)?;
        Ok(on_these_rows.raw().iter().zip(self.parameters.raw()).all(|(new, old)| (new - old).abs() < ROUNDING))
    }
}
