//! The crate's tests, in one binary because each binary takes long to link.

mod card;
mod common;
mod gradients;
mod jitter;
mod random_programs;
mod repeats;
mod scheduling;
mod states;
mod structured;
mod values;
