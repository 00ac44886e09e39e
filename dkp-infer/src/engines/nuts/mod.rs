//! Exact sampling, by the No-U-Turn Sampler.

mod chain;
pub(crate) mod chains;
mod diagnostics;
pub(crate) mod log_joint;
mod rows;
pub(crate) mod run;
mod watch;
mod workers;
