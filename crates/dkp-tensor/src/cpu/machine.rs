//! A program with its memory and threads, in one precision.

use super::convolution::Routes;
use super::matrix::{Arena, Matrix};
use super::memory::MemoryMap;
use super::random::NoiseKey;
use super::simd::{Isa, Real};
use super::team::Team;
use super::turns::Turns;
use super::worker::{Instance, Shared, Worker};
use crate::graph::{Id, Op};
use crate::plan::{Phase, Program, Work};
use crate::{Axis, Options, Result};
use ndarray::{ArrayView2, ArrayViewMut2, aview_mut1, aview1};
use std::collections::HashMap;
use std::time::Duration;

/// The part of an executor that depends on the precision.
pub(super) trait Backend: Send {
    fn program(&self) -> &Program;
    /// Does nothing if the program never reads the node. The shape and the chunk must be in range.
    fn write(&mut self, id: Id, chunk: usize, values: ArrayView2<'_, f64>);
    /// The node must be an output, and the shape, the draw and the chunk in range.
    fn read(&self, id: Id, draw: usize, chunk: usize, into: ArrayViewMut2<'_, f64>);
    /// Runs the first `tasks` outer tasks and the phases after them; and first, if `begin`, the phases before them.
    fn run(&mut self, key: NoiseKey, begin: bool, tasks: usize) -> Result<()>;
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
        let map = MemoryMap::new::<T>(&program, thread_count(&program, options));
        let (mut strands, mut start): ([Vec<_>; 7], _) = (Default::default(), 0);
        for steps in program.steps.chunk_by(|a, b| (a.phase, a.strand) == (b.phase, b.strand)) {
            strands[steps[0].phase as usize].push(start..start + steps.len());
            start += steps.len();
        }

        let (arena, isa) = (Arena::new(map.entries)?, Isa::detect(options.instructions));
        let mut routes = HashMap::new();
        for step in &program.steps {
            if let Work::Single(Op::Convolve(window, _) | Op::Correlate(window, _)) = step.work {
                routes.entry(window).or_insert_with(|| Routes::new(window));
            }
        }
        let turns = Turns::new(program.steps.len());
        let shared = Shared { program, map, arena, isa, strands, routes, turns };
        let workers =
            shared.map.desks.iter().map(|&desk| Worker::new(&shared, desk, options)).collect::<Result<_>>()?;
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

    pub fn bytes_needed(program: &Program, options: &Options) -> usize {
        MemoryMap::new::<T>(program, thread_count(program, options)).entries.saturating_mul(size_of::<T>())
    }

    /// An input or an output, if the instance is in range and the node is stored.
    fn kept(&self, id: Id, draw: usize, chunk: usize) -> Option<Matrix<T>> {
        let program = &self.shared.program;
        let (outer, inner) = if program.outer == Axis::Draw { (draw, chunk) } else { (chunk, draw) };
        let stored = self.shared.map.places[id].is_some_and(|place| place.shared);
        (stored && draw < program.extents.draws && chunk < program.extents.chunks)
            .then(|| self.shared.matrix(id, Instance { outer, inner }, 0))
    }
}

fn thread_count(program: &Program, options: &Options) -> usize {
    options.thread_count().min(program.extents.draws.max(program.extents.chunks))
}

impl<T: Real> Backend for Machine<T> {
    fn program(&self) -> &Program {
        &self.shared.program
    }

    fn write(&mut self, id: Id, chunk: usize, values: ArrayView2<'_, f64>) {
        let Some(matrix) = self.kept(id, 0, chunk) else { return };
        for (col, from) in values.columns().into_iter().enumerate() {
            // SAFETY: the matrix lies in the arena, and `&mut self` means that no thread is running.
            aview_mut1(unsafe { matrix.column_mut(col) }).zip_mut_with(&from, |to, &from| *to = T::narrow(from));
        }
    }

    fn read(&self, id: Id, draw: usize, chunk: usize, mut into: ArrayViewMut2<'_, f64>) {
        let Some(matrix) = self.kept(id, draw, chunk) else { return };
        for (col, mut to) in into.columns_mut().into_iter().enumerate() {
            // SAFETY: the matrix lies in the arena, and threads run only under `&mut self`.
            to.zip_mut_with(&aview1(unsafe { matrix.column(col) }), |to, from| *to = from.widen());
        }
    }

    fn run(&mut self, key: NoiseKey, begin: bool, tasks: usize) -> Result<()> {
        self.shared.turns.reset();
        let shared = &self.shared;
        let (outers, inners) =
            (shared.program.extents.of(shared.program.outer), shared.program.extents.of(shared.program.outer.other()));
        let counts = Phase::STAGES.map(|phase| match (phase, shared.strands[phase as usize].len()) {
            (Phase::Prologue | Phase::InnerBefore, _) if !begin => 0,
            (Phase::Body, _) => tasks.min(outers),
            (Phase::InnerBefore | Phase::InnerAfter, strands) => strands * inners,
            (_, strands) => strands,
        });
        self.team.run(&counts, |worker, stage, index| {
            // SAFETY: the team gives each task to one thread, and starts a stage only when the one before is done.
            let mut run = |part, outer, inner| unsafe { worker.run(shared, part, Instance { outer, inner }, key) };
            match Phase::STAGES[stage] {
                Phase::Body => {
                    let attendance = shared.turns.attend();
                    run((Phase::OuterBefore, 0), index, 0)?;
                    (0..inners).try_for_each(|inner| run((Phase::Body, 0), index, inner))?;
                    run((Phase::OuterAfter, 0), index, 0).map(|()| attendance.complete())
                }
                phase @ (Phase::InnerBefore | Phase::InnerAfter) => run((phase, 0), 0, index),
                phase => run((phase, index), 0, 0),
            }
        })
    }

    fn time(&self, step: usize) -> Duration {
        self.team.workers.iter().filter_map(|worker| worker.times.get(step)).sum()
    }

    fn entry_bytes(&self) -> usize {
        size_of::<T>()
    }

    fn bytes(&self) -> usize {
        self.shared.arena.bytes() + self.team.workers.iter().map(Worker::bytes).sum::<usize>()
    }
}
