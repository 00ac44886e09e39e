//! The executor for the processor. All of the project's `unsafe` code is below this module.

mod chain;
mod convolution;
mod copy;
mod dots;
mod factor;
#[cfg(feature = "lapack")]
mod lapack;
mod machine;
mod math;
mod matrix;
mod memory;
mod product;
mod random;
mod simd;
mod space;
mod sparse;
mod team;
mod turns;
mod worker;

use crate::executor::Executor;
use crate::{Options, Precision, Program, Result};
use machine::Machine;

pub(crate) fn executor(program: Program, options: &Options) -> Result<Box<dyn Executor>> {
    Ok(match options.precision {
        Precision::F64 => Box::new(Machine::<f64>::new(program, options)?),
        Precision::F32 => Box::new(Machine::<f32>::new(program, options)?),
    })
}

pub(crate) fn bytes_needed(program: &Program, options: &Options) -> usize {
    match options.precision {
        Precision::F64 => Machine::<f64>::bytes_needed(program, options),
        Precision::F32 => Machine::<f32>::bytes_needed(program, options),
    }
}
