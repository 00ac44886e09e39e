//! The library's tests, as one program, so that it is linked once.

mod conformance;
mod files;
mod kernels;
mod likelihoods;
mod limits;
mod prediction;
mod priors;
mod specs;
mod support;
mod tables;
mod training;
