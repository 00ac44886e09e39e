//! The safe front of an executor: it checks every argument, and decides when states are replaced.

use crate::executor::{Executor, Run};
use crate::graph::{Id, Op};
use crate::{Axis, Device, Error, Jitter, NoiseKey, OpProfile, Options, Parallelism, Program, Result, Shape, Var};
use crate::{agreement, cpu, cuda, reference};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};

/// Replays a [`Program`] over buffers that it allocates once. Results are bit-identical at any thread count.
pub struct Runner {
    executor: Box<dyn Executor>,
    entry_bytes: usize,
    /// The key for which the work that sees no chunk is up to date.
    current_key: Option<NoiseKey>,
    runs: u32,
}

impl Runner {
    /// Allocates the program's memory and starts its threads. All inputs and states start at zero.
    ///
    /// The first runner on a GPU, in each precision, first takes a small training step there and on the CPU. If
    /// they disagree, it and every later one is refused.
    pub fn new(program: Program, options: &Options) -> Result<Self> {
        if options.device.is_card() {
            agreement::require_of_first_step(options)?;
        }
        Self::unchecked(program, options)
    }

    pub(crate) fn unchecked(program: Program, options: &Options) -> Result<Self> {
        let executor = match options.device {
            Device::Cpu if options.is_reference => reference::executor(program, options)?,
            Device::Cpu => cpu::executor(program, options)?,
            Device::Cuda => cuda::executor(program, options)?,
        };
        Ok(Self { executor, entry_bytes: options.precision.bytes(), current_key: None, runs: 0 })
    }

    /// Nearly all the memory that [`new`](Self::new) would allocate.
    pub fn bytes_needed(program: &Program, options: &Options) -> usize {
        match options.device {
            Device::Cpu if options.is_reference => reference::bytes_needed(program),
            Device::Cpu => cpu::bytes_needed(program, options),
            Device::Cuda => cuda::bytes_needed(program, options),
        }
    }

    /// The program that this runs.
    pub fn program(&self) -> &Program {
        self.executor.program()
    }

    /// Sets a state or an input, for one chunk if it varies by chunk. An input keeps its value until it is set again.
    pub fn set(&mut self, input: Var, chunk: usize, values: ArrayView2<'_, f64>) -> Result<()> {
        self.write(input, 0, chunk, values)
    }

    /// Sets an input that varies by draw, for one draw.
    pub fn set_draw(&mut self, input: Var, draw: usize, values: ArrayView2<'_, f64>) -> Result<()> {
        self.write(input, draw, 0, values)
    }

    fn write(&mut self, input: Var, draw: usize, chunk: usize, values: ArrayView2<'_, f64>) -> Result<()> {
        let node = self.program().node(input).filter(|node| matches!(node.op, Op::Input(_) | Op::State(_)));
        let node = node.ok_or_else(|| Error::Unavailable("the Var to set is not an input of this program".into()))?;
        self.check(input.id, values.dim().into(), draw, chunk)?;
        if !node.axes.contains(Axis::Chunk) {
            self.current_key = None;
        }
        self.executor.write(input.id, draw, chunk, values)
    }

    /// Runs the whole program with the noise of `key`, and then replaces its states.
    ///
    /// After an error the states are as they were. After [`Error::NotFinite`] the outputs can still be read.
    pub fn run(&mut self, key: NoiseKey) -> Result<()> {
        self.run_beside(key, || ())
    }

    /// [`run`](Self::run), with `other_work` done on this thread while a GPU works, or after the CPU has. An error may
    /// leave that work undone.
    pub fn run_beside(&mut self, key: NoiseKey, other_work: impl FnOnce()) -> Result<()> {
        self.current_key = None;
        self.compute(key, self.program().extents.chunks, other_work)?;
        if self.program().replaces_states() {
            self.executor.replace_states();
            self.current_key = None;
        }
        Ok(())
    }

    /// Runs the first `chunks` chunks of a [streaming](crate::Recording::finish_streaming) program. The work that sees
    /// no chunk is repeated only if the key or an input to it has changed.
    pub fn run_chunks(&mut self, key: NoiseKey, chunks: usize) -> Result<()> {
        if !self.program().can_run_in_parts {
            let rule = "only a streaming program with no total over chunks, and no state to replace, runs in parts";
            return Err(Error::Unavailable(rule.into()));
        }
        self.compute(key, chunks.min(self.program().extents.chunks), || ())
    }

    /// Copies a state, or an output's value for one draw and chunk; an index is ignored where the output doesn't vary.
    ///
    /// A state is read as it stands after the run, and so is an output that recording has simplified to a state.
    pub fn get(&self, output: Var, draw: usize, chunk: usize, into: ArrayViewMut2<'_, f64>) -> Result<()> {
        let id = self.holder(output)?;
        self.check(id, into.dim().into(), draw, chunk)?;
        self.executor.read(id, draw, chunk, into)
    }

    /// [`get`](Self::get), into a new array.
    pub fn array(&self, output: Var, draw: usize, chunk: usize) -> Result<Array2<f64>> {
        let shape = self.shape(output)?;
        let mut array = Array2::zeros((shape.rows, shape.cols));
        self.get(output, draw, chunk, array.view_mut())?;
        Ok(array)
    }

    /// The shape of a state or an output.
    pub fn shape(&self, output: Var) -> Result<Shape> {
        Ok(self.program().nodes[self.holder(output)?].shape)
    }

    /// The value of a 1×1 output, for the first draw and chunk.
    pub fn scalar(&self, output: Var) -> Result<f64> {
        let mut value = [[0.0]];
        self.get(output, 0, 0, ndarray::aview_mut2(&mut value))?;
        Ok(value[0][0])
    }

    /// The extra jitter that the last run's factorisations needed.
    pub fn jitter(&self) -> Jitter {
        self.executor.jitter()
    }

    /// The size of all buffers.
    pub fn bytes(&self) -> usize {
        self.executor.bytes()
    }

    /// The cost of each op in a run.
    pub fn profile(&self) -> Vec<OpProfile> {
        let program = self.program();
        let seconds = self.executor.seconds_by_step();
        let describe = |(index, step)| {
            let all_runs = seconds.get(index).copied().unwrap_or(0.0);
            OpProfile::of(program, step, self.entry_bytes, self.per_run(all_runs))
        };
        program.steps.iter().enumerate().map(describe).collect()
    }

    /// How far more threads could speed a run up. It is zero unless [`Options::profile`] is on.
    pub fn parallelism(&self) -> Parallelism {
        let all_runs = self.executor.parallelism();
        Parallelism { work: self.per_run(all_runs.work), critical_path: self.per_run(all_runs.critical_path) }
    }

    fn per_run(&self, seconds: f64) -> f64 {
        seconds / f64::from(self.runs.max(1))
    }

    fn compute(&mut self, key: NoiseKey, chunks: usize, other_work: impl FnOnce()) -> Result<()> {
        self.runs = self.runs.saturating_add(1);
        let only_chunks_changed = self.current_key.take() == Some(key);
        self.executor.run(Run { key, chunks, only_chunks_changed })?;
        other_work();
        self.executor.wait()?;
        self.current_key = Some(key);

        for requirement in &self.program().requirements {
            let mut check = [[0.0]];
            self.executor.read(requirement.check, 0, 0, ndarray::aview_mut2(&mut check))?;
            if check[0][0] != 0.0 {
                return Err(Error::NotFinite { what: requirement.what.clone() });
            }
        }
        Ok(())
    }

    /// The node from which `output` is read.
    fn holder(&self, output: Var) -> Result<Id> {
        let program = self.program();
        let holder = match program.node(output) {
            Some(node) if matches!(node.op, Op::State(_)) => Some(output.id),
            Some(_) => program.holder_of_output(output.id),
            None => None,
        };
        holder.ok_or_else(|| Error::Unavailable("the Var to read is not an output of this program".into()))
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

impl std::fmt::Debug for Runner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Runner").field("steps", &self.program().steps.len()).field("bytes", &self.bytes()).finish()
    }
}
