//! The rows of a source: views of them, how they are dealt into batches, and which are held out together.

pub(crate) mod batches;
pub(crate) mod digest;
pub(crate) mod holdout;
pub(crate) mod packing;
pub(crate) mod subset;
pub(crate) mod terms;
