//! The built-in inferences, and the ways in which an engine starts a run.

mod ascent;
pub(crate) mod ensemble;
pub(crate) mod lbfgs;
mod migration;
pub(crate) mod nuts;
pub(crate) mod restoring;
mod starting;
pub(crate) mod variational;
