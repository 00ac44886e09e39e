//! The calls into NVIDIA's driver, NVRTC and cuBLAS, which are all loaded at run time.
//!
//! An address on the GPU is a plain number here. Nothing on the GPU can reach the host's memory, so a wrong one can
//! spoil a result or fail the GPU, and no more.

mod blas;
mod capture;
mod card;
mod compiler;
mod memory;
mod nvrtc;

pub(super) use blas::{Matrices, Multiplication};
pub(super) use capture::{Capture, Event, Graph};
pub(super) use card::Card;
pub(super) use compiler::Function;
pub(super) use memory::Memory;

use crate::{Error, Result};
use cudarc::driver::sys::CUresult;

/// The outcome of a call to the driver that was made in order to do `what`.
fn check(result: CUresult, what: &str) -> Result<()> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(failure(result, what)),
    }
}

fn failure(code: impl std::fmt::Debug, what: &str) -> Error {
    Error::Device(format!("the GPU could not {what} ({code:?}); test it with `dkp check`"))
}
