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

pub use random::NoiseKey;

use crate::graph::{Id, Op};
use crate::{Axis, Error, OpProfile, Options, Precision, Program, Result, Shape, Var};
use machine::{Backend, Machine};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};

/// Replays a [`Program`] over buffers that it allocates once. Results are bit-identical at any thread count.
pub struct Executor {
    backend: Box<dyn Backend>,
    /// The key for which the work that sees no chunk is up to date.
    begun: Option<NoiseKey>,
    runs: u32,
}

impl Executor {
    /// Allocates the program's memory and starts its threads. All inputs start at zero.
    pub fn new(program: Program, options: &Options) -> Result<Self> {
        let backend: Box<dyn Backend> = match options.precision {
            Precision::F64 => Box::new(Machine::<f64>::new(program, options)?),
            Precision::F32 => Box::new(Machine::<f32>::new(program, options)?),
        };
        Ok(Self { backend, begun: None, runs: 0 })
    }

    /// Nearly all the memory that [`new`](Self::new) would allocate.
    pub fn bytes_needed(program: &Program, options: &Options) -> usize {
        match options.precision {
            Precision::F64 => Machine::<f64>::bytes_needed(program, options),
            Precision::F32 => Machine::<f32>::bytes_needed(program, options),
        }
    }

    /// The program that this runs.
    pub fn program(&self) -> &Program {
        self.backend.program()
    }

    /// Sets an input, for one chunk if it varies by chunk. It keeps its value until it is set again.
    pub fn set(&mut self, input: Var, chunk: usize, values: ArrayView2<'_, f64>) -> Result<()> {
        let program = self.program();
        let node = program
            .nodes
            .get(input.id)
            .filter(|node| input.serial == program.serial && matches!(node.op, Op::Input(_)));
        let node = node.ok_or_else(|| Error::Unavailable("the Var to set is not an input of this program".into()))?;
        self.check(input.id, values.dim().into(), 0, chunk)?;
        if !node.axes.contains(Axis::Chunk) {
            self.begun = None;
        }
        self.backend.write(input.id, chunk, values);
        Ok(())
    }

    /// Runs the whole program with the noise of `key`.
    pub fn run(&mut self, key: NoiseKey) -> Result<()> {
        self.begun = None;
        self.run_tasks(key, usize::MAX)
    }

    /// Runs the first `chunks` chunks of a [streaming](crate::Recording::finish_streaming) program. The work that sees
    /// no chunk is repeated only if the key or an input to it has changed.
    pub fn run_chunks(&mut self, key: NoiseKey, chunks: usize) -> Result<()> {
        let program = self.program();
        if program.outer != Axis::Chunk || program.steps.iter().any(|step| step.phase > crate::plan::Phase::OuterAfter)
        {
            return Err(Error::Unavailable("only a streaming program with no total over chunks runs in parts".into()));
        }
        self.run_tasks(key, chunks)
    }

    /// Copies an output's value for one draw and chunk; an index is ignored where the output doesn't vary.
    pub fn get(&self, output: Var, draw: usize, chunk: usize, into: ArrayViewMut2<'_, f64>) -> Result<()> {
        let id = self.holder(output)?;
        self.check(id, into.dim().into(), draw, chunk)?;
        self.backend.read(id, draw, chunk, into);
        Ok(())
    }

    /// [`get`](Self::get), into a new array.
    pub fn array(&self, output: Var, draw: usize, chunk: usize) -> Result<Array2<f64>> {
        let shape = self.program().nodes[self.holder(output)?].shape;
        let mut array = Array2::zeros((shape.rows, shape.cols));
        self.get(output, draw, chunk, array.view_mut())?;
        Ok(array)
    }

    /// The value of a 1×1 output, for the first draw and chunk.
    pub fn scalar(&self, output: Var) -> Result<f64> {
        let mut value = [[0.0]];
        self.get(output, 0, 0, ndarray::aview_mut2(&mut value))?;
        Ok(value[0][0])
    }

    /// The size of all buffers.
    pub fn bytes(&self) -> usize {
        self.backend.bytes()
    }

    /// The cost of each op in a run, in the order of the schedule.
    pub fn profile(&self) -> Vec<OpProfile> {
        let program = self.program();
        let seconds = |step| self.backend.time(step).as_secs_f64() / f64::from(self.runs.max(1));
        let describe = |(index, step)| OpProfile::of(program, step, self.backend.entry_bytes(), seconds(index));
        program.steps.iter().enumerate().map(describe).collect()
    }

    fn run_tasks(&mut self, key: NoiseKey, tasks: usize) -> Result<()> {
        self.runs = self.runs.saturating_add(1);
        let begin = self.begun.take() != Some(key);
        self.backend.run(key, begin, tasks)?;
        self.begun = Some(key);
        Ok(())
    }

    fn holder(&self, output: Var) -> Result<Id> {
        let program = self.program();
        let found = program
            .outputs
            .binary_search_by_key(&output.id, |&(id, _)| id)
            .ok()
            .filter(|_| output.serial == program.serial);
        let index =
            found.ok_or_else(|| Error::Unavailable("the Var to read is not an output of this program".into()))?;
        Ok(program.outputs[index].1)
    }

    fn check(&self, id: Id, shape: Shape, draw: usize, chunk: usize) -> Result<()> {
        let (expected, extents) = (self.program().nodes[id].shape, self.program().extents);
        if shape != expected {
            return Err(Error::Unavailable(format!("a {shape} array was given for a {expected} matrix")));
        }
        if draw >= extents.draws || chunk >= extents.chunks {
            let (draws, chunks) = (extents.draws, extents.chunks);
            return Err(Error::Unavailable(format!(
                "there is no draw {draw} of {draws} with chunk {chunk} of {chunks}"
            )));
        }
        Ok(())
    }
}

impl std::fmt::Debug for Executor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Executor").field("steps", &self.program().steps.len()).field("bytes", &self.bytes()).finish()
    }
}
