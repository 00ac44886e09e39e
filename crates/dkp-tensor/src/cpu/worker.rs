//! One thread's memory, and the running of single steps in it.

use super::convolution::{self, Routes};
use super::copy::{self, AddUp};
use super::factor::Factoriser;
use super::matrix::{Arena, Matrix, footprint};
use super::memory::{MemoryMap, Place};
use super::product::{self, Multiply, Operand, Update};
use super::random;
use super::simd::{Isa, Real};
use super::turns::Turns;
use super::{chain, sparse};
use crate::graph::{Id, Op};
use crate::noise::NoiseStream;
use crate::plan::{Phase, Program, Work};
use crate::{Axis, Error, Options, Result, Window};
use crate::{Jitter, NoiseKey};
use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

/// What all threads share.
pub(super) struct Shared<T> {
    pub program: Program,
    pub map: MemoryMap,
    pub arena: Arena<T>,
    pub isa: Isa,
    /// The steps of each strand of each phase.
    pub strands: [Vec<Range<usize>>; 7],
    pub routes: HashMap<Window, Routes>,
    pub turns: Turns,
}

/// Which draw and chunk a step is run for.
#[derive(Clone, Copy, Default)]
pub(super) struct Instance {
    pub outer: usize,
    pub inner: usize,
}

impl<T: Real> Shared<T> {
    pub fn place(&self, id: Id) -> Place {
        self.map.places[id].expect("the memory map places every node that a step names")
    }

    pub fn matrix(&self, id: Id, instance: Instance, desk: usize) -> Matrix<T> {
        let place = self.place(id);
        let offset = place.offset + instance.outer * place.outer_step + instance.inner * place.inner_step;
        let start = if place.shared { 0 } else { desk };
        Matrix::at(self.arena.start().wrapping_add(start + offset), self.program.nodes[id].shape)
    }
}

pub(super) struct Worker<T> {
    /// Where in the arena the values are that live within a task.
    desk: usize,
    /// What lives within a step.
    scratch: Arena<T>,
    workspace: chain::Workspace<T>,
    factoriser: Factoriser,
    /// Time spent in each step; empty unless profiling.
    pub times: Vec<Duration>,
    pub jitter: Jitter,
}

impl<T: Real> Worker<T> {
    pub fn new(shared: &Shared<T>, desk: usize, options: &Options) -> Result<Self> {
        let (mut scratch_entries, mut largest_side) = (product::scratch_entries::<T>(), 0);
        for step in &shared.program.steps {
            match &step.work {
                Work::Chain(chain) => {
                    scratch_entries = scratch_entries.max(chain::scratch_entries::<T>(chain, step.reads.len()))
                }
                Work::Single(Op::Convolve(window, _)) => {
                    scratch_entries = scratch_entries.max(convolution::scratch_entries::<T>(*window))
                }
                Work::Single(Op::Cholesky | Op::InverseLower) => {
                    largest_side = largest_side.max(shared.program.nodes[step.writes[0]].shape.rows);
                }
                _ => {}
            }
        }
        Ok(Self {
            desk,
            jitter: Jitter::default(),
            scratch: Arena::new(scratch_entries)?,
            workspace: chain::Workspace::new(),
            factoriser: Factoriser::new::<T>(shared.isa, !options.without_lapack, largest_side)?,
            times: vec![Duration::ZERO; if options.profile { shared.program.steps.len() } else { 0 }],
        })
    }

    pub fn bytes(&self) -> usize {
        self.scratch.bytes()
    }

    /// # Safety
    /// The phases before this one have run, and no other thread is running a later one, or this strand and instance.
    /// Then every value read is finished, and every value written belongs to this instance alone.
    pub unsafe fn run(
        &mut self,
        shared: &Shared<T>,
        (phase, strand): (Phase, usize),
        instance: Instance,
        key: NoiseKey,
    ) -> Result<()> {
        for index in shared.strands[phase as usize].get(strand).cloned().unwrap_or_default() {
            let started = (!self.times.is_empty()).then(Instant::now);
            // SAFETY: the caller's contract.
            unsafe { self.step(shared, index, instance, key)? };
            if let Some(started) = started {
                self.times[index] += started.elapsed();
            }
        }
        Ok(())
    }

    unsafe fn step(&mut self, shared: &Shared<T>, index: usize, instance: Instance, key: NoiseKey) -> Result<()> {
        let step = &shared.program.steps[index];
        let (program, isa, desk, scratch) = (&shared.program, shared.isa, self.desk, self.scratch.start());
        let matrix = |id: &Id| shared.matrix(*id, instance, desk);
        let read = |position: usize| matrix(&step.reads[position]);
        let (node, result) = (&program.nodes[step.writes[0]], matrix(&step.writes[0]));
        let operand = |position: usize, matrix, transposed| {
            Operand::new(matrix, transposed, program.nodes[step.reads[position]].band)
        };
        let multiply =
            |left, right| Multiply { left, right, result, band: node.band, update: Update::Replace, scratch };
        let generator = |stream| {
            let along = |axis| match node.axes.contains(axis) {
                true if axis == program.outer => instance.outer,
                true => instance.inner,
                false => 0,
            };
            NoiseStream::new(key, stream, along(Axis::Draw), along(Axis::Chunk))
        };

        // SAFETY: the contract of `run` makes the access exclusive, the memory map keeps a step's writes apart from
        // its reads, and recording checked the shapes.
        unsafe {
            match step.work {
                Work::Chain(ref code) => {
                    let (reads, writes) = (step.reads.iter().map(matrix), step.writes.iter().map(matrix));
                    chain::execute(isa, code, reads, writes, scratch, &mut self.workspace);
                }
                Work::TotalOfProducts => {
                    let all = |position| Matrix {
                        cols: read(position).cols * program.extents.of(program.outer),
                        ..read(position)
                    };
                    let side = |position, transposed| Operand::new(all(position), transposed, crate::band::Band::FULL);
                    multiply(side(0, false), side(1, true)).execute(isa);
                }
                Work::Single(Op::Product(product)) => {
                    multiply(operand(0, read(0), product.transpose_left), operand(1, read(1), product.transpose_right))
                        .execute(isa);
                }
                Work::Single(Op::Total(axis)) => {
                    let (place, running) = (shared.place(step.reads[0]), step.phase == Phase::Body);
                    let total = AddUp {
                        first: read(0).start,
                        spacing: if axis == program.outer { place.outer_step } else { place.inner_step },
                        count: if running { 1 } else { program.extents.of(axis) },
                        entries: footprint::<T>(node.shape),
                        accumulate: running && instance.inner > 0,
                        to: result.start,
                    };
                    total.execute(isa);
                }
                Work::AddInTurn => shared.turns.take(index, instance.outer, || {
                    let (first, entries, accumulate) = (read(0).start, footprint::<T>(node.shape), instance.outer > 0);
                    AddUp { first, spacing: 0, count: 1, entries, accumulate, to: result.start }.execute(isa);
                }),
                Work::Single(Op::Convolve(window, direction)) => {
                    let routes = (&shared.routes[&window], direction);
                    convolution::convolve(isa, routes, read(0), &|tap| read(tap + 1), result, scratch);
                }
                Work::Single(Op::Correlate(window, tap)) => {
                    convolution::correlate(isa, (&shared.routes[&window], tap), read(0), read(1), result)
                }
                Work::Single(Op::Sparse(matrix, direction)) => {
                    sparse::multiply(&program.sparse[matrix], direction, read(0), result)
                }
                Work::Single(Op::Reshape) => copy::reshape(read(0), result),
                Work::Single(Op::Cholesky) => {
                    self.jitter +=
                        self.factoriser.cholesky(read(0), result).map_err(|failure| Error::NotPositiveDefinite {
                            place: program.place(step.writes[0]).into(),
                            size: result.rows,
                            finite: failure.finite,
                        })?;
                }
                Work::Single(Op::InverseLower) => self.factoriser.invert(read(0), result),
                Work::Single(Op::Transpose) => copy::transpose(isa.is_vectorised(), read(0), result),
                Work::Single(Op::Mirror) => copy::mirror(isa, read(0), result),
                Work::Single(Op::Diagonal) => copy::diagonal(read(0), result),
                Work::Single(Op::Slice(row, col)) => {
                    copy::convert(read(0).part(row, col, result.rows, result.cols), result)
                }
                Work::Single(Op::Pad(row, col)) => copy::pad(read(0), result, row, col),
                Work::Single(Op::Normal(stream)) => random::normal(generator(stream), result),
                Work::Single(Op::Gamma(stream)) => {
                    random::gamma(generator(stream), read(0), result, program.exact_gradients)
                }
                Work::Single(op) => unreachable!("the planner makes no single step of {op:?}"),
            }
        }
        Ok(())
    }
}
