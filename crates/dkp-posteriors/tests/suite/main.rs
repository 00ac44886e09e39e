//! The crate's tests, as one program, so that it is linked once.

mod conformance;
mod correlated;
mod evidence;
mod likelihoods;
mod limits;
mod means;
mod parameter_priors;
mod priors;
mod settings;
mod stochastic_penalty;
