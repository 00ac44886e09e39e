//! Cuts loops into jobs, and works out which must wait for which.

use super::Schedule;
use super::conflicts::Conflicts;
use super::order::{Loop, Order, Sharing};
use crate::Program;
use std::ops::Range;

/// Where a task has one thread anyway, its short steps are joined into jobs of about this length.
const JOINED_NANOS: f64 = 40e3;

/// Consecutive units of one task.
#[derive(Clone, Debug)]
pub(in crate::cpu) struct Job {
    pub in_loop: usize,
    pub task: usize,
    pub units: Range<usize>,
    /// The pieces that threads take. If there are several, they are the tiles of the job's one unit.
    pub pieces: usize,
}

impl Job {
    pub fn whole_task(order: &Order, in_loop: usize, task: usize) -> Self {
        Self { in_loop, task, units: 0..order.loops[in_loop].units(), pieces: 1 }
    }

    /// Which of a unit's `tiles` belong to a piece.
    #[inline]
    pub fn tiles_of(&self, piece: usize, tiles: usize) -> Range<usize> {
        if self.pieces == 1 { 0..tiles } else { piece..piece + 1 }
    }
}

pub(in crate::cpu) struct JobGraph {
    /// In the order of a run on one thread.
    pub jobs: Vec<Job>,
    /// For each job, the earlier ones that must finish before it starts.
    pub waits_for: Vec<Vec<usize>>,
}

impl JobGraph {
    /// The jobs of some consecutive loops.
    pub fn new(program: &Program, schedule: &Schedule, loops: Range<usize>) -> Self {
        let mut graph = Self { jobs: Vec::new(), waits_for: Vec::new() };
        let mut shared = Conflicts::default();
        for in_loop in loops {
            let repeated = &schedule.order.loops[in_loop];
            let cuts = cut(&schedule.order, repeated);
            for task in 0..repeated.tasks {
                // No two tasks have a lane at once, so a task's scratch can only conflict with itself.
                let mut scratch = Conflicts::default();
                for (units, pieces) in cuts.iter().cloned() {
                    let job = Job { in_loop, task, units, pieces };
                    graph.add(program, schedule, job, &mut shared, &mut scratch);
                }
            }
        }
        graph
    }

    fn add(
        &mut self,
        program: &Program,
        schedule: &Schedule,
        job: Job,
        shared: &mut Conflicts,
        scratch: &mut Conflicts,
    ) {
        let Schedule { order, memory, .. } = schedule;
        let repeated = &order.loops[job.in_loop];
        let index = self.jobs.len();
        let mut waits_for = Vec::new();
        for unit in job.units.clone().map(|position| repeated.unit(job.task, position)) {
            let step = &order.steps[order.stages[unit.stage].step];
            let position = memory.scratch[job.in_loop].position(0, unit);
            memory.for_each_access(program, step, &position, |access| {
                let conflicts = match memory.place(access.id).is_shared() {
                    true => &mut *shared,
                    false if repeated.sharing == Sharing::WholeTasks => return,
                    false => &mut *scratch,
                };
                if access.is_write {
                    conflicts.write(access.entries, index, &mut waits_for);
                } else {
                    conflicts.read(access.entries, index, &mut waits_for);
                }
            });
        }
        waits_for.retain(|&earlier| earlier != index);
        waits_for.sort_unstable();
        waits_for.dedup();
        self.jobs.push(job);
        self.waits_for.push(waits_for);
    }

    /// The longest time from the start of the run to the end of a job, if every piece has a thread when it is ready.
    /// `seconds` gives the time of a tile, by its number among all of the order's.
    pub fn critical_path(&self, order: &Order, seconds: &[f64]) -> f64 {
        let mut finishes: Vec<f64> = Vec::with_capacity(self.jobs.len());
        for (job, waits_for) in self.jobs.iter().zip(&self.waits_for) {
            let of_piece = |piece: usize| {
                let mut total = 0.0;
                for position in job.units.clone() {
                    let stage = &order.stages[order.loops[job.in_loop].unit(job.task, position).stage];
                    let tiles = job.tiles_of(piece, stage.tiles);
                    total += tiles.map(|tile| seconds[stage.first_tile + tile]).sum::<f64>();
                }
                total
            };
            let start = waits_for.iter().map(|&earlier| finishes[earlier]).fold(0.0, f64::max);
            finishes.push(start + (0..job.pieces).map(of_piece).fold(0.0, f64::max));
        }
        finishes.into_iter().fold(0.0, f64::max)
    }
}

/// The units and the pieces of each job in a task.
fn cut(order: &Order, repeated: &Loop) -> Vec<(Range<usize>, usize)> {
    if repeated.sharing == Sharing::WholeTasks {
        return vec![(0..repeated.units(), 1)];
    }
    let mut jobs: Vec<(Range<usize>, usize)> = Vec::new();
    // The time of the last job, if more may join it.
    let mut open_nanos: Option<f64> = None;
    for position in 0..repeated.units() {
        let stage = &order.stages[repeated.unit(0, position).stage];
        // A total that all tasks add to waits for the task before, and should hold nothing else up.
        let waits_for_other_tasks = repeated.axis.is_some() && order.steps[stage.step].runs_along == repeated.axis;
        let may_join = repeated.sharing == Sharing::Tiles && stage.tiles == 1 && !waits_for_other_tasks;
        match (jobs.last_mut(), open_nanos) {
            (Some((units, _)), Some(nanos)) if may_join && nanos < JOINED_NANOS => {
                units.end += 1;
                open_nanos = Some(nanos + stage.nanos);
            }
            _ => {
                jobs.push((position..position + 1, stage.tiles));
                open_nanos = may_join.then_some(stage.nanos);
            }
        }
    }
    jobs
}
