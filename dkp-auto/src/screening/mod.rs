//! Rows and cells that are no evidence: exact copies, and wild targets.

mod chance;
pub(crate) mod copies;
mod digest;
pub(crate) mod screened;
pub(crate) mod wild;
