//! Which jobs a schedule puts before a given one.

use std::collections::BinaryHeap;

/// Searches back from one job through those that it waits for, only as far as it is asked to.
#[derive(Default)]
pub(super) struct Ancestors {
    waits_for: Vec<Vec<usize>>,
    job: usize,
    /// For each job, the last one whose search has reached it.
    reached_from: Vec<Option<usize>>,
    /// Those reached whose own predecessors have not been, the latest first.
    frontier: BinaryHeap<usize>,
}

impl Ancestors {
    pub fn new(waits_for: &[Vec<usize>]) -> Self {
        let reached_from = vec![None; waits_for.len()];
        Self { waits_for: waits_for.to_vec(), job: 0, reached_from, frontier: BinaryHeap::new() }
    }

    pub fn start_from(&mut self, job: usize) {
        self.job = job;
        self.frontier.clear();
        self.frontier.push(job);
    }

    /// Whether `earlier` must finish before the job can start.
    pub fn contains(&mut self, earlier: usize) -> bool {
        while self.reached_from[earlier] != Some(self.job) && self.frontier.peek().is_some_and(|&job| job > earlier) {
            let Some(job) = self.frontier.pop() else { break };
            for &predecessor in &self.waits_for[job] {
                if self.reached_from[predecessor].replace(self.job) != Some(self.job) {
                    self.frontier.push(predecessor);
                }
            }
        }
        self.reached_from[earlier] == Some(self.job)
    }
}
