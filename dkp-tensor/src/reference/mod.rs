//! The reference executor: plain, safe and slow, to test the others against.
//!
//! It computes the recorded graph one node at a time, for each draw and chunk, on one thread, and keeps every value.
//! It uses nothing of the plan, so no fused chain, no schedule and no shared memory. [`meaning`] says what each op
//! computes.

mod convolution;
mod factor;
mod meaning;
mod sequences;

use crate::executor::{Executor, Run};
use crate::graph::Id;
use crate::{Axis, Error, Jitter, Options, Precision, Program, Result};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};
use std::collections::HashMap;

/// A draw and a chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Instance {
    draw: usize,
    chunk: usize,
}

struct Reference {
    program: Program,
    precision: Precision,
    /// Whatever has been neither set nor computed is zero.
    values: HashMap<(Id, Instance), Array2<f64>>,
    jitter: Jitter,
}

pub(crate) fn executor(program: Program, options: &Options) -> Result<Box<dyn Executor>> {
    // Values are allocated as they are computed, where a failure would abort the process, so ask for it all once.
    let bytes = bytes_needed(&program);
    Vec::<u8>::new().try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
    Ok(Box::new(Reference { program, precision: options.precision, values: HashMap::new(), jitter: Jitter::default() }))
}

pub(crate) fn bytes_needed(program: &Program) -> usize {
    let bytes_of = |id: Id| {
        let node = &program.nodes[id];
        node.shape.size().saturating_mul(program.extents.instances(node.axes)).saturating_mul(size_of::<f64>())
    };
    needed_nodes(program).into_iter().map(bytes_of).fold(0, usize::saturating_add)
}

/// The nodes on which an output, a state or a requirement depends, each after its operands.
fn needed_nodes(program: &Program) -> Vec<Id> {
    let mut is_needed = vec![false; program.nodes.len()];
    for root in program.roots() {
        is_needed[root] = true;
    }
    for (id, node) in program.nodes.iter().enumerate().rev() {
        if is_needed[id] {
            for &operand in &node.operands {
                is_needed[operand] = true;
            }
        }
    }
    (0..program.nodes.len()).filter(|&id| is_needed[id]).collect()
}

impl Reference {
    /// Where a node's value is kept. An index is zero along an axis on which the node does not vary.
    fn key(&self, id: Id, instance: Instance) -> (Id, Instance) {
        let axes = self.program.nodes[id].axes;
        let draw = if axes.contains(Axis::Draw) { instance.draw } else { 0 };
        let chunk = if axes.contains(Axis::Chunk) { instance.chunk } else { 0 };
        (id, Instance { draw, chunk })
    }

    fn value(&self, id: Id, instance: Instance) -> Array2<f64> {
        let shape = self.program.nodes[id].shape;
        let stored = self.values.get(&self.key(id, instance));
        stored.cloned().unwrap_or_else(|| Array2::zeros((shape.rows, shape.cols)))
    }

    /// All arithmetic is in double precision. A single-precision run rounds each node's value.
    fn store(&mut self, id: Id, instance: Instance, mut value: Array2<f64>) {
        if !self.precision.is_double() {
            value.mapv_inplace(|entry| f64::from(entry as f32));
        }
        self.values.insert(self.key(id, instance), value);
    }
}

impl Executor for Reference {
    fn program(&self) -> &Program {
        &self.program
    }

    fn write(&mut self, id: Id, draw: usize, chunk: usize, values: ArrayView2<'_, f64>) -> Result<()> {
        self.store(id, Instance { draw, chunk }, values.to_owned());
        Ok(())
    }

    fn read(&self, id: Id, draw: usize, chunk: usize, mut into: ArrayViewMut2<'_, f64>) -> Result<()> {
        into.assign(&self.value(id, Instance { draw, chunk }));
        Ok(())
    }

    fn run(&mut self, request: Run) -> Result<()> {
        self.jitter = Jitter::default();
        for id in needed_nodes(&self.program) {
            let axes = self.program.nodes[id].axes;
            let draws = if axes.contains(Axis::Draw) { self.program.extents.draws } else { 1 };
            let chunks = if axes.contains(Axis::Chunk) { request.chunks } else { 1 };
            // What another executor may keep is computed again, to test that keeping it is right, but is not counted.
            let may_be_kept = request.only_chunks_changed && !axes.contains(Axis::Chunk);
            for draw in 0..draws {
                for chunk in 0..chunks {
                    let instance = Instance { draw, chunk };
                    let (value, jitter) = self.evaluate(id, instance, request.key)?;
                    self.store(id, instance, value);
                    if !may_be_kept {
                        self.jitter += jitter;
                    }
                }
            }
        }
        Ok(())
    }

    fn replace_states(&mut self) {
        // One state's next value may be another's present one, so all are read before any is written.
        let mut replacements = Vec::new();
        for state in &self.program.states {
            if let Some(next) = state.next {
                replacements.push((state.id, self.value(next, Instance::default())));
            }
        }
        for (id, value) in replacements {
            self.store(id, Instance::default(), value);
        }
    }

    fn jitter(&self) -> Jitter {
        self.jitter
    }

    fn bytes(&self) -> usize {
        bytes_needed(&self.program)
    }
}
