//! A program with its memory and threads, in one precision.

use super::arena::Arena;
use super::kernels::convolution::Routes;
use super::matrix::Matrix;
use super::schedule::{Job, JobGraph, Order, Position, Queue, Schedule};
use super::simd::{Isa, Real};
use super::worker::{Shared, Worker};
use crate::axes::Instance;
use crate::executor::{Executor, Run};
use crate::graph::{Id, Op};
use crate::program::Work;
use crate::{Axis, Error, Jitter, NoiseKey, Options, Parallelism, Program, Result};
use ndarray::{ArrayView2, ArrayViewMut2, aview_mut1, aview1, aview2};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// How often the calling thread looks whether the others have left a finished run, before it sleeps until they have.
const LOOKS_AT_THE_END: usize = 2_000;

pub(super) struct Machine<T> {
    shared: Shared<T>,
    /// The first is the calling thread's.
    workers: Vec<Worker<T>>,
    helpers: Option<rayon::ThreadPool>,
    /// The loops in all; or, where chunks can stream, those before the chunks and then the rest.
    parts: Vec<Part>,
    options: Options,
    #[cfg(feature = "checked")]
    checker: Option<super::check::Checker>,
}

/// Consecutive loops that are run together.
struct Part {
    loops: Range<usize>,
    /// None if one thread runs them.
    queue: Option<Queue>,
}

impl<T: Real> Machine<T> {
    pub fn new(mut program: Program, options: &Options) -> Result<Self> {
        let schedule = Schedule::new(&program, options);
        let arena = Arena::new(schedule.memory.entries)?;
        if options.profile {
            // Otherwise the first run's page faults would count as the time of whichever tiles met them.
            arena.populate();
        }
        let tables = std::mem::take(&mut program.tables);
        let routes = routes(&program);
        let shared = Shared { program, schedule, arena, isa: Isa::detect(options), routes };

        let threads = shared.schedule.threads;
        let make_part = |loops: Range<usize>| {
            let make_queue =
                || Queue::new(JobGraph::new(&shared.program, &shared.schedule, loops.clone()), &shared.schedule);
            Part { queue: (threads > 1 || options.checked).then(make_queue), loops }
        };
        let parts = match shared.program.can_run_in_parts {
            true => vec![make_part(0..Order::OUTER_LOOP), make_part(Order::OUTER_LOOP..Order::LOOPS)],
            false => vec![make_part(0..Order::LOOPS)],
        };
        let threads = if options.checked { 1 } else { threads };
        let mut machine = Self {
            workers: (0..threads).map(|_| Worker::new(&shared, options)).collect::<Result<_>>()?,
            helpers: (threads > 1).then(|| start_threads(threads - 1)).transpose()?,
            parts,
            options: options.clone(),
            #[cfg(feature = "checked")]
            checker: options.checked.then(|| super::check::Checker::new(&shared)),
            shared,
        };

        for id in 0..machine.shared.program.nodes.len() {
            match machine.shared.program.nodes[id].op {
                Op::Constant(bits) => machine.write(id, 0, 0, aview2(&[[f64::from_bits(bits)]]))?,
                Op::Table(index) => machine.write(id, 0, 0, tables[index].view())?,
                _ => {}
            }
        }
        Ok(machine)
    }

    /// A value that outlives a run, if the instance is in range and the value is stored.
    fn kept(&self, id: Id, instance: Instance) -> Option<Matrix<T>> {
        let extents = self.shared.program.extents;
        let is_stored = self.shared.schedule.memory.places[id].is_some_and(|place| place.is_shared());
        let is_in_range = instance.draw < extents.draws && instance.chunk < extents.chunks;
        (is_stored && is_in_range).then(|| self.shared.matrix(id, &Position::outside_tasks(instance)))
    }

    /// Runs a part, with only the first `outer_tasks` of the outer loop's. If that leaves any out, it is the last loop
    /// that has tasks.
    fn run_part(&mut self, part: usize, outer_tasks: usize, key: NoiseKey) -> Result<()> {
        let (shared, part) = (&self.shared, &mut self.parts[part]);
        let Some(queue) = &mut part.queue else {
            return run_alone(shared, &mut self.workers[0], part.loops.clone(), outer_tasks, key);
        };
        let is_left_out = |job: &Job| job.in_loop == Order::OUTER_LOOP && job.task >= outer_tasks;
        let count = queue.graph.jobs.iter().position(is_left_out).unwrap_or(queue.graph.jobs.len());
        #[cfg(feature = "checked")]
        if let Some(checker) = &mut self.checker {
            return checker.run(shared, &mut self.workers[0], &queue.graph, count, key);
        }

        let pieces = queue.reset(count);
        let (own, others) = self.workers.split_at_mut(1);
        let helpers = others.len().min(pieces.saturating_sub(1));
        let still_at_work = AtomicUsize::new(helpers);
        let work = |thread: usize, worker: &mut Worker<T>| {
            // SAFETY: the queue gives out each piece once, and only after the jobs whose memory it overlaps.
            queue.work(thread, |job, piece, lane| unsafe { worker.run(shared, job, piece, lane, key) });
        };
        match &self.helpers {
            Some(pool) if helpers > 0 => pool.in_place_scope(|scope| {
                for (index, worker) in others.iter_mut().take(helpers).enumerate() {
                    let (work, still_at_work) = (&work, &still_at_work);
                    scope.spawn(move |_| {
                        work(index + 1, worker);
                        still_at_work.fetch_sub(1, Ordering::Relaxed);
                    });
                }
                work(0, &mut own[0]);
                let is_busy = || still_at_work.load(Ordering::Relaxed) > 0;
                (0..LOOKS_AT_THE_END).take_while(|_| is_busy()).for_each(|_| std::hint::spin_loop());
            }),
            _ => work(0, &mut own[0]),
        }
        queue.outcome()
    }

    /// The seconds spent in some tiles, over all runs and threads.
    fn seconds_in_tiles(&self, tiles: Range<usize>) -> f64 {
        let times = self.workers.iter().filter_map(|worker| worker.times.get(tiles.clone()));
        times.flatten().sum::<Duration>().as_secs_f64()
    }
}

fn routes(program: &Program) -> HashMap<crate::Window, Routes> {
    let mut routes = HashMap::new();
    for step in &program.steps {
        if let Work::Single(Op::Convolve(window, _) | Op::Correlate(window, _)) = step.work {
            routes.entry(window).or_insert_with(|| Routes::new(window));
        }
    }
    routes
}

fn start_threads(count: usize) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build();
    pool.map_err(|cause| Error::Unavailable(format!("cannot start threads: {cause}; ask for fewer")))
}

fn run_alone<T: Real>(
    shared: &Shared<T>,
    worker: &mut Worker<T>,
    loops: Range<usize>,
    outer_tasks: usize,
    key: NoiseKey,
) -> Result<()> {
    let order = &shared.schedule.order;
    for in_loop in loops {
        let most = if in_loop == Order::OUTER_LOOP { outer_tasks } else { usize::MAX };
        for task in 0..order.loops[in_loop].tasks.min(most) {
            // SAFETY: no other thread is running, and all earlier work is done.
            unsafe { worker.run(shared, &Job::whole_task(order, in_loop, task), 0, 0, key)? };
        }
    }
    Ok(())
}

impl<T: Real> Executor for Machine<T> {
    fn program(&self) -> &Program {
        &self.shared.program
    }

    fn write(&mut self, id: Id, draw: usize, chunk: usize, values: ArrayView2<'_, f64>) -> Result<()> {
        let Some(matrix) = self.kept(id, Instance { draw, chunk }) else { return Ok(()) };
        for (col, from) in values.columns().into_iter().enumerate().take(matrix.cols) {
            // SAFETY: the matrix lies in the arena, and `&mut self` means that no thread is running.
            aview_mut1(unsafe { matrix.column_mut(col) }).zip_mut_with(&from, |to, &from| *to = T::narrow(from));
        }
        Ok(())
    }

    fn read(&self, id: Id, draw: usize, chunk: usize, mut into: ArrayViewMut2<'_, f64>) -> Result<()> {
        let Some(matrix) = self.kept(id, Instance { draw, chunk }) else { return Ok(()) };
        for (col, mut to) in into.columns_mut().into_iter().enumerate().take(matrix.cols) {
            // SAFETY: the matrix lies in the arena, and threads run only under `&mut self`.
            to.zip_mut_with(&aview1(unsafe { matrix.column(col) }), |to, from| *to = from.widen());
        }
        Ok(())
    }

    fn run(&mut self, request: Run) -> Result<()> {
        for worker in &mut self.workers {
            worker.jitter = Jitter::default();
        }
        let program = &self.shared.program;
        let outer_tasks = if program.outer == Axis::Chunk { request.chunks } else { usize::MAX };
        let first_part = usize::from(program.can_run_in_parts && request.only_chunks_changed);
        #[cfg(feature = "checked")]
        if let Some(checker) = self.checker.as_mut().filter(|_| first_part == 0) {
            checker.forget();
        }
        (first_part..self.parts.len()).try_for_each(|part| self.run_part(part, outer_tasks, request.key))
    }

    fn replace_states(&mut self) {
        let program = &self.shared.program;
        let places = &mut self.shared.schedule.memory.places;
        let followed = |next: Id| match program.nodes[next].op {
            Op::State(index) => Some(&program.states[index]),
            _ => None,
        };
        for state in &program.states {
            if let Some(next) = state.next.filter(|&next| followed(next).is_none()) {
                places.swap(state.id, next);
            }
        }
        // Each old value now lies where the next one will be computed, and a state that follows it takes it from there.
        for state in &program.states {
            if let Some(old_value) = state.next.and_then(followed).and_then(|followed| followed.next) {
                places.swap(state.id, old_value);
            }
        }
    }

    fn jitter(&self) -> Jitter {
        let mut jitter = Jitter::default();
        for worker in &self.workers {
            jitter += worker.jitter;
        }
        jitter
    }

    fn bytes(&self) -> usize {
        self.shared.arena.bytes() + self.workers.iter().map(Worker::bytes).sum::<usize>()
    }

    fn seconds_by_step(&self) -> Vec<f64> {
        let order = &self.shared.schedule.order;
        let mut seconds = vec![0.0; order.steps.len()];
        for stage in &order.stages {
            let tiles = stage.first_tile..stage.first_tile + stage.tiles;
            seconds[order.steps[stage.step].index] += self.seconds_in_tiles(tiles);
        }
        seconds
    }

    /// Tiles are the same for any number of threads, so their times here serve the schedule for the most threads.
    fn parallelism(&self) -> Parallelism {
        if !self.options.profile {
            return Parallelism::default();
        }
        let program = &self.shared.program;
        let widest = Schedule::new(program, &self.options.clone().threads(Options::MAX_THREADS));
        let order = &widest.order;
        let work = self.seconds_in_tiles(0..order.tiles());
        if widest.threads == 1 {
            return Parallelism { work, critical_path: work };
        }
        let mut seconds = Vec::with_capacity(order.tiles());
        for (index, stage) in order.stages.iter().enumerate() {
            let tiles = stage.first_tile..stage.first_tile + stage.tiles;
            seconds.extend(tiles.map(|tile| self.seconds_in_tiles(tile..tile + 1) / order.repeats(index) as f64));
        }
        let graph = JobGraph::new(program, &widest, 0..Order::LOOPS);
        Parallelism { work, critical_path: graph.critical_path(order, &seconds) }
    }
}
