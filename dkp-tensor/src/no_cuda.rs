//! Stands for the GPU's executor in a build without the `cuda` feature, and refuses everything.

use crate::executor::Executor;
use crate::{Error, Options, Program, Result};

fn refusal<T>() -> Result<T> {
    Err(Error::Device(
        "this build has no CUDA support, so it loads no NVIDIA driver; build it with the `cuda` feature, or use the CPU"
            .into(),
    ))
}

pub(crate) fn executor(_: Program, _: &Options) -> Result<Box<dyn Executor>> {
    refusal()
}

pub(crate) fn bytes_needed(_: &Program, _: &Options) -> usize {
    0
}

pub(crate) fn name() -> Result<String> {
    refusal()
}

pub(crate) fn check_memory(_: usize) -> Result<()> {
    refusal()
}
