//! Keeps the memory of totals from growing with the number of tasks.
//!
//! Tasks normally leave their terms side by side, to be added up afterwards, so that none waits for another. Where that
//! would take much memory they add to one total in turn. The order of the additions, and so the result, is the same.

use super::{Step, Work};
use crate::graph::{Graph, Op};
use crate::{Axes, Axis};
use std::collections::HashMap;

/// The most entries that all the tasks' terms may take together.
const SIDE_BY_SIDE: usize = 1 << 25;

pub(super) fn replace_large_totals(graph: &Graph, outer: Axis, steps: &mut Vec<Step>) {
    let is_total = |step: &Step| {
        matches!(step.work, Work::Single(Op::Total(axis)) if axis == outer)
            && graph.nodes[step.reads[0]].axes == Axes::from(outer)
            && !matches!(graph.nodes[step.reads[0]].op, Op::Input(_) | Op::Total(_))
    };
    let each: usize =
        steps.iter().filter(|step| is_total(step)).map(|step| graph.nodes[step.writes[0]].shape.size()).sum();
    if each.saturating_mul(graph.extents.of(outer)) <= SIDE_BY_SIDE {
        return;
    }
    let mut totals: HashMap<_, _> =
        steps.extract_if(.., |step| is_total(step)).map(|step| (step.reads[0], step)).collect();
    // Straight after the step that makes the term, so that its buffer is free for the next.
    for step in std::mem::take(steps) {
        let phase = step.phase;
        let ready: Vec<Step> = step.writes.iter().filter_map(|term| totals.remove(term)).collect();
        steps.push(step);
        steps.extend(ready.into_iter().map(|total| Step { work: Work::AddInTurn, phase, ..total }));
    }
}
