//! Gives each value its place, once.

use super::matrix::footprint;
use super::simd::Real;
use crate::graph::{Id, Op};
use crate::plan::{Phase, Program};
use std::collections::HashMap;

/// Where a node's value is. A kept value has one copy for each of its instances; the copies along the outer axis are
/// adjacent, so that they also form one wide matrix. Any other value is in the scratch memory of the task that makes it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub kept: bool,
    pub offset: usize,
    pub outer_step: usize,
    pub inner_step: usize,
}

pub(super) struct MemoryMap {
    /// By node; `None` for one that is never stored.
    pub places: Vec<Option<Place>>,
    pub kept_entries: usize,
    pub scratch_entries: usize,
}

impl MemoryMap {
    pub fn new<T: Real>(program: &Program) -> Self {
        let (kept, last_steps) = lifetimes(program);
        let mut map = Self { places: vec![None; program.nodes.len()], kept_entries: 0, scratch_entries: 0 };
        let size = |id: Id| footprint::<T>(program.nodes[id].shape);

        for id in (0..kept.len()).filter(|&id| kept[id]) {
            let axes = program.nodes[id].axes;
            let outer_step = if axes.contains(program.outer) { size(id) } else { 0 };
            let row = size(id).saturating_mul(program.extents.instances(axes.without(program.outer.other())));
            let inner_step = if axes.contains(program.outer.other()) { row } else { 0 };
            map.places[id] = Some(Place { kept: true, offset: map.kept_entries, outer_step, inner_step });
            map.kept_entries =
                map.kept_entries.saturating_add(size(id).saturating_mul(program.extents.instances(axes)));
        }

        let mut ending: Vec<Vec<Id>> = vec![Vec::new(); program.steps.len()];
        let mut free: HashMap<usize, Vec<usize>> = HashMap::new();
        for (index, step) in program.steps.iter().enumerate() {
            for &id in step.writes.iter().filter(|&&id| !kept[id]) {
                // A running total outlives each pass through the body, so it cannot take what a pass has freed. Others
                // take the buffer freed last, which is the likeliest to be in the cache.
                let running = step.phase == Phase::Body && matches!(program.nodes[id].op, Op::Total(_));
                let reused = if running { None } else { free.entry(size(id)).or_default().pop() };
                let offset = reused.unwrap_or_else(|| {
                    map.scratch_entries += size(id);
                    map.scratch_entries - size(id)
                });
                map.places[id] = Some(Place { offset, ..Place::default() });
                ending[last_steps[id]].push(id);
            }
            for &id in &ending[index] {
                free.entry(size(id)).or_default().extend(map.places[id].map(|place| place.offset));
            }
        }
        map
    }
}

/// Whether each node must outlive its task, and the last step that needs it.
fn lifetimes(program: &Program) -> (Vec<bool>, Vec<usize>) {
    let mut kept = vec![false; program.nodes.len()];
    let mut last_steps = vec![0; program.nodes.len()];
    let mut made_in = vec![None; program.nodes.len()];
    let end_of_body = program.steps.iter().rposition(|step| step.phase == Phase::Body).unwrap_or(0);
    for (index, step) in program.steps.iter().enumerate() {
        for &id in &step.reads {
            kept[id] |= !made_in[id].is_some_and(|phase: Phase| phase.shares_task(step.phase));
            let read_on_every_pass = step.phase == Phase::Body && made_in[id] != Some(Phase::Body);
            last_steps[id] = if read_on_every_pass { end_of_body } else { index };
        }
        step.writes.iter().for_each(|&id| (made_in[id], last_steps[id]) = (Some(step.phase), index));
    }
    program.outputs.iter().for_each(|&(_, holder)| kept[holder] = true);
    (kept, last_steps)
}
