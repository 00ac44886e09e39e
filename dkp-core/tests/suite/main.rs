//! The crate's tests, as one program, so that it is linked once.

mod conformance;
mod conformance_data;
mod conformance_models;
mod top_k;
