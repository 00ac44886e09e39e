//! Shares launches among lanes, which become the branches of a graph. Most launches are too small to fill a GPU, so a
//! step is as fast as its longest series of launches that must wait for each other.

use super::launch::{Buffer, Launch};
use std::collections::HashMap;
use std::ops::Range;

pub(in crate::cuda) const LANES: usize = 8;

/// A launch's turn. It follows the turn before it in its lane.
pub(in crate::cuda) struct Turn {
    pub launch: usize,
    pub lane: usize,
    /// The turns in other lanes that it follows too.
    pub waits_for: Vec<usize>,
}

/// For each lane, the latest turn in it that is known to be over.
type Clock = [Option<usize>; LANES];

/// The turns of the launches in `part`, each after those that it waits for.
pub(super) fn turns(launches: &[Launch], part: Range<usize>, buffers: &[Buffer], offsets: &[usize]) -> Vec<Turn> {
    let launches = &launches[part.clone()];
    let earlier = conflicts(launches, offsets);
    let seconds: Vec<f64> = launches.iter().map(|launch| launch.estimated_seconds(buffers)).collect();
    let mut starts = vec![0.0; launches.len()];
    for index in 0..launches.len() {
        starts[index] = earlier[index].iter().map(|&other| starts[other] + seconds[other]).fold(0.0, f64::max);
    }
    let mut order: Vec<usize> = (0..launches.len()).collect();
    order.sort_by(|&a, &b| starts[a].total_cmp(&starts[b]));

    let mut lanes = Lanes::default();
    let mut turn_of = vec![0; launches.len()];
    for index in order {
        let follows = earlier[index].iter().map(|&other| turn_of[other]).collect();
        turn_of[index] = lanes.turns.len();
        lanes.add(part.start + index, follows, seconds[index]);
    }
    lanes.turns
}

/// For each launch, earlier ones that write what it uses, or use what it writes. It follows all such through these.
fn conflicts(launches: &[Launch], offsets: &[usize]) -> Vec<Vec<usize>> {
    #[derive(Default)]
    struct Uses {
        writer: Option<usize>,
        readers: Vec<usize>,
    }
    let mut uses: HashMap<usize, Uses> = HashMap::new();
    let mut conflicts = Vec::with_capacity(launches.len());
    for (index, launch) in launches.iter().enumerate() {
        let mut earlier = Vec::new();
        for (buffer, writes) in launch.accesses() {
            let uses = uses.entry(offsets[buffer]).or_default();
            earlier.extend(uses.writer);
            if writes {
                earlier.append(&mut uses.readers);
                uses.writer = Some(index);
            } else {
                uses.readers.push(index);
            }
        }
        earlier.retain(|&other| other != index);
        conflicts.push(earlier);
    }
    conflicts
}

#[derive(Default)]
struct Lanes {
    turns: Vec<Turn>,
    /// For each turn, what is over when it is, and about when that will be.
    clocks: Vec<Clock>,
    ends: Vec<f64>,
    last: Clock,
}

impl Lanes {
    fn add(&mut self, launch: usize, mut follows: Vec<usize>, seconds: f64) {
        let ready = follows.iter().map(|&turn| self.ends[turn]).fold(0.0, f64::max);
        let lane = self.choose(&follows);

        let mut clock = self.last[lane].map_or(Clock::default(), |last| self.clocks[last]);
        let mut waits_for = Vec::new();
        follows.sort_unstable();
        for &turn in follows.iter().rev() {
            if clock[self.turns[turn].lane] < Some(turn) {
                waits_for.push(turn);
                clock = merged(clock, self.clocks[turn]);
            }
        }
        self.ends.push(ready.max(self.end_of(lane)) + seconds);
        self.last[lane] = Some(self.turns.len());
        clock[lane] = self.last[lane];
        self.clocks.push(clock);
        self.turns.push(Turn { launch, lane, waits_for });
    }

    /// The busiest lane that would add no wait; or else the one that is free first.
    fn choose(&self, follows: &[usize]) -> usize {
        let clock = follows.iter().fold(Clock::default(), |clock, &turn| merged(clock, self.clocks[turn]));
        let by_end = |a: &usize, b: &usize| self.end_of(*a).total_cmp(&self.end_of(*b));
        let adding_no_wait = (0..LANES).rev().filter(|&lane| self.last[lane] == clock[lane]).max_by(by_end);
        adding_no_wait.or((0..LANES).min_by(by_end)).unwrap_or_default()
    }

    fn end_of(&self, lane: usize) -> f64 {
        self.last[lane].map_or(0.0, |turn| self.ends[turn])
    }
}

fn merged(first: Clock, second: Clock) -> Clock {
    std::array::from_fn(|lane| first[lane].max(second[lane]))
}
