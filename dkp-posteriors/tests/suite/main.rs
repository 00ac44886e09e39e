//! The crate's tests, as one program, so that it is linked once.

mod censoring;
mod conformance;
mod correlated;
mod evidence;
mod integration;
mod likelihoods;
mod limits;
mod means;
mod parameter_priors;
mod priors;
mod settings;
mod simulation;
mod sites;
mod stochastic_penalty;
mod targets;
