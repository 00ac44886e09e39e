//! Gives each value its place in one arena, once. Values that are never needed at the same time share memory.
//!
//! A value that lives within one task lies in the scratch memory of that task. A loop has scratch for as many tasks as
//! can run at once, and each such piece is a lane. Any other value is shared, with a copy for each draw and chunk.
//!
//! Taking over a value's memory means waiting for its last reader. That is free where a task has one thread anyway, and
//! there the memory freed last is taken, as it is still in the cache. Where threads are to spare, memory is taken only
//! if, by an estimate of each step's time, no one would wait for it.

use super::order::{Order, Phase, ScheduledStep, Sharing, Unit};
use super::space::Space;
use crate::axes::Instance;
use crate::cpu::matrix::footprint;
use crate::graph::{Id, Op};
use crate::program::Work;
use crate::{Axes, Axis, Program, Shape};
use std::ops::Range;

/// A value of this many cache lines for each thread has tiles enough to keep them busy, so its step may as well wait.
const LINES_A_THREAD_TO_WAIT: usize = 2048;
/// So does one of this many lines in all, however many threads there are, since such values decide a run's memory.
const LINES_TO_WAIT: usize = 1 << 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Region {
    Shared,
    Task,
    /// A task's scratch has several of these where its passes run together.
    Pass,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Place {
    pub shape: Shape,
    /// The entries of one copy, padding included.
    pub entries: usize,
    region: Region,
    offset: usize,
    /// The distances between copies. Those along the outer axis are adjacent, so that they also form one wide matrix.
    draw_step: usize,
    chunk_step: usize,
}

impl Place {
    pub fn is_shared(&self) -> bool {
        self.region == Region::Shared
    }

    /// The distance between the copies along `axis`.
    pub fn step(&self, axis: Axis) -> usize {
        match axis {
            Axis::Draw => self.draw_step,
            Axis::Chunk => self.chunk_step,
        }
    }

    /// Where in the arena the copy for `position` starts.
    #[inline]
    pub fn start(&self, position: &Position) -> usize {
        let region_start = match self.region {
            Region::Shared => position.instance.draw * self.draw_step + position.instance.chunk * self.chunk_step,
            Region::Task => position.task_scratch,
            Region::Pass => position.pass_scratch,
        };
        region_start + self.offset
    }
}

/// Which copy of each value a unit uses.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Position {
    pub instance: Instance,
    task_scratch: usize,
    pass_scratch: usize,
}

impl Position {
    /// For shared values only.
    pub fn outside_tasks(instance: Instance) -> Self {
        Self { instance, task_scratch: 0, pass_scratch: 0 }
    }
}

/// One loop's scratch memory. Each lane holds a task's values, and then those of each pass that can run at once.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::cpu) struct Scratch {
    pub lanes: usize,
    offset: usize,
    task_entries: usize,
    pass_entries: usize,
    passes_at_once: usize,
}

impl Scratch {
    fn lane_entries(&self) -> usize {
        self.pass_entries.saturating_mul(self.passes_at_once).saturating_add(self.task_entries)
    }

    /// A lane's part of the arena.
    pub fn lane(&self, lane: usize) -> Range<usize> {
        let start = self.offset + lane * self.lane_entries();
        start..start + self.lane_entries()
    }

    #[inline]
    pub fn position(&self, lane: usize, unit: Unit) -> Position {
        let task_scratch = self.lane(lane).start;
        let copy = if self.passes_at_once > 1 { unit.pass % self.passes_at_once } else { 0 };
        let pass_scratch = task_scratch + self.task_entries + copy * self.pass_entries;
        Position { instance: unit.instance, task_scratch, pass_scratch }
    }
}

/// One copy of a value that a step reads or writes.
#[derive(Clone, Debug)]
pub(in crate::cpu) struct Access {
    pub id: Id,
    #[cfg_attr(not(feature = "checked"), expect(dead_code))]
    pub instance: Instance,
    /// Its part of the arena.
    pub entries: Range<usize>,
    pub is_write: bool,
}

pub(in crate::cpu) struct MemoryMap {
    /// By node, and then by temporary; `None` for a value that is never stored.
    pub places: Vec<Option<Place>>,
    /// By loop.
    pub scratch: [Scratch; Order::LOOPS],
    /// The size of the arena, or `usize::MAX` if that overflows.
    pub entries: usize,
}

impl MemoryMap {
    pub fn new(program: &Program, order: &Order, threads: usize) -> Self {
        let mut scratch = [Scratch::default(); Order::LOOPS];
        for (scratch, repeated) in scratch.iter_mut().zip(&order.loops) {
            scratch.lanes = repeated.tasks.min(threads);
            scratch.passes_at_once = match repeated.sharing {
                Sharing::Steps => repeated.passes.min(threads.div_ceil(repeated.tasks.max(1))),
                Sharing::WholeTasks | Sharing::Tiles => 1,
            };
        }
        let mut placer = Placer::new(program, order, threads, scratch[Order::OUTER_LOOP].passes_at_once > 1);
        placer.place_all();

        scratch[Order::OUTER_LOOP].pass_entries = placer.pass_space.length();
        for (scratch, space) in scratch.iter_mut().zip(&placer.task_spaces) {
            scratch.task_entries = space.length();
            scratch.offset = placer.shared_space.fresh(scratch.lane_entries().saturating_mul(scratch.lanes));
        }
        Self { places: placer.places, scratch, entries: placer.shared_space.length() }
    }

    #[inline]
    pub fn place(&self, id: Id) -> &Place {
        self.places[id].as_ref().expect("every value that a step names has a place")
    }

    /// Visits all that a step may touch at `position`: first what it reads, and then what it writes.
    pub fn for_each_access(
        &self,
        program: &Program,
        scheduled: &ScheduledStep,
        position: &Position,
        mut visit: impl FnMut(Access),
    ) {
        let step = &program.steps[scheduled.index];
        let mut access = |id: Id, instance: Instance, is_write: bool| {
            let place = self.place(id);
            let start = place.start(&Position { instance, ..*position });
            visit(Access { id, instance, entries: start..start + place.entries, is_write });
        };
        let totalled_at_once = program.totalled_axis(step).filter(|_| scheduled.runs_along.is_none());
        for &id in &step.reads {
            let Some(axis) = totalled_at_once else {
                access(id, position.instance, false);
                continue;
            };
            for index in 0..program.extents.of(axis) {
                access(id, position.instance.with(axis, index), false);
            }
        }
        for id in step.writes.iter().copied().chain(scheduled.temporaries.clone()) {
            access(id, position.instance, true);
        }
    }
}

/// What is known of a value before it is placed.
#[derive(Clone, Copy)]
struct Life {
    shape: Shape,
    entries: usize,
    axes: Axes,
    /// The phase that writes it; none if it is given.
    made_in: Option<Phase>,
    is_used: bool,
    /// Whether it outlives the task that makes it.
    is_shared: bool,
    /// The step after which its memory is free; none if it is needed after the run.
    last_step: Option<usize>,
    /// When its writer, and when its last user, are expected to finish if no step waits for a thread.
    ready_at: f64,
    free_at: f64,
    /// The same for its users other than the last.
    others_done_at: f64,
}

/// Walks the steps in order, taking memory for what each writes and freeing what no later one reads.
struct Placer<'a> {
    program: &'a Program,
    order: &'a Order,
    lives: Vec<Life>,
    /// When each step is expected to start.
    starts: Vec<f64>,
    entries_to_wait: usize,
    passes_run_together: bool,
    places: Vec<Option<Place>>,
    shared_space: Space,
    task_spaces: [Space; Order::LOOPS],
    pass_space: Space,
}

impl<'a> Placer<'a> {
    fn new(program: &'a Program, order: &'a Order, threads: usize, passes_run_together: bool) -> Self {
        let (lives, starts) = lives(program, order);
        Self {
            program,
            order,
            places: vec![None; lives.len()],
            lives,
            starts,
            entries_to_wait: (LINES_A_THREAD_TO_WAIT * threads).min(LINES_TO_WAIT) * order.line,
            passes_run_together,
            shared_space: Space::default(),
            task_spaces: Default::default(),
            pass_space: Space::default(),
        }
    }

    fn place_all(&mut self) {
        let mut ending: Vec<Vec<Id>> = vec![Vec::new(); self.order.steps.len()];
        for id in 0..self.lives.len() {
            let life = self.lives[id];
            if let Some(last_step) = life.last_step {
                ending[last_step].push(id);
            }
            // States exchange buffers with their next values, so no other value may ever lie in those.
            let is_next = self.program.nodes.get(id).is_some_and(|node| matches!(node.op, Op::Next(_)));
            if life.is_used && (life.made_in.is_none() || is_next) {
                let offset = self.shared_space.fresh(self.all_copies(id));
                self.settle(id, Region::Shared, offset);
            }
        }
        for (position, mut ending) in ending.into_iter().enumerate() {
            let scheduled = &self.order.steps[position];
            let writes = &self.program.steps[scheduled.index].writes;
            for id in writes.iter().copied().chain(scheduled.temporaries.clone()) {
                if self.places[id].is_none() {
                    self.place_result(id, position, &mut ending);
                }
            }
            for id in ending {
                self.free(id);
            }
        }
    }

    /// Places a value that the step at `position` writes. If it overwrites one of `ending`, that is removed.
    fn place_result(&mut self, id: Id, position: usize, ending: &mut Vec<Id>) {
        let scheduled = &self.order.steps[position];
        let in_loop = scheduled.phase.in_loop();
        let is_running_total = scheduled.runs_along.is_some();
        let region = if self.lives[id].is_shared {
            Region::Shared
        } else if self.passes_run_together && scheduled.phase == Phase::Body && !is_running_total {
            Region::Pass
        } else {
            Region::Task
        };
        let may_wait =
            self.order.loops[in_loop].sharing != Sharing::Steps || self.lives[id].entries >= self.entries_to_wait;
        let deadline = if may_wait { f64::INFINITY } else { self.starts[position] };

        let overwritten =
            ending.iter().position(|&operand| self.may_overwrite(id, region, operand, position, may_wait));
        let length = self.all_copies(id);
        let offset = if let Some(place) = overwritten.and_then(|index| self.places[ending.remove(index)]) {
            place.offset
        } else if is_running_total && region == Region::Task {
            // It outlives each pass, so it cannot take what a pass has freed.
            self.space(region, in_loop).fresh(length)
        } else {
            self.space(region, in_loop).take(length, deadline)
        };
        self.settle(id, region, offset);
    }

    /// Whether a chain may write `result` over an `operand` that it is the last to read, which saves fetching memory.
    fn may_overwrite(&self, result: Id, region: Region, operand: Id, position: usize, may_wait: bool) -> bool {
        let scheduled = &self.order.steps[position];
        let step = &self.program.steps[scheduled.index];
        let Work::Chain(chain) = &step.work else { return false };
        let Some(read) = step.reads.iter().position(|&id| id == operand) else { return false };
        let Some(write) = step.writes.iter().position(|&id| id == result) else { return false };

        let (old, new) = (&self.lives[operand], &self.lives[result]);
        let same_copies = old.shape == new.shape && old.axes == new.axes;
        let same_region = self.places[operand].is_some_and(|place| place.region == region);
        let is_in_time = may_wait || old.others_done_at <= self.starts[position];
        same_copies && same_region && is_in_time && chain.may_overwrite(read, write)
    }

    fn free(&mut self, id: Id) {
        let life = self.lives[id];
        if let (Some(place), Some(phase)) = (self.places[id], life.made_in) {
            let length = self.all_copies(id);
            self.space(place.region, phase.in_loop()).free(place.offset, length, life.free_at);
        }
    }

    fn space(&mut self, region: Region, in_loop: usize) -> &mut Space {
        match region {
            Region::Shared => &mut self.shared_space,
            Region::Task => &mut self.task_spaces[in_loop],
            Region::Pass => &mut self.pass_space,
        }
    }

    fn all_copies(&self, id: Id) -> usize {
        let life = &self.lives[id];
        let copies = if life.is_shared { self.program.extents.instances(life.axes) } else { 1 };
        life.entries.saturating_mul(copies)
    }

    fn settle(&mut self, id: Id, region: Region, offset: usize) {
        let Life { shape, entries, axes, .. } = self.lives[id];
        let outer = self.program.outer;
        let outer_copies = self.program.extents.instances(axes.without(outer.other()));
        let step = |axis: Axis| match axes.contains(axis) {
            false => 0,
            true if axis == outer => entries,
            true => entries.saturating_mul(outer_copies),
        };
        let (draw_step, chunk_step) = (step(Axis::Draw), step(Axis::Chunk));
        self.places[id] = Some(Place { shape, entries, region, offset, draw_step, chunk_step });
    }
}

/// The estimated time of a step whose tiles all have a thread.
fn duration(order: &Order, step: &ScheduledStep) -> f64 {
    order.stages[step.stages.clone()].iter().map(|stage| stage.nanos / stage.tiles as f64).sum()
}

/// The life of each value, and the expected start of each step.
fn lives(program: &Program, order: &Order) -> (Vec<Life>, Vec<f64>) {
    let unused = |shape: Shape, entries: usize, axes: Axes| Life {
        shape,
        entries,
        axes,
        made_in: None,
        is_used: false,
        is_shared: true,
        last_step: None,
        ready_at: 0.0,
        free_at: 0.0,
        others_done_at: 0.0,
    };
    let nodes = program.nodes.iter().map(|node| unused(node.shape, footprint(node.shape, order.line), node.axes));
    let temporaries = order.temporaries.iter().map(|value| unused(value.shape, value.entries(order.line), Axes::NONE));
    let mut lives: Vec<Life> = nodes.chain(temporaries).collect();
    let mut starts = Vec::with_capacity(order.steps.len());

    for (position, scheduled) in order.steps.iter().enumerate() {
        let step = &program.steps[scheduled.index];
        let in_loop = scheduled.phase.in_loop();
        let start = step.reads.iter().map(|&id| lives[id].ready_at).fold(0.0, f64::max);
        let finish = start + duration(order, scheduled);
        starts.push(start);

        for &id in &step.reads {
            lives[id].others_done_at = lives[id].free_at;
        }
        for &id in &step.reads {
            let life = &mut lives[id];
            life.is_used = true;
            let Some(made_in) = life.made_in else { continue };
            life.is_shared |= made_in.in_loop() != in_loop;
            life.free_at = life.free_at.max(finish);
            life.last_step = life.last_step.max(Some(needed_until(order, position, made_in)));
        }
        for id in step.writes.iter().copied().chain(scheduled.temporaries.clone()) {
            lives[id] = Life {
                made_in: Some(scheduled.phase),
                is_used: true,
                is_shared: order.loops[in_loop].axis.is_none() || scheduled.runs_along == Some(program.outer),
                last_step: Some(position),
                ready_at: finish,
                free_at: finish,
                ..lives[id]
            };
        }
    }
    for root in program.roots() {
        lives[root] = Life { is_used: true, is_shared: true, last_step: None, ..lives[root] };
    }
    (lives, starts)
}

/// The last step for which a value from `made_in` must be kept, given that the step at `reader` reads it. If that step
/// is in a loop which the value comes from outside of, the next turn of the loop needs the value again.
fn needed_until(order: &Order, reader: usize, made_in: Phase) -> usize {
    let phase = order.steps[reader].phase;
    let repeated = &order.loops[phase.in_loop()];
    if repeated.axis.is_some() && made_in.in_loop() != phase.in_loop() {
        order.stages[repeated.stages.end - 1].step
    } else if phase == Phase::Body && made_in != Phase::Body {
        order.stages[repeated.body.end - 1].step
    } else {
        reader
    }
}
