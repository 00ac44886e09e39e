//! A model on its data: all that a program is recorded from, but for the values of the parameters.

pub(crate) mod completion;
pub(crate) mod described;
pub(crate) mod encoding;
mod fitting;
pub(crate) mod jitter;
pub(crate) mod kept;
mod regression;
pub(crate) mod relations;
