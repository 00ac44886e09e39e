//! Hands ready jobs to threads, and parks those for which there is none.
//!
//! A loop's tasks are given its lanes in order, as those come free. A thread keeps to one lane while that has work, as
//! the lane's scratch is in its cache. Otherwise it takes up a lane that no one is in, and only then helps in another's.

use super::{Job, JobGraph, Order, Schedule};
use crate::{Error, Result};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a thread with nothing to do watches for work before it parks. Waking it would take about as long.
const WATCH: Duration = Duration::from_micros(200);
/// How often it looks between two offers of its core to other threads.
const LOOKS: usize = 64;

pub(in crate::cpu) struct Queue {
    pub graph: JobGraph,
    /// For each job, those that wait for it.
    followers: Vec<Vec<usize>>,
    state: Mutex<State>,
    /// Counts the changes that may give an idle thread work, so that it can watch without the lock.
    changes: AtomicUsize,
    wake: Condvar,
}

struct State {
    jobs: Vec<JobState>,
    lanes: Vec<Lane>,
    /// For each loop, its jobs from the first of the next task that needs a lane.
    unopened: [Range<usize>; Order::LOOPS],
    unfinished_jobs: usize,
    parked: usize,
    /// The earliest job that failed. Later ones are skipped, so the error is the same on any number of threads.
    failure: Option<(usize, Error)>,
}

#[derive(Clone, Default)]
struct JobState {
    waiting_for: usize,
    /// The lane of its task, once that has one.
    lane: Option<usize>,
    untaken_pieces: Range<usize>,
    unfinished_pieces: usize,
}

struct Lane {
    in_loop: usize,
    /// Its index among the lanes of its loop.
    number: usize,
    /// Those of its task. With none, the lane is free.
    unfinished_jobs: usize,
    /// The earliest first, which is the order that suits the cache.
    ready: BinaryHeap<Reverse<usize>>,
    threads_at_work: usize,
}

/// A piece of a job that a thread has taken.
struct Claim {
    job: usize,
    piece: usize,
    lane: usize,
}

impl Queue {
    pub fn new(graph: JobGraph, schedule: &Schedule) -> Self {
        let mut followers = vec![Vec::new(); graph.jobs.len()];
        for (job, waits_for) in graph.waits_for.iter().enumerate() {
            for &earlier in waits_for {
                followers[earlier].push(job);
            }
        }
        let mut lanes = Vec::new();
        for (in_loop, scratch) in schedule.memory.scratch.iter().enumerate() {
            for number in 0..scratch.lanes {
                lanes.push(Lane { in_loop, number, unfinished_jobs: 0, ready: BinaryHeap::new(), threads_at_work: 0 });
            }
        }
        let jobs = vec![JobState::default(); graph.jobs.len()];
        let state = State { jobs, lanes, unopened: Default::default(), unfinished_jobs: 0, parked: 0, failure: None };
        Self { graph, followers, state: Mutex::new(state), changes: AtomicUsize::new(0), wake: Condvar::new() }
    }

    /// Prepares a run of the first `count` jobs, which must end with a task, and returns the number of their pieces.
    pub fn reset(&mut self, count: usize) -> usize {
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        let jobs = &self.graph.jobs[..count];
        for (index, job) in jobs.iter().enumerate() {
            state.jobs[index] = JobState {
                waiting_for: self.graph.waits_for[index].len(),
                lane: None,
                untaken_pieces: 0..job.pieces,
                unfinished_pieces: job.pieces,
            };
        }
        // A job that is left out must never come to be ready.
        state.jobs[count..]
            .iter_mut()
            .for_each(|job| *job = JobState { waiting_for: usize::MAX, ..JobState::default() });
        for lane in &mut state.lanes {
            lane.ready.clear();
            lane.unfinished_jobs = 0;
            lane.threads_at_work = 0;
        }
        let first_of = |in_loop: usize| jobs.partition_point(|job| job.in_loop < in_loop);
        state.unopened = std::array::from_fn(|in_loop| first_of(in_loop)..first_of(in_loop + 1));
        state.unfinished_jobs = count;
        state.failure = None;
        jobs.iter().map(|job| job.pieces).sum()
    }

    /// How the last run ended.
    pub fn outcome(&mut self) -> Result<()> {
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        state.failure.take().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Calls `run(job, piece, lane)` for pieces until the run is over. Every thread of a run calls this.
    ///
    /// Each piece is given out once, after all the jobs that its job waits for have finished. A lane belongs to one
    /// task from the start of its first job to the end of its last.
    pub fn work(&self, thread: usize, mut run: impl FnMut(&Job, usize, usize) -> Result<()>) {
        let _guard = EndOnPanic(self);
        let mut home = 0;
        let mut state = self.lock();
        while state.unfinished_jobs > 0 {
            let Some(claim) = state.claim(&self.graph.jobs, thread, &mut home) else {
                state = self.idle(state);
                continue;
            };
            let is_skipped = state.failure.as_ref().is_some_and(|&(failed, _)| failed < claim.job);
            let lane_number = state.lanes[claim.lane].number;
            if state.has_work() {
                self.announce(&state);
            }
            drop(state);

            let result = if is_skipped { Ok(()) } else { run(&self.graph.jobs[claim.job], claim.piece, lane_number) };
            state = self.lock();
            state.finish(&claim, result, &self.followers[claim.job]);
        }
        self.announce(&state);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells idle threads to look again. Each that finds more work than it takes wakes the next, as does each that
    /// finds the run over.
    fn announce(&self, state: &State) {
        self.changes.fetch_add(1, Ordering::Relaxed);
        if state.parked > 0 {
            self.wake.notify_one();
        }
    }

    /// Waits until something has changed.
    fn idle<'a>(&'a self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let seen = self.changes.load(Ordering::Relaxed);
        let is_unchanged = || self.changes.load(Ordering::Relaxed) == seen;
        drop(state);

        let started = Instant::now();
        while is_unchanged() && started.elapsed() < WATCH {
            (0..LOOKS).take_while(|_| is_unchanged()).for_each(|_| std::hint::spin_loop());
            if is_unchanged() {
                std::thread::yield_now();
            }
        }

        // Changes are announced under the lock, so none can be missed between this look and the parking.
        let mut state = self.lock();
        state.parked += 1;
        state = self.wake.wait_while(state, |_| is_unchanged()).unwrap_or_else(PoisonError::into_inner);
        state.parked -= 1;
        state
    }
}

/// Ends the run for all threads if one of them panics, so that the others don't wait for it.
struct EndOnPanic<'a>(&'a Queue);

impl Drop for EndOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut state = self.0.lock();
            state.unfinished_jobs = 0;
            self.0.announce(&state);
        }
    }
}

impl State {
    fn has_work(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.ready.is_empty())
    }

    fn claim(&mut self, jobs: &[Job], thread: usize, home: &mut usize) -> Option<Claim> {
        for lane in 0..self.lanes.len() {
            self.open_next_task(jobs, lane);
        }
        let preference = |&index: &usize| {
            let lane = &self.lanes[index];
            (index != *home, lane.threads_at_work > 0, lane.ready.peek().map(|&Reverse(job)| job))
        };
        let with_work = (0..self.lanes.len()).filter(|&index| !self.lanes[index].ready.is_empty());
        let index = with_work.min_by_key(preference)?;

        let lane = &mut self.lanes[index];
        if lane.threads_at_work == 0 {
            *home = index;
        }
        lane.threads_at_work += 1;
        let &Reverse(job) = lane.ready.peek()?;
        let pieces = &mut self.jobs[job].untaken_pieces;
        // From opposite ends, two threads keep meeting the same parts of successive matrices.
        let piece = if thread.is_multiple_of(2) { pieces.next() } else { pieces.next_back() }?;
        if Range::is_empty(pieces) {
            lane.ready.pop();
        }
        Some(Claim { job, piece, lane: index })
    }

    /// Gives a lane to its loop's next task, if it is free and there is one.
    fn open_next_task(&mut self, jobs: &[Job], index: usize) {
        let lane = &mut self.lanes[index];
        let unopened = &mut self.unopened[lane.in_loop];
        if lane.unfinished_jobs > 0 || Range::is_empty(unopened) {
            return;
        }
        let task = jobs[unopened.start].task;
        for job in unopened.clone().take_while(|&job| jobs[job].task == task) {
            self.jobs[job].lane = Some(index);
            lane.unfinished_jobs += 1;
            if self.jobs[job].waiting_for == 0 {
                lane.ready.push(Reverse(job));
            }
        }
        unopened.start += lane.unfinished_jobs;
    }

    fn finish(&mut self, claim: &Claim, result: Result<()>, followers: &[usize]) {
        if let Err(error) = result
            && self.failure.as_ref().is_none_or(|&(failed, _)| claim.job < failed)
        {
            self.failure = Some((claim.job, error));
        }
        self.lanes[claim.lane].threads_at_work -= 1;
        self.jobs[claim.job].unfinished_pieces -= 1;
        if self.jobs[claim.job].unfinished_pieces > 0 {
            return;
        }
        self.lanes[claim.lane].unfinished_jobs -= 1;
        self.unfinished_jobs = self.unfinished_jobs.saturating_sub(1);
        for &follower in followers {
            let job = &mut self.jobs[follower];
            job.waiting_for -= 1;
            if let Some(lane) = job.lane.filter(|_| job.waiting_for == 0) {
                self.lanes[lane].ready.push(Reverse(follower));
            }
        }
    }
}
