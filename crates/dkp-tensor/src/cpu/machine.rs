//! A program with its memory and threads, in one precision.

use super::convolution::Routes;
use super::matrix::{Arena, Matrix};
use super::memory::MemoryMap;
use super::simd::{Isa, Real};
use super::team::Team;
use super::turns::Turns;
use super::worker::{Instance, Shared, Worker};
use crate::Jitter;
use crate::executor::{Executor, Run};
use crate::graph::{Id, Op};
use crate::plan::{Phase, Program, Work};
use crate::{Axis, Options, Result};
use ndarray::{ArrayView2, ArrayViewMut2, aview_mut1, aview1};
use std::collections::HashMap;
use std::time::Duration;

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

impl<T: Real> Executor for Machine<T> {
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

    fn replace_states(&mut self) {
        let (program, places) = (&self.shared.program, &mut self.shared.map.places);
        for state in &program.states {
            if let Some(next) = state.next
                && matches!(program.nodes[next].op, Op::Next(_))
            {
                places.swap(state.id, next);
            }
        }
        for state in &program.states {
            if let Some(next) = state.next
                && let Op::State(giver) = program.nodes[next].op
                && let Some(spare) = program.states[giver].next
            {
                places.swap(state.id, spare);
            }
        }
    }

    fn jitter(&self) -> Jitter {
        let mut jitter = Jitter::default();
        self.team.workers.iter().for_each(|worker| jitter += worker.jitter);
        jitter
    }

    fn run(&mut self, request: Run) -> Result<()> {
        let (key, begin) = (request.key, !request.only_chunks_changed);
        let tasks = if self.shared.program.outer == Axis::Chunk { request.chunks } else { usize::MAX };
        self.team.workers.iter_mut().for_each(|worker| worker.jitter = Jitter::default());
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

    fn seconds_in(&self, step: usize) -> f64 {
        self.team.workers.iter().filter_map(|worker| worker.times.get(step)).sum::<Duration>().as_secs_f64()
    }

    fn bytes(&self) -> usize {
        self.shared.arena.bytes() + self.team.workers.iter().map(Worker::bytes).sum::<usize>()
    }
}
