//! A fitted model: a weighted mixture of one or more models with their posteriors, and how its fit went.

mod conditioning;
pub(crate) mod convergence;
mod known_rows;
pub(crate) mod mixture;
mod prior;
mod queries;
pub(crate) mod sampler;
pub(crate) mod saving;
pub(crate) mod self_check;
pub(crate) mod summary;
mod verdict;
mod without_rows;
