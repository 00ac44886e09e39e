//! Splits the phases that run once into independent parts, so that they too can use threads.

use super::Step;
use crate::graph::Node;
use std::cmp::Reverse;

/// Gives each step of the prologue and the epilogue its strand, and brings each strand's steps together, the largest
/// strand first. Two steps share a strand if one reads what the other writes in that phase.
pub(super) fn separate(nodes: &[Node], steps: &mut [Step]) {
    let mut writer: Vec<Option<usize>> = vec![None; nodes.len()];
    let mut sets = Sets::new(steps.len());
    for (index, step) in steps.iter().enumerate() {
        let sources = step.reads.iter().filter_map(|&id| writer[id]);
        sources.filter(|&source| steps[source].phase == step.phase).for_each(|source| sets.join(source, index));
        step.writes.iter().for_each(|&id| writer[id] = Some(index));
    }
    let mut sizes = vec![0; steps.len()];
    for (step, strand) in steps.iter_mut().zip(sets.into_leaders()) {
        if step.phase.runs_once() {
            step.strand = strand;
            sizes[strand] += step.reads.iter().chain(&step.writes).map(|&id| nodes[id].shape.size()).sum::<usize>();
        }
    }
    steps.sort_by_key(|step| (step.phase, Reverse(sizes[step.strand]), step.strand));
}

/// Disjoint sets of indices, each led by its largest.
pub(super) struct Sets(Vec<usize>);

impl Sets {
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    /// Merges the set of `earlier` into that of `latest`, which must be the largest index joined so far.
    pub fn join(&mut self, mut earlier: usize, latest: usize) {
        while earlier != latest {
            let parent = std::mem::replace(&mut self.0[earlier], latest);
            earlier = if parent == earlier { latest } else { parent };
        }
    }

    pub fn into_leaders(mut self) -> Vec<usize> {
        for index in (0..self.0.len()).rev() {
            self.0[index] = self.0[self.0[index]];
        }
        self.0
    }
}
