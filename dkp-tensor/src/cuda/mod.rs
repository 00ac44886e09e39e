//! The executor for an NVIDIA GPU. Its `unsafe` code is all in [`driver`].
//!
//! [`plan`] turns a program into launches of [`kernels`] and of cuBLAS, and gives them their memory and their order.
//! [`graphs`] records them once, and the [`machine`] replays that at every run.

mod cache;
#[allow(unsafe_code)]
mod driver;
mod graphs;
mod header;
mod kernels;
mod machine;
mod numbers;
mod plan;

use crate::executor::Executor;
use crate::{Error, Options, Program, Result};
use driver::Card;

pub(crate) fn executor(program: Program, options: &Options) -> Result<Box<dyn Executor>> {
    Ok(Box::new(machine::Machine::new(program, options)?))
}

pub(crate) fn bytes_needed(program: &Program, options: &Options) -> usize {
    match plan::Plan::new(program, options.precision) {
        Ok(plan) => plan.memory.bytes,
        Err(Error::OutOfMemory { bytes }) => bytes,
        // It will be refused for another reason.
        Err(_) => 0,
    }
}

/// The GPU's name, once it is known to be usable.
pub(crate) fn name() -> Result<String> {
    Ok(Card::open()?.name.clone())
}

/// Refuses more than the GPU has free.
pub(crate) fn check_memory(bytes: usize) -> Result<()> {
    Card::open()?.check_memory(bytes)
}
