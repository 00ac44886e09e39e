//! Matrices as the GPU holds them: column-major, in the precision of the run.

use crate::Precision;
use ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder};

pub(super) fn encode(values: ArrayView2<'_, f64>, precision: Precision) -> Vec<u8> {
    match precision.is_double() {
        true => encode_as(values, f64::to_ne_bytes),
        false => encode_as(values, |value| (value as f32).to_ne_bytes()),
    }
}

/// `bytes` holds exactly the entries of `into`.
pub(super) fn decode(bytes: &[u8], precision: Precision, into: ArrayViewMut2<'_, f64>) {
    match precision.is_double() {
        true => decode_as(bytes, into, f64::from_ne_bytes),
        false => decode_as(bytes, into, |bytes| f32::from_ne_bytes(bytes).into()),
    }
}

const WHOLE: &str = "there is one entry for each of the shape's";

fn encode_as<const N: usize>(values: ArrayView2<'_, f64>, entry: impl Fn(f64) -> [u8; N]) -> Vec<u8> {
    let mut entries = vec![[0; N]; values.len()];
    let mut by_column = ArrayViewMut2::from_shape(values.dim().f(), &mut entries).expect(WHOLE);
    by_column.zip_mut_with(&values, |to, &from| *to = entry(from));
    entries.into_flattened()
}

fn decode_as<const N: usize>(bytes: &[u8], mut into: ArrayViewMut2<'_, f64>, entry: impl Fn([u8; N]) -> f64) {
    let by_column = ArrayView2::from_shape(into.dim().f(), bytes.as_chunks().0).expect(WHOLE);
    into.zip_mut_with(&by_column, |to, &from| *to = entry(from));
}
