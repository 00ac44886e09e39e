//! The executor for the processor. Its `unsafe` code is all below this module.
//!
//! [`schedule`] decides, once, where each value lies and which pieces of work may run together. It is safe code.
//! [`kernels`] do the arithmetic, a tile at a time. The [`machine`] joins the two, and [`check`] tests that they keep
//! their promises to each other.

mod arena;
mod check;
mod grid;
mod kernels;
mod machine;
mod matrix;
mod paired;
mod schedule;
mod simd;
mod worker;

use crate::executor::Executor;
use crate::{Options, Precision, Program, Result};
use machine::Machine;
use schedule::Schedule;

pub(crate) fn executor(program: Program, options: &Options) -> Result<Box<dyn Executor>> {
    Ok(match options.precision {
        Precision::F64 => Box::new(Machine::<f64>::new(program, options)?),
        Precision::F32 | Precision::Tf32 | Precision::Mixed => Box::new(Machine::<f32>::new(program, options)?),
    })
}

pub(crate) fn bytes_needed(program: &Program, options: &Options) -> usize {
    Schedule::new(program, options).memory.entries.saturating_mul(options.precision.bytes())
}
