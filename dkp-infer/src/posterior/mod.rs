//! What an inference leaves behind.

pub(crate) mod built_in;
pub(crate) mod contract;
