//! Gives each value its place in one arena, once. Values that are never needed at the same time share memory.

use super::matrix::footprint;
use super::simd::Real;
use super::space::{Heir, Space};
use crate::graph::{Id, Op};
use crate::plan::{Phase, Program, Step};

/// Where a node's value is. A shared value has one copy for each of its instances; the copies along the outer axis are
/// adjacent, so that they also form one wide matrix. Any other value is in the desk of the thread that makes it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub shared: bool,
    pub offset: usize,
    pub outer_step: usize,
    pub inner_step: usize,
}

pub(super) struct MemoryMap {
    /// By node; `None` for one that is never stored.
    pub places: Vec<Option<Place>>,
    /// By thread, the offset of the memory for the values that live within one draw's or chunk's task.
    pub desks: Vec<usize>,
    pub entries: usize,
}

/// How long a value is needed.
#[derive(Clone, Copy, Default)]
struct Lifetime {
    made_in: Option<Phase>,
    /// Whether it must outlive the task that makes it.
    kept: bool,
    is_output: bool,
    last_step: usize,
    /// Whether several strands of its last stage read it.
    is_contested: bool,
}

impl MemoryMap {
    pub fn new<T: Real>(program: &Program, threads: usize) -> Self {
        let mut map = Self { places: vec![None; program.nodes.len()], desks: Vec::new(), entries: 0 };
        let lifetimes = lifetimes(program);
        let mut ending: Vec<Vec<Id>> = vec![Vec::new(); program.steps.len()];
        for &id in program.steps.iter().flat_map(|step| &step.writes).filter(|&&id| !lifetimes[id].is_output) {
            ending[lifetimes[id].last_step].push(id);
        }
        let desk = map.fill_desk::<T>(program, &lifetimes, &ending);
        map.fill_arena::<T>(program, &lifetimes, &ending, (desk, threads));
        map
    }

    /// Places the values that live within a repeated task, and returns the entries that they take.
    fn fill_desk<T: Real>(&mut self, program: &Program, lifetimes: &[Lifetime], ending: &[Vec<Id>]) -> usize {
        let (mut desk, size) = (Space::default(), |id: Id| footprint::<T>(program.nodes[id].shape));
        for (step, ending) in program.steps.iter().zip(ending).filter(|(step, _)| !step.phase.runs_once()) {
            for &id in step.writes.iter().filter(|&&id| !lifetimes[id].kept) {
                // A running total outlives each pass through the body, so it cannot take what a pass has freed.
                let running = step.phase == Phase::Body && matches!(program.nodes[id].op, Op::Total(_));
                let offset = if running { desk.fresh(size(id)) } else { desk.take(size(id), None) };
                self.places[id] = Some(Place { offset, ..Place::default() });
            }
            for &id in ending {
                self.places[id].inspect(|place| desk.free(place.offset, size(id), Heir::Anyone));
            }
        }
        desk.length()
    }

    /// Places all other values, and the desks, which only the stages between the prologue and the epilogue need.
    fn fill_arena<T: Real>(
        &mut self,
        program: &Program,
        lifetimes: &[Lifetime],
        ending: &[Vec<Id>],
        (desk, threads): (usize, usize),
    ) {
        let mut arena = Space::default();
        let all_copies = |id: Id| {
            let node = &program.nodes[id];
            footprint::<T>(node.shape).saturating_mul(program.extents.instances(node.axes))
        };
        for (id, _) in lifetimes
            .iter()
            .enumerate()
            .filter(|(id, life)| life.kept && (life.made_in.is_none() || matches!(program.nodes[*id].op, Op::Next(_))))
        {
            self.places[id] = Some(shared_place::<T>(program, id, arena.fresh(all_copies(id))));
        }
        for stage in Phase::STAGES {
            match stage {
                Phase::InnerBefore => self.desks = (0..threads).map(|_| arena.take(desk, None)).collect(),
                Phase::Epilogue => self.desks.iter().for_each(|&offset| arena.free(offset, desk, Heir::Anyone)),
                _ => {}
            }
            for (step, ending) in program.steps.iter().zip(ending).filter(|(step, _)| step.phase.shares_task(stage)) {
                let strand = stage.runs_once().then_some(step.strand);
                for &id in &step.writes {
                    self.places[id]
                        .get_or_insert_with(|| shared_place::<T>(program, id, arena.take(all_copies(id), strand)));
                }
                for &id in ending {
                    let heir = strand.filter(|_| !lifetimes[id].is_contested).map_or(Heir::NextStage, Heir::Strand);
                    self.places[id]
                        .filter(|place| place.shared)
                        .inspect(|place| arena.free(place.offset, all_copies(id), heir));
                }
            }
            arena.end_stage();
        }
        self.entries = arena.length();
    }
}

fn shared_place<T: Real>(program: &Program, id: Id, offset: usize) -> Place {
    let (axes, size) = (program.nodes[id].axes, footprint::<T>(program.nodes[id].shape));
    let row = size.saturating_mul(program.extents.instances(axes.without(program.outer.other())));
    let step = |axis, step| if axes.contains(axis) { step } else { 0 };
    Place { shared: true, offset, outer_step: step(program.outer, size), inner_step: step(program.outer.other(), row) }
}

fn lifetimes(program: &Program) -> Vec<Lifetime> {
    let mut lifetimes = vec![Lifetime::default(); program.nodes.len()];
    let end_of_body = program.steps.iter().rposition(|step| step.phase == Phase::Body).unwrap_or(0);
    for (index, step) in program.steps.iter().enumerate() {
        for &id in &step.reads {
            let life = &mut lifetimes[id];
            life.kept |= !life.made_in.is_some_and(|phase| phase.shares_task(step.phase));
            let Step { phase, strand, .. } = program.steps[life.last_step];
            life.is_contested = phase == step.phase && (life.is_contested || strand != step.strand);
            let read_on_every_pass = step.phase == Phase::Body && life.made_in != Some(Phase::Body);
            life.last_step = if read_on_every_pass { end_of_body } else { index };
        }
        for &id in &step.writes {
            (lifetimes[id].made_in, lifetimes[id].last_step) = (Some(step.phase), index);
        }
    }
    for holder in program.roots() {
        (lifetimes[holder].kept, lifetimes[holder].is_output) = (true, true);
    }
    lifetimes
}
