//! The crate's tests, as one program, so that it is linked once.

mod checkpoints;
mod design;
mod entropy;
mod prediction;
mod structured;
mod training;
