//! Decides in what order a program's steps run, where their values lie, and what may run together.
//!
//! 1. [`order`] sorts the steps into loops over draws and chunks. Running those loops on one thread is always right.
//! 2. [`memory`] gives each value its place.
//! 3. [`jobs`] cuts the loops into jobs, and makes a job wait for each earlier one whose memory it overlaps. So any
//!    placing of values gives a right schedule, and a careful one only gives a wider one.
//! 4. [`queue`] hands ready jobs to threads.

mod conflicts;
mod jobs;
mod memory;
mod order;
mod queue;
mod space;

pub(super) use jobs::{Job, JobGraph};
#[cfg(feature = "checked")]
pub(super) use memory::Access;
pub(super) use memory::{MemoryMap, Position};
pub(super) use order::{Order, ScheduledStep};
pub(super) use queue::Queue;

use crate::{Options, Program};

/// A run is given a thread for each stretch of work of this length, since waking one takes about half as long.
const NANOS_A_THREAD: f64 = 100e3;

/// A program's steps and values, arranged for a number of threads.
pub(super) struct Schedule {
    pub threads: usize,
    pub order: Order,
    pub memory: MemoryMap,
}

impl Schedule {
    pub fn new(program: &Program, options: &Options) -> Self {
        let mut order = Order::new(program, options);
        let mut threads = options.thread_count();
        // Checked mode tests the schedule for all the threads asked for, however small the program.
        if !options.checked {
            threads = threads.min((order.nanos() / NANOS_A_THREAD) as usize).max(1);
        }
        threads = order.share_among(program, threads);
        let memory = MemoryMap::new(program, &order, threads);
        Self { threads, order, memory }
    }
}
