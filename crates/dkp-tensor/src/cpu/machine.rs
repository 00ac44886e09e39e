//! A program with its memory and threads, in one precision.

use super::matrix::{Arena, Matrix};
use super::memory::MemoryMap;
use super::random::NoiseKey;
use super::simd::{Isa, Real};
use super::team::Team;
use super::worker::{Instance, Shared, Worker};
use crate::graph::{Id, Op};
use crate::plan::{Phase, Program};
use crate::{Axis, Options, Result};
use ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder};
use std::time::Duration;

/// The part of an executor that depends on the precision.
pub(super) trait Backend: Send {
    fn program(&self) -> &Program;
    /// Does nothing if the program never reads the node. The shape and the chunk must be in range.
    fn write(&mut self, id: Id, chunk: usize, values: ArrayView2<'_, f64>);
    /// The node must be an output, and the shape, the draw and the chunk in range.
    fn read(&self, id: Id, draw: usize, chunk: usize, into: ArrayViewMut2<'_, f64>);
    /// Runs the phases before the outer tasks.
    fn begin(&mut self, key: NoiseKey) -> Result<()>;
    /// Runs the first `tasks` outer tasks, and the phases after them.
    fn complete(&mut self, key: NoiseKey, tasks: usize) -> Result<()>;
    fn time(&self, step: usize) -> Duration;
    fn entry_bytes(&self) -> usize;
    fn bytes(&self) -> usize;
}

pub(super) struct Machine<T> {
    shared: Shared<T>,
    team: Team<Worker<T>>,
}

impl<T: Real> Machine<T> {
    pub fn new(program: Program, options: &Options) -> Result<Self> {
        let map = MemoryMap::new::<T>(&program);
        let phases = Phase::ALL.map(|phase| {
            program.steps.partition_point(|step| step.phase < phase)
                ..program.steps.partition_point(|step| step.phase <= phase)
        });
        let threads = options.thread_count().min(program.extents.draws.max(program.extents.chunks));
        let (kept, isa) = (Arena::new(map.kept_entries)?, Isa::detect(options.instructions));
        let shared = Shared { program, map, kept, isa, phases };
        let workers = (0..threads).map(|_| Worker::new(&shared, options)).collect::<Result<_>>()?;
        let mut machine = Self { team: Team::new(workers)?, shared };

        let tables = std::mem::take(&mut machine.shared.program.tables);
        for id in 0..machine.shared.program.nodes.len() {
            match machine.shared.program.nodes[id].op {
                Op::Constant(bits) => machine.write(id, 0, ndarray::aview2(&[[f64::from_bits(bits)]])),
                Op::Table(index) => machine.write(id, 0, tables[index].view()),
                _ => {}
            }
        }
        Ok(machine)
    }

    /// A kept value, if the instance is in range and the node is stored.
    fn kept(&self, id: Id, draw: usize, chunk: usize) -> Option<Matrix<T>> {
        let program = &self.shared.program;
        let (outer, inner) = if program.outer == Axis::Draw { (draw, chunk) } else { (chunk, draw) };
        let stored = self.shared.map.places[id].is_some_and(|place| place.kept);
        (stored && draw < program.extents.draws && chunk < program.extents.chunks)
            .then(|| self.shared.matrix(id, Instance { outer, inner }, std::ptr::null_mut()))
    }

    fn run_alone(&mut self, phase: Phase, key: NoiseKey) -> Result<()> {
        // SAFETY: `&mut self` means that no other thread is running.
        unsafe { self.team.workers[0].run(&self.shared, phase, Instance::default(), key) }
    }

    fn run_inner(&mut self, phase: Phase, key: NoiseKey) -> Result<()> {
        let shared = &self.shared;
        let tasks = if shared.phases[phase as usize].is_empty() {
            0
        } else {
            shared.program.extents.of(shared.program.outer.other())
        };
        // SAFETY: the team gives each instance to one thread, and returns only when all are done.
        self.team.run(tasks, |worker, inner| unsafe { worker.run(shared, phase, Instance { outer: 0, inner }, key) })
    }
}

impl<T: Real> Backend for Machine<T> {
    fn program(&self) -> &Program {
        &self.shared.program
    }

    fn write(&mut self, id: Id, chunk: usize, values: ArrayView2<'_, f64>) {
        let Some(matrix) = self.kept(id, 0, chunk) else { return };
        // SAFETY: the matrix lies in the arena, and `&mut self` means that no thread is running.
        let mut view = unsafe {
            ArrayViewMut2::from_shape_ptr((matrix.rows, matrix.cols).strides((1, matrix.stride)), matrix.start)
        };
        view.zip_mut_with(&values, |to, &from| *to = T::narrow(from));
    }

    fn read(&self, id: Id, draw: usize, chunk: usize, mut into: ArrayViewMut2<'_, f64>) {
        let Some(matrix) = self.kept(id, draw, chunk) else { return };
        // SAFETY: the matrix lies in the arena, and threads run only under `&mut self`.
        let view =
            unsafe { ArrayView2::from_shape_ptr((matrix.rows, matrix.cols).strides((1, matrix.stride)), matrix.start) };
        into.zip_mut_with(&view, |to, from| *to = from.widen());
    }

    fn begin(&mut self, key: NoiseKey) -> Result<()> {
        self.run_alone(Phase::Prologue, key)?;
        self.run_inner(Phase::InnerBefore, key)
    }

    fn complete(&mut self, key: NoiseKey, tasks: usize) -> Result<()> {
        let shared = &self.shared;
        let (extents, axis) = (shared.program.extents, shared.program.outer);
        // SAFETY: the team gives each outer instance to one thread, and returns only when all are done.
        self.team.run(tasks.min(extents.of(axis)), |worker, outer| unsafe {
            worker.run(shared, Phase::OuterBefore, Instance { outer, inner: 0 }, key)?;
            for inner in 0..extents.of(axis.other()) {
                worker.run(shared, Phase::Body, Instance { outer, inner }, key)?;
            }
            worker.run(shared, Phase::OuterAfter, Instance { outer, inner: 0 }, key)
        })?;
        self.run_inner(Phase::InnerAfter, key)?;
        self.run_alone(Phase::Epilogue, key)
    }

    fn time(&self, step: usize) -> Duration {
        self.team.workers.iter().filter_map(|worker| worker.times.get(step)).sum()
    }

    fn entry_bytes(&self) -> usize {
        size_of::<T>()
    }

    fn bytes(&self) -> usize {
        self.shared.kept.bytes() + self.team.workers.iter().map(Worker::bytes).sum::<usize>()
    }
}
