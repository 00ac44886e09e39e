//! The jitter that each precision needs.

use dkp_core::engine::Signature;
use dkp_core::{Model, Precision, Schema};

/// In single precision a table's kernel matrices are off by about 10⁻⁶ in their smallest eigenvalues, and this stays well above that.
const OF_INDUCING_POINTS: f64 = 3e-5;
/// A row's residual is off by less, and its jitter costs far more of the ELBO, since it is noise in every layer.
const OF_ROWS: f64 = 3e-6;
/// The long sums of convolutions and of attention round more.
const OF_STRUCTURED_INPUTS: f64 = 1e-4;

/// `signature` with the jitter that `model` asks for, or else with that which suits the precision.
pub(crate) fn with_jitter_for(signature: Signature, model: &Model, schema: &Schema, precision: Precision) -> Signature {
    match model.jitter() {
        Some(jitter) => signature.with_jitter(jitter),
        None if precision.is_double() => signature.with_jitter(Signature::DEFAULT_JITTER),
        None if schema.is_plain_table() => signature.with_jitter(OF_INDUCING_POINTS).with_row_jitter(OF_ROWS),
        None => signature.with_jitter(OF_STRUCTURED_INPUTS),
    }
}

/// Whether there is jitter enough for single precision.
pub(crate) fn suits_single_precision(signature: &Signature) -> bool {
    signature.jitter() >= OF_INDUCING_POINTS
}
