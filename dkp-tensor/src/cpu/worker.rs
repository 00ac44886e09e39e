//! One thread's memory, and the running of single tiles in it.

use super::arena::Arena;
use super::grid::{Block, Grid};
use super::kernels::attention::Attention;
use super::kernels::chain::{self, Operands};
use super::kernels::convolution::{self, Routes};
use super::kernels::factoriser::{Factoriser, Indefinite};
use super::kernels::product::{self, Multiply, Operand, Update};
use super::kernels::sparse::SparseProduct;
use super::kernels::total::AddUp;
use super::kernels::{Tiling, copy, gather, random};
use super::matrix::Matrix;
use super::schedule::{Job, Position, Schedule, ScheduledStep};
use super::simd::{Isa, Real};
use crate::band::Band;
use crate::graph::{Id, Node, Op};
use crate::noise::NoiseStream;
use crate::program::{Step, Work};
use crate::{Axis, Error, Jitter, NoiseKey, Options, Program, Result, Window};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// What all threads share.
pub(super) struct Shared<T> {
    pub program: Program,
    pub schedule: Schedule,
    pub arena: Arena<T>,
    pub isa: Isa,
    pub routes: HashMap<Window, Routes>,
}

impl<T: Real> Shared<T> {
    #[inline]
    pub fn matrix(&self, id: Id, position: &Position) -> Matrix<T> {
        let place = self.schedule.memory.place(id);
        Matrix::at(self.arena.start().wrapping_add(place.start(position)), place.shape)
    }
}

pub(super) struct Worker<T> {
    /// What lives within a tile.
    pub scratch: Arena<T>,
    pub factoriser: Factoriser,
    workspace: chain::Workspace<T>,
    /// For the ops on sequences, whose needs depend on their values. They grow in the first runs.
    named_rows: Vec<usize>,
    attention_scratch: Vec<T>,
    /// The time spent in each tile of each stage; empty unless profiling.
    pub times: Vec<Duration>,
    /// What this thread's factorisations have needed in this run.
    pub jitter: Jitter,
}

/// A step at one position, with its operands.
pub(super) struct Call<'a, T> {
    shared: &'a Shared<T>,
    pub scheduled: &'a ScheduledStep,
    step: &'a Step,
    pub position: Position,
    /// Counted from the step's first.
    pub stage: usize,
    key: NoiseKey,
}

impl<'a, T: Real> Call<'a, T> {
    /// The unit at `index` in a job's task, which has `lane`.
    #[inline]
    pub fn new(shared: &'a Shared<T>, job: &Job, index: usize, lane: usize, key: NoiseKey) -> Self {
        let Schedule { order, memory, .. } = &shared.schedule;
        let unit = order.loops[job.in_loop].unit(job.task, index);
        let scheduled = &order.steps[order.stages[unit.stage].step];
        let step = &shared.program.steps[scheduled.index];
        let position = memory.scratch[job.in_loop].position(lane, unit);
        Self { shared, scheduled, step, position, stage: unit.stage - scheduled.stages.start, key }
    }

    pub fn tiles(&self) -> usize {
        self.shared.schedule.order.stages[self.scheduled.stages.start + self.stage].tiles
    }

    fn node(&self) -> &Node {
        &self.shared.program.nodes[self.step.writes[0]]
    }

    fn operand(&self, index: usize, transposed: bool) -> Operand<T> {
        Operand::new(self.read(index), transposed, self.shared.program.nodes[self.step.reads[index]].band)
    }

    /// All the copies of an operand along the outer axis, as one wide matrix.
    fn side_by_side(&self, index: usize, transposed: bool) -> Operand<T> {
        let program = &self.shared.program;
        let first = self.read(index);
        Operand::new(Matrix { cols: first.cols * program.extents.of(program.outer), ..first }, transposed, Band::FULL)
    }

    fn noise(&self, name: u64) -> NoiseStream {
        let along = |axis: Axis| if self.node().axes.contains(axis) { self.position.instance.along(axis) } else { 0 };
        let program = &self.shared.program;
        let [draw, chunk] = program.noise_origin(self.step.writes[0]);
        NoiseStream::new(self.key, name, draw + along(Axis::Draw), chunk + along(Axis::Chunk), program.noise_by_entry)
    }

    fn indefinite(&self, failure: Indefinite) -> Error {
        let place = self.shared.program.place(self.step.writes[0]).into();
        Error::NotPositiveDefinite { place, size: self.node().shape.rows, finite: failure.finite }
    }
}

impl<T: Real> Operands<T> for Call<'_, T> {
    fn read(&self, index: usize) -> Matrix<T> {
        self.shared.matrix(self.step.reads[index], &self.position)
    }

    fn write(&self, index: usize) -> Matrix<T> {
        self.shared.matrix(self.step.writes[index], &self.position)
    }

    fn temporary(&self, index: usize) -> Matrix<T> {
        self.shared.matrix(self.scheduled.temporaries.start + index, &self.position)
    }
}

impl<T: Real> Worker<T> {
    pub fn new(shared: &Shared<T>, options: &Options) -> Result<Self> {
        let mut scratch_entries = product::scratch_entries::<T>();
        let mut largest_side = 0;
        for scheduled in &shared.schedule.order.steps {
            let step = &shared.program.steps[scheduled.index];
            match (&step.work, &scheduled.tiling) {
                (_, Tiling::Chain(chain)) => scratch_entries = scratch_entries.max(chain.scratch_entries()),
                (Work::Single(Op::Convolve(window, _)), _) => {
                    scratch_entries = scratch_entries.max(convolution::scratch_entries::<T>(*window));
                }
                (Work::Single(Op::Cholesky | Op::InverseLower), Tiling::Blocks { .. }) => {
                    largest_side = largest_side.max(shared.program.nodes[step.writes[0]].shape.rows);
                }
                _ => {}
            }
        }
        let timed_tiles = if options.profile { shared.schedule.order.tiles() } else { 0 };
        Ok(Self {
            scratch: Arena::new(scratch_entries)?,
            factoriser: Factoriser::new::<T>(shared.isa, options, largest_side)?,
            workspace: chain::Workspace::new(),
            named_rows: Vec::new(),
            attention_scratch: Vec::new(),
            times: vec![Duration::ZERO; timed_tiles],
            jitter: Jitter::default(),
        })
    }

    pub fn bytes(&self) -> usize {
        self.scratch.bytes() + self.factoriser.copies.iter().map(Arena::bytes).sum::<usize>()
    }

    /// Runs one piece of a job whose task has `lane`.
    ///
    /// # Safety
    /// Every earlier job that overlaps this one's memory has finished, no later one that does has started, and no other
    /// thread has this piece, or this lane for another task. Then all that the piece reads is whole, and all that it
    /// writes is its own.
    pub unsafe fn run(
        &mut self,
        shared: &Shared<T>,
        job: &Job,
        piece: usize,
        lane: usize,
        key: NoiseKey,
    ) -> Result<()> {
        for index in job.units.clone() {
            let call = Call::new(shared, job, index, lane, key);
            for tile in job.tiles_of(piece, call.tiles()) {
                // SAFETY: the caller's contract.
                unsafe { self.run_tile(&call, tile)? };
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`run`](Self::run), with the job's earlier units done.
    pub unsafe fn run_tile(&mut self, call: &Call<'_, T>, tile: usize) -> Result<()> {
        let started = (!self.times.is_empty()).then(Instant::now);
        let isa = call.shared.isa;
        let temporary = |index: usize| call.temporary(index);
        // SAFETY: the caller's contract, and recording checked the shapes.
        unsafe {
            match &call.scheduled.tiling {
                Tiling::Blocks { grid, .. } => self.run_block(call, *grid, tile)?,
                Tiling::Chain(chain) => {
                    chain.run(isa, (call.stage, tile), call, self.scratch.start(), &mut self.workspace);
                }
                Tiling::Cholesky(cholesky) => {
                    let outcome = cholesky.run(isa, (call.stage, tile), call.read(0), call.write(0), temporary);
                    self.jitter += outcome.map_err(|failure| call.indefinite(failure))?;
                }
                Tiling::Inverse(inverse) => {
                    inverse.run(isa, (call.stage, tile), call.read(0), call.write(0), temporary)
                }
            }
        }
        if let Some(started) = started {
            let stage = &call.shared.schedule.order.stages[call.scheduled.stages.start + call.stage];
            self.times[stage.first_tile + tile] += started.elapsed();
        }
        Ok(())
    }

    /// Runs a tile of a step that has one stage and one result.
    unsafe fn run_block(&mut self, call: &Call<'_, T>, grid: Grid, tile: usize) -> Result<()> {
        let Shared { program, isa, routes, .. } = call.shared;
        let (isa, scratch) = (*isa, self.scratch.start());
        let block = grid.block(tile);
        let result = call.write(0);
        let multiply =
            |left, right| Multiply { left, right, result, band: call.node().band, update: Update::Replace, scratch };

        // SAFETY: the caller's contract.
        unsafe {
            let op = match call.step.work {
                Work::Single(op) => op,
                _ => {
                    multiply(call.side_by_side(0, false), call.side_by_side(1, true)).execute(isa, &block);
                    return Ok(());
                }
            };
            match op {
                Op::Product(form) => {
                    let left = call.operand(0, form.transpose_left);
                    let right = call.operand(1, form.transpose_right);
                    multiply(left, right).execute(isa, &block);
                }
                Op::Total(axis) => total(call, axis, block).execute(isa),
                Op::Convolve(window, direction) => {
                    let tap = |index: usize| call.read(index + 1);
                    let share = (tile, grid.count());
                    convolution::convolve(
                        isa,
                        (&routes[&window], direction),
                        call.read(0),
                        &tap,
                        result,
                        share,
                        scratch,
                    );
                }
                Op::Correlate(window, tap) => {
                    let source = call.read(0);
                    let channels = source.block(0..source.rows, block.rows.clone());
                    convolution::correlate(isa, (&routes[&window], tap), channels, call.read(1), result.tile(&block));
                }
                Op::Sparse(index) => {
                    let sparse = &program.sparse[index];
                    SparseProduct { dense: call.read(0), sparse, result, cols: block.cols }.execute(isa);
                }
                Op::Gather => gather::gather([call.read(0), call.read(1), result], block.cols, &mut self.named_rows),
                Op::Scatter => gather::scatter([call.read(0), call.read(1), result], block.cols, &mut self.named_rows),
                Op::Attend | Op::AttendAdjoint => {
                    let [queries, keys, values, biases, runs] = [0, 1, 2, 3, 4].map(|index| call.read(index));
                    let adjoint = (op == Op::AttendAdjoint).then(|| call.read(5));
                    let attention = Attention { queries, keys, values, biases, runs, adjoint, result };
                    attention.execute(isa, &mut self.attention_scratch);
                }
                Op::Cholesky => {
                    let outcome = self.factoriser.cholesky(call.read(0), result);
                    self.jitter += outcome.map_err(|failure| call.indefinite(failure))?;
                }
                Op::InverseLower => self.factoriser.invert(call.read(0), result),
                Op::Transpose => {
                    let source = call.read(0).block(block.cols.clone(), block.rows.clone());
                    copy::transpose(isa.is_vectorised(), source, result.tile(&block));
                }
                Op::Mirror => copy::mirror(isa, call.read(0), result, block.cols),
                Op::Slice(row, col) => {
                    let source = call.read(0).part(row, col, result.rows, result.cols);
                    copy::convert(source.tile(&block), result.tile(&block));
                }
                Op::Pad(row, col) => copy::pad(call.read(0), result, (row, col), block.cols),
                Op::Reshape => copy::reshape(call.read(0), result),
                Op::Diagonal => copy::diagonal(call.read(0), result),
                Op::Normal(name) => random::normal(call.noise(name), result),
                Op::Gamma(name) => random::gamma(call.noise(name), call.read(0), result, program.exact_gradients),
                op => unreachable!("the planner makes no single step of {op:?}"),
            }
        }
        Ok(())
    }
}

/// The sum of one term into a running total, or of all terms at once.
fn total<T: Real>(call: &Call<'_, T>, axis: Axis, block: Block) -> AddUp<T> {
    let is_running = call.scheduled.runs_along.is_some();
    AddUp {
        first: call.read(0).start,
        spacing: call.shared.schedule.memory.place(call.step.reads[0]).step(axis),
        count: if is_running { 1 } else { call.shared.program.extents.of(axis) },
        entries: block.rows,
        accumulate: is_running && call.position.instance.along(axis) > 0,
        to: call.write(0).start,
    }
}
