//! Records a plan's launches as graphs, with real addresses.

use super::driver::{Capture, Card, Event, Function, Graph, Matrices, Multiplication};
use super::kernels::Kernel;
use super::plan::{Argument, Call, Plan, Products, Strided};
use crate::{Precision, Result};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

/// A plan whose memory starts at `base`, with its kernels compiled.
pub(super) struct Linked<'a> {
    card: &'static Card,
    plan: &'a Plan,
    base: u64,
    precision: Precision,
    functions: HashMap<&'a Kernel, Function>,
}

impl<'a> Linked<'a> {
    pub fn new(card: &'static Card, plan: &'a Plan, base: u64, precision: Precision) -> Result<Self> {
        let calls = plan.launches.iter().map(|launch| &launch.call).chain(&plan.replacement);
        let kernels: BTreeSet<&Kernel> = calls.filter_map(Call::kernel).collect();
        Ok(Self { card, plan, base, precision, functions: card.functions(&kernels, precision)? })
    }

    /// The graph of some consecutive launches. If it `ends_run`, it replaces the states after them.
    pub fn graph(&self, part: Range<usize>, ends_run: bool) -> Result<Option<Graph>> {
        let replacement = self.plan.replacement.as_ref().filter(|_| ends_run);
        if part.is_empty() && replacement.is_none() {
            return Ok(None);
        }
        let turns = self.plan.turns(part);
        let awaited: HashSet<usize> = turns.iter().flat_map(|turn| turn.waits_for.iter().copied()).collect();
        let record = |capture: &mut Capture<'_>| {
            let mut events: HashMap<usize, Event> = HashMap::new();
            for (index, turn) in turns.iter().enumerate() {
                for earlier in &turn.waits_for {
                    capture.wait(turn.lane, &events[earlier])?;
                }
                self.add(capture, turn.lane, &self.plan.launches[turn.launch].call)?;
                if awaited.contains(&index) {
                    events.insert(index, capture.mark(turn.lane)?);
                }
            }
            capture.join()?;
            replacement.map_or(Ok(()), |call| self.add(capture, 0, call))
        };
        self.card.capture(record).map(Some)
    }

    fn add(&self, capture: &mut Capture<'_>, lane: usize, call: &Call) -> Result<()> {
        match call {
            Call::Kernel { kernel, blocks, shared_bytes, arguments } => {
                capture.launch(lane, self.functions[kernel], *blocks, *shared_bytes, &mut self.words(arguments))
            }
            Call::Products(Products { rows, cols, inner, count, left, right, result, is_rough }) => {
                let workspace = &self.plan.workspaces[lane];
                let multiplication = Multiplication {
                    sizes: [*rows, *cols, *inner, *count],
                    operands: [left, right, result].map(|strided| self.matrices(strided)),
                    precision: if self.precision.is_double() || *is_rough { self.precision } else { Precision::F32 },
                    workspace: self.base + workspace.start as u64..self.base + workspace.end as u64,
                };
                capture.multiply(lane, &multiplication)
            }
        }
    }

    /// The arguments as a kernel reads them.
    pub fn words(&self, arguments: &[Argument]) -> Vec<u64> {
        let mut words = Vec::with_capacity(arguments.len());
        for argument in arguments {
            match *argument {
                Argument::Number(number) => words.push(number),
                Argument::Address(buffer, offset) => words.push(self.address(buffer, offset)),
                Argument::Read(batch) | Argument::Write(batch) => {
                    let start = self.address(batch.buffer, batch.offset);
                    words.extend([start, batch.draw_stride as u64, batch.chunk_stride as u64]);
                }
            }
        }
        words
    }

    fn matrices(&self, strided: &Strided) -> Matrices {
        let Strided { buffer, offset, column_stride, matrix_stride, is_transposed } = *strided;
        Matrices { start: self.address(buffer, offset), column_stride, matrix_stride, is_transposed }
    }

    fn address(&self, buffer: usize, offset: usize) -> u64 {
        self.base + (self.plan.memory.offsets[buffer] + offset) as u64
    }
}
