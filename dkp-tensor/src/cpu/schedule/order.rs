//! Sorts a program's steps into five loops:
//!
//! ```text
//! once:                 what varies along neither axis
//! for each inner:       what varies along the inner axis only
//! for each outer:       what varies along the outer axis only
//!     for each inner:       what varies along both, and the running totals of that
//!                       what needs those totals
//! for each inner:       what needs totals over the outer axis
//! once:                 what needs totals over both
//! ```
//!
//! One turn of a loop is a task, and one turn of the nested loop is a pass.

use crate::axes::Instance;
use crate::cpu::kernels::{Temporary, Tiling};
use crate::graph::{Id, Op};
use crate::program::{Step, Work};
use crate::{Axes, Axis, Options, Program};
use std::collections::HashMap;
use std::ops::Range;

/// The most entries that the terms of all outer totals may take, lying side by side until they are added up. Beyond
/// this, each task adds its terms to running totals. The order of the additions, and so the result, is the same.
const MOST_ENTRIES_SIDE_BY_SIDE: usize = 1 << 25;
/// With this many tasks for each thread, little is gained by cutting them up.
const TASKS_A_THREAD_TO_STAY_WHOLE: usize = 8;
/// The most units in a loop whose tasks are cut into jobs, which bounds the time and memory that scheduling takes.
const MOST_UNITS_TO_CUT: usize = 1 << 18;
/// A run of more jobs than this is left to one thread.
const MOST_JOBS: usize = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Prologue,
    InnerBefore,
    OuterBefore,
    Body,
    OuterAfter,
    InnerAfter,
    Epilogue,
}

impl Phase {
    /// The index of the phase's loop.
    pub fn in_loop(self) -> usize {
        match self {
            Self::Prologue => 0,
            Self::InnerBefore => 1,
            Self::OuterBefore | Self::Body | Self::OuterAfter => Order::OUTER_LOOP,
            Self::InnerAfter => 3,
            Self::Epilogue => 4,
        }
    }

    fn of(step: &Step, outer: Axis) -> Self {
        let is_total = matches!(step.work, Work::Single(Op::Total(_)));
        match (step.axes.contains(outer), step.axes.contains(outer.other()), step.follows_total) {
            (true, true, _) => Self::Body,
            (true, false, _) if is_total => Self::Body,
            (true, false, false) => Self::OuterBefore,
            (true, false, true) => Self::OuterAfter,
            (false, true, false) => Self::InnerBefore,
            (false, true, true) => Self::InnerAfter,
            (false, false, false) => Self::Prologue,
            (false, false, true) => Self::Epilogue,
        }
    }
}

pub(in crate::cpu) struct ScheduledStep {
    /// Its index among the program's steps.
    pub index: usize,
    pub(super) phase: Phase,
    /// The axis of a running total, which adds one term each time it runs.
    pub runs_along: Option<Axis>,
    pub tiling: Tiling,
    /// The values in which its stages pass partial results. Their ids follow those of the nodes.
    pub temporaries: Range<Id>,
    /// Its part of [`Order::stages`].
    pub stages: Range<usize>,
}

/// Tiles of one step that are independent of each other, and that wait for the stage before.
pub(in crate::cpu) struct Stage {
    /// An index into [`Order::steps`].
    pub step: usize,
    pub tiles: usize,
    /// The estimated time of all its tiles.
    pub nanos: f64,
    /// The number of tiles in all earlier stages.
    pub first_tile: usize,
}

/// One stage, in one pass of a task.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Unit {
    pub stage: usize,
    pub pass: usize,
    pub instance: Instance,
}

/// How the threads share a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cpu) enum Sharing {
    /// A thread takes a task from start to end.
    WholeTasks,
    /// There are tasks for all threads, so each keeps to its own, and helps with another's tiles only when it is idle.
    Tiles,
    /// There are threads to spare, so a task's independent steps and passes run together too.
    Steps,
}

pub(in crate::cpu) struct Loop {
    /// The axis of its tasks; none if it runs once.
    pub axis: Option<Axis>,
    pub tasks: usize,
    pub passes: usize,
    /// All its stages.
    pub stages: Range<usize>,
    /// Those of them that are repeated in each pass.
    pub body: Range<usize>,
    pub sharing: Sharing,
}

impl Loop {
    /// The number of units in each task.
    pub fn units(&self) -> usize {
        let once = self.stages.len() - self.body.len();
        self.body.len().saturating_mul(self.passes).saturating_add(once)
    }

    /// The unit at `position` in a task.
    #[inline]
    pub fn unit(&self, task: usize, position: usize) -> Unit {
        let before = self.body.start - self.stages.start;
        let in_passes = self.body.len().saturating_mul(self.passes);
        let (stage, pass) = match position.checked_sub(before) {
            None => (self.stages.start + position, 0),
            Some(offset) if offset < in_passes => {
                (self.body.start + offset % self.body.len(), offset / self.body.len())
            }
            Some(offset) => (self.body.end + offset - in_passes, 0),
        };
        let instance = match self.axis {
            Some(axis) => Instance::FIRST.with(axis, task).with(axis.other(), pass),
            None => Instance::FIRST,
        };
        Unit { stage, pass, instance }
    }
}

pub(in crate::cpu) struct Order {
    pub steps: Vec<ScheduledStep>,
    pub stages: Vec<Stage>,
    pub loops: [Loop; Order::LOOPS],
    pub temporaries: Vec<Temporary>,
    /// The entries in a cache line.
    pub line: usize,
}

impl Order {
    /// The index of the loop over the outer axis.
    pub const OUTER_LOOP: usize = 2;
    pub const LOOPS: usize = 5;

    pub fn new(program: &Program, options: &Options) -> Self {
        let mut steps = Vec::with_capacity(program.steps.len());
        let mut stages: Vec<Stage> = Vec::new();
        let mut temporaries = Vec::new();
        for (index, phase, runs_along) in sorted(program) {
            let tiling = Tiling::new(program, &program.steps[index], runs_along.is_some(), options);
            let first_stage = stages.len();
            for (tiles, nanos) in tiling.stages() {
                let first_tile = stages.last().map_or(0, |last| last.first_tile + last.tiles);
                stages.push(Stage { step: steps.len(), tiles, nanos, first_tile });
            }
            let first_id = program.nodes.len() + temporaries.len();
            temporaries.extend(tiling.temporaries());
            let ids = first_id..program.nodes.len() + temporaries.len();
            let own_stages = first_stage..stages.len();
            steps.push(ScheduledStep { index, phase, runs_along, tiling, temporaries: ids, stages: own_stages });
        }
        let loops = std::array::from_fn(|index| make_loop(program, &steps, &stages, index));
        Self { steps, stages, loops, temporaries, line: 64 / options.precision.bytes() }
    }

    /// The number of tiles in all stages.
    pub fn tiles(&self) -> usize {
        self.stages.last().map_or(0, |last| last.first_tile + last.tiles)
    }

    /// How many times a stage runs in a whole run.
    pub fn repeats(&self, stage: usize) -> usize {
        let phase = self.steps[self.stages[stage].step].phase;
        let repeated = &self.loops[phase.in_loop()];
        repeated.tasks.saturating_mul(if phase == Phase::Body { repeated.passes } else { 1 })
    }

    /// The estimated time of a whole run on one thread.
    pub fn nanos(&self) -> f64 {
        self.stages.iter().enumerate().map(|(index, stage)| stage.nanos * self.repeats(index) as f64).sum()
    }

    /// Decides how `threads` share each loop, and returns the number of them to use.
    pub fn share_among(&mut self, program: &Program, threads: usize) -> usize {
        let has_running_total = self.steps.iter().any(|step| step.runs_along == Some(program.outer));
        let mut most_jobs: usize = 0;
        for (index, repeated) in self.loops.iter_mut().enumerate() {
            let units = repeated.units().saturating_mul(repeated.tasks);
            // Tasks that add to one total would wait for each other from start to end.
            let may_stay_whole = !(has_running_total && index == Self::OUTER_LOOP) && repeated.tasks > 0;
            let is_long = repeated.tasks >= TASKS_A_THREAD_TO_STAY_WHOLE * threads || units > MOST_UNITS_TO_CUT;
            // A prediction is often one short run, which scheduling every draw would slow down.
            let streams_draws = program.can_run_in_parts && program.extents.draws > 1 && repeated.axis.is_some();
            repeated.sharing = if threads == 1 || (may_stay_whole && (is_long || streams_draws)) {
                Sharing::WholeTasks
            } else if repeated.tasks >= threads {
                Sharing::Tiles
            } else {
                Sharing::Steps
            };
            let jobs = if repeated.sharing == Sharing::WholeTasks { repeated.tasks } else { units };
            most_jobs = most_jobs.saturating_add(jobs);
        }
        if threads > 1 && most_jobs > MOST_JOBS { self.share_among(program, 1) } else { threads }
    }
}

fn make_loop(program: &Program, steps: &[ScheduledStep], stages: &[Stage], index: usize) -> Loop {
    let phase = |stage: &Stage| steps[stage.step].phase;
    let start = stages.partition_point(|stage| phase(stage).in_loop() < index);
    let end = stages.partition_point(|stage| phase(stage).in_loop() <= index);
    let body_start = stages.partition_point(|stage| phase(stage) < Phase::Body).clamp(start, end);
    let body_end = stages.partition_point(|stage| phase(stage) <= Phase::Body).clamp(start, end);

    let inner = program.outer.other();
    let axis = [None, Some(inner), Some(program.outer), Some(inner), None][index];
    let tasks = if start == end { 0 } else { axis.map_or(1, |axis| program.extents.of(axis)) };
    let passes = if body_start == body_end { 1 } else { program.extents.of(inner) };
    Loop { axis, tasks, passes, stages: start..end, body: body_start..body_end, sharing: Sharing::WholeTasks }
}

/// Each step's index, phase and running axis, in the order of running.
fn sorted(program: &Program) -> Vec<(usize, Phase, Option<Axis>)> {
    let mut writers: HashMap<Id, usize> = HashMap::new();
    let runs_outer_totals = outer_terms_are_large(program);
    let mut entries: Vec<(usize, Phase, Option<Axis>)> = Vec::with_capacity(program.steps.len());
    // The step after which each one runs.
    let mut anchors: Vec<usize> = Vec::with_capacity(program.steps.len());

    for (index, step) in program.steps.iter().enumerate() {
        let mut phase = Phase::of(step, program.outer);
        let mut runs_along = program.totalled_axis(step).filter(|_| phase == Phase::Body);
        let term_writer = step.reads.first().and_then(|term| writers.get(term)).copied();
        if runs_outer_totals
            && is_plain_outer_total(program, step)
            && let Some(writer) = term_writer
        {
            runs_along = Some(program.outer);
            // An inner total is added to in the body, but is whole only afterwards.
            phase = if entries[writer].1 == Phase::Body { Phase::OuterAfter } else { entries[writer].1 };
        }
        // A running total follows its term at once, so that the term's memory is soon free again.
        let anchor = term_writer.filter(|_| runs_along.is_some()).map_or(index, |writer| anchors[writer]);
        anchors.push(anchor);
        entries.push((index, phase, runs_along));
        writers.extend(step.writes.iter().map(|&id| (id, index)));
    }
    entries.sort_by_key(|&(index, phase, _)| (phase, anchors[index], index));
    entries
}

/// Whether the step totals, over the outer axis, a term that varies along that axis alone.
fn is_plain_outer_total(program: &Program, step: &Step) -> bool {
    matches!(step.work, Work::Single(Op::Total(axis)) if axis == program.outer) && step.axes == Axes::NONE
}

fn outer_terms_are_large(program: &Program) -> bool {
    let totals = program.steps.iter().filter(|step| is_plain_outer_total(program, step));
    let entries = totals.map(|step| program.nodes[step.writes[0]].shape.size()).fold(0, usize::saturating_add);
    entries.saturating_mul(program.extents.of(program.outer)) > MOST_ENTRIES_SIDE_BY_SIDE
}
