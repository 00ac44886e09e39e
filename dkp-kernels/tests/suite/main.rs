//! The crate's tests, as one program, so that it is linked once.

mod conformance;
mod dropout;
mod graphs;
mod images;
mod kernels;
mod sequences;
