//! Runs jobs a tile at a time, and tells the shadow what each tile may touch and what it does touch.

use super::shadow::{Buffer, Fault, Shadow};
use crate::axes::Instance;
use crate::cpu::matrix::column_stride;
use crate::cpu::schedule::{Access, Job, JobGraph};
use crate::cpu::simd::Real;
use crate::cpu::worker::{Call, Shared, Worker};
use crate::graph::Id;
use crate::{Axis, Error, NoiseKey, Result};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

thread_local! {
    pub(super) static IS_CHECKING: Cell<bool> = const { Cell::new(false) };
    static WATCH: RefCell<Watch> = RefCell::default();
}

/// What the running tile's accesses are tested against.
#[derive(Default)]
struct Watch {
    shadow: Shadow,
    arena: Range<usize>,
    entry_bytes: usize,
    /// The addresses of the thread's own memory, of which only the bounds are tested.
    private: Vec<Range<usize>>,
}

/// Tests an access, and unwinds to [`Checker::run`] before it happens if it is at fault.
#[cold]
pub(super) fn check_access(addresses: Range<usize>, is_write: bool) {
    let outcome = WATCH.with_borrow_mut(|watch| {
        let covers = |memory: &Range<usize>| memory.start <= addresses.start && addresses.end <= memory.end;
        if addresses.is_empty() || watch.private.iter().any(covers) {
            return Ok(());
        }
        if !covers(&watch.arena) {
            return Err(Fault::OutsideBuffers);
        }
        let entry = |address: usize| (address - watch.arena.start) / watch.entry_bytes;
        let entries = entry(addresses.start)..entry(addresses.end);
        if is_write { watch.shadow.write(entries) } else { watch.shadow.read(entries) }
    });
    if let Err(fault) = outcome {
        resume_unwind(Box::new((fault, is_write)));
    }
}

pub(in crate::cpu) struct Checker {
    watch: Watch,
    tags: HashMap<(Id, Instance), u32>,
}

impl Checker {
    pub fn new<T: Real>(shared: &Shared<T>) -> Self {
        let shadow = Shadow::new(shared.schedule.memory.entries);
        let watch = Watch { shadow, arena: shared.arena.addresses(), entry_bytes: size_of::<T>(), private: Vec::new() };
        Self { watch, tags: HashMap::new() }
    }

    /// Forgets all that earlier runs wrote.
    pub fn forget(&mut self) {
        self.watch.shadow.forget(0..self.watch.arena.len() / self.watch.entry_bytes);
    }

    /// Runs the first `count` jobs.
    pub fn run<T: Real>(
        &mut self,
        shared: &Shared<T>,
        worker: &mut Worker<T>,
        graph: &JobGraph,
        count: usize,
        key: NoiseKey,
    ) -> Result<()> {
        self.watch.private = vec![worker.scratch.addresses()];
        self.watch.private.extend(worker.factoriser.copies.iter().map(|copy| copy.addresses()));
        self.watch.shadow.begin_jobs(&graph.waits_for);

        for (index, job) in graph.jobs[..count].iter().enumerate() {
            let scratch = &shared.schedule.memory.scratch[job.in_loop];
            let lane = job.task % scratch.lanes;
            if job.units.start == 0 {
                // The queue gives a lane to a task only when the one before has left it.
                self.watch.shadow.forget(scratch.lane(lane));
            }
            for piece in 0..job.pieces {
                self.watch.shadow.begin_piece(index);
                for unit in job.units.clone() {
                    let call = Call::new(shared, job, unit, lane, key);
                    self.run_unit(shared, worker, &call, job.tiles_of(piece, call.tiles()), graph)?;
                }
            }
        }
        Ok(())
    }

    fn run_unit<T: Real>(
        &mut self,
        shared: &Shared<T>,
        worker: &mut Worker<T>,
        call: &Call<'_, T>,
        tiles: Range<usize>,
        graph: &JobGraph,
    ) -> Result<()> {
        self.declare_buffers(shared, call);
        let is_last = tiles.end == call.tiles() && call.stage + 1 == call.scheduled.stages.len();

        WATCH.with_borrow_mut(|watch| std::mem::swap(watch, &mut self.watch));
        IS_CHECKING.set(true);
        // SAFETY: no other thread is running, and all earlier work is done.
        let run_tiles = || tiles.into_iter().try_for_each(|tile| unsafe { worker.run_tile(call, tile) });
        let outcome = catch_unwind(AssertUnwindSafe(run_tiles));
        IS_CHECKING.set(false);
        WATCH.with_borrow_mut(|watch| std::mem::swap(watch, &mut self.watch));

        let fail = |fault: &str| Error::Unavailable(format!("checked mode: {} {fault}", describe(shared, call)));
        match outcome.map_err(|payload| payload.downcast::<(Fault, bool)>()) {
            Ok(result) => result?,
            Err(Ok(fault)) => return Err(fail(&explain(shared, graph, &fault.0, fault.1))),
            Err(Err(other_panic)) => resume_unwind(other_panic),
        }
        if is_last && !self.finish_results(shared, call) {
            return Err(fail("leaves part of its result unwritten"));
        }
        Ok(())
    }

    fn declare_buffers<T: Real>(&mut self, shared: &Shared<T>, call: &Call<'_, T>) {
        let mut buffers = Vec::new();
        shared.schedule.memory.for_each_access(&shared.program, call.scheduled, &call.position, |access| {
            buffers.push(self.buffer(shared, access));
        });
        self.watch.shadow.buffers = buffers;
    }

    fn buffer<T: Real>(&mut self, shared: &Shared<T>, access: Access) -> Buffer {
        let node = shared.program.nodes.get(access.id);
        let mut instance = access.instance;
        for axis in [Axis::Draw, Axis::Chunk] {
            if node.is_some_and(|node| !node.axes.contains(axis)) {
                instance = instance.with(axis, 0);
            }
        }
        let next_tag = self.tags.len() as u32 + 1;
        let tag = *self.tags.entry((access.id, instance)).or_insert(next_tag);

        let shape = shared.schedule.memory.place(access.id).shape;
        let temporary = access.id.checked_sub(shared.program.nodes.len());
        let is_double = temporary.is_some_and(|index| shared.schedule.order.temporaries[index].is_double);
        let width = if is_double { size_of::<f64>() / size_of::<T>() } else { 1 };
        Buffer {
            entries: access.entries,
            tag: Some(tag).filter(|_| !node.is_some_and(|node| node.op.is_given())),
            is_writable: access.is_write,
            rows: shape.rows * width,
            cols: shape.cols,
            stride: column_stride(shape.rows, T::LINE / width) * width,
        }
    }

    /// Sets the padding of a finished step's results to NaN, and says whether all the rest of them was written.
    fn finish_results<T: Real>(&self, shared: &Shared<T>, call: &Call<'_, T>) -> bool {
        let written = self.watch.shadow.buffers.iter().filter(|buffer| buffer.is_writable);
        written.take(shared.program.steps[call.scheduled.index].writes.len()).all(|result| {
            for entry in result.entries.clone().filter(|&entry| result.is_padding(entry)) {
                // SAFETY: the entry lies in the arena, and no other thread is running.
                unsafe { *shared.arena.start().add(entry) = T::narrow(f64::NAN) };
            }
            self.watch.shadow.is_whole(result)
        })
    }
}

fn describe<T: Real>(shared: &Shared<T>, call: &Call<'_, T>) -> String {
    let step = &shared.program.steps[call.scheduled.index];
    format!("step {} ({})", call.scheduled.index, crate::profile::name(&shared.program, step))
}

fn explain<T: Real>(shared: &Shared<T>, graph: &JobGraph, fault: &Fault, is_write: bool) -> String {
    let verb = if is_write { "writes" } else { "reads" };
    let first_step = |job: &Job| describe(shared, &Call::new(shared, job, job.units.start, 0, NoiseKey::new(0, 0)));
    match *fault {
        Fault::OutsideBuffers => format!("{verb} outside its buffers"),
        Fault::Unwritten => "reads memory that has not been written".into(),
        Fault::Race(job) => {
            format!(
                "{verb} memory that the job of {} touches, with no order between them",
                first_step(&graph.jobs[job])
            )
        }
    }
}
