//! A program with its memory and its graphs on the GPU.

use super::driver::{Card, Graph, Memory};
use super::graphs::Linked;
use super::header::Header;
use super::numbers::{decode, encode};
use super::plan::{Life, Plan, Value};
use crate::executor::{Executor, Run};
use crate::graph::{Id, Op};
use crate::{Axes, Jitter, Options, Precision, Program, Result};
use ndarray::{ArrayView2, ArrayViewMut2, aview2};
use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::time::Instant;

pub(super) struct Machine {
    program: Program,
    precision: Precision,
    plan: Plan,
    parts: Vec<Part>,
    memory: Memory,
    /// The reported buffers as the last run left them.
    report: Vec<u8>,
    /// Values with many instances, which come to the host whole when the first is read after a run.
    fetched: RefCell<HashMap<Id, Vec<u8>>>,
    /// The time spent in each step; empty unless profiling.
    seconds: Vec<f64>,
}

/// Launches that are replayed together. A training step is one part, unless each of its steps is to be timed.
struct Part {
    graph: Graph,
    launches: Range<usize>,
}

impl Machine {
    pub fn new(mut program: Program, options: &Options) -> Result<Self> {
        let (card, precision) = (Card::open()?, options.precision);
        let plan = Plan::new(&program, precision)?;
        let memory = card.allocate(plan.memory.bytes)?;
        memory.clear(0..plan.memory.lasting_bytes)?;

        let linked = Linked::new(card, &plan, memory.base(), precision)?;
        for (buffer, contents) in &plan.contents {
            memory.upload(plan.memory.offsets[*buffer], bytemuck::cast_slice(&linked.words(contents)))?;
        }
        let (ranges, mut parts) = (part_ranges(&plan, options.profile), Vec::new());
        for (index, launches) in ranges.iter().cloned().enumerate() {
            let graph = linked.graph(launches.clone(), index + 1 == ranges.len())?;
            parts.extend(graph.map(|graph| Part { graph, launches }));
        }

        let tables = std::mem::take(&mut program.tables);
        let mut machine = Self {
            report: vec![0; plan.memory.cleared.start],
            seconds: vec![0.0; if options.profile { program.steps.len() } else { 0 }],
            fetched: RefCell::default(),
            program,
            precision,
            plan,
            parts,
            memory,
        };
        for id in 0..machine.program.nodes.len() {
            match machine.program.nodes[id].op {
                Op::Constant(bits) => machine.write(id, 0, 0, aview2(&[[f64::from_bits(bits)]]))?,
                Op::Table(index) => machine.write(id, 0, 0, tables[index].view())?,
                _ => {}
            }
        }
        Ok(machine)
    }

    fn header(&self) -> Header {
        Header::after(&self.report)
    }

    fn download(&self, bytes: Range<usize>) -> Result<Vec<u8>> {
        let mut downloaded = vec![0; bytes.len()];
        self.memory.download(bytes.start, &mut downloaded)?;
        Ok(downloaded)
    }

    /// Where a value's buffer lies in the memory, and where one of its instances lies in that.
    fn locate(&self, value: Value, draw: usize, chunk: usize) -> (Range<usize>, Range<usize>) {
        let Value { batch, shape, .. } = value;
        let start = self.plan.memory.offsets[batch.buffer];
        let first = draw * batch.draw_stride + chunk * batch.chunk_stride;
        (start..start + self.plan.buffers[batch.buffer].bytes, first..first + shape.size() * self.precision.bytes())
    }
}

fn part_ranges(plan: &Plan, times_steps: bool) -> Vec<Range<usize>> {
    let launches = &plan.launches;
    let mut ends = vec![0, plan.repeated_from, launches.len()];
    if times_steps {
        ends.extend((1..launches.len()).filter(|&index| launches[index].step != launches[index - 1].step));
        ends.push(launches.len());
        ends.sort_unstable();
    }
    ends.windows(2).map(|ends| ends[0]..ends[1]).collect()
}

impl Executor for Machine {
    fn program(&self) -> &Program {
        &self.program
    }

    fn write(&mut self, id: Id, draw: usize, chunk: usize, values: ArrayView2<'_, f64>) -> Result<()> {
        let Some(value) = self.plan.values[id] else { return Ok(()) };
        self.fetched.get_mut().remove(&id);
        let (buffer, instance) = self.locate(value, draw, chunk);
        self.memory.upload(buffer.start + instance.start, &encode(values, self.precision))
    }

    fn read(&self, id: Id, draw: usize, chunk: usize, mut into: ArrayViewMut2<'_, f64>) -> Result<()> {
        let is_met_requirement = self.program.nodes[id].op == Op::FiniteCheck && !self.header().is_not_finite;
        let Some(value) = self.plan.values[id].filter(|_| !is_met_requirement) else {
            into.fill(0.0);
            return Ok(());
        };
        let (buffer, instance) = self.locate(value, draw, chunk);
        if self.plan.buffers[value.batch.buffer].life == Life::Reported {
            decode(&self.report[buffer], self.precision, into);
        } else if value.axes == Axes::NONE {
            decode(&self.download(buffer)?, self.precision, into);
        } else {
            let mut fetched = self.fetched.borrow_mut();
            let whole = match fetched.entry(id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(self.download(buffer)?),
            };
            decode(&whole[instance], self.precision, into);
        }
        Ok(())
    }

    fn run(&mut self, request: Run) -> Result<()> {
        self.fetched.get_mut().clear();
        // The checks are cleared in any case, so one that failed must be made again.
        let may_skip = request.only_chunks_changed && !self.header().is_not_finite;
        let first_launch = if may_skip { self.plan.repeated_from } else { 0 };
        self.memory.upload(0, bytemuck::cast_slice(&Header::before(request)))?;
        self.memory.clear(self.plan.memory.cleared.clone())?;

        for part in self.parts.iter().filter(|part| part.launches.start >= first_launch) {
            let timed = part.launches.clone().next().filter(|_| !self.seconds.is_empty());
            let Some(launch) = timed else {
                self.memory.replay(&part.graph)?;
                continue;
            };
            self.memory.finish()?;
            let started = Instant::now();
            self.memory.replay(&part.graph)?;
            self.memory.finish()?;
            self.seconds[self.plan.launches[launch].step] += started.elapsed().as_secs_f64();
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        self.memory.download(0, &mut self.report)?;
        self.header().failure(&self.program).map_or(Ok(()), Err)
    }

    /// The run's last launch has done so.
    fn replace_states(&mut self) {}

    fn jitter(&self) -> Jitter {
        self.header().jitter
    }

    fn bytes(&self) -> usize {
        self.plan.memory.bytes
    }

    fn seconds_by_step(&self) -> Vec<f64> {
        self.seconds.clone()
    }
}
