//! The last launch of a step, by `states.cu`, which replaces the states if the run was good.

use super::launch::{Argument, Call};
use super::lowering::{HEADER, Lowering};
use crate::cuda::kernels::Family;
use crate::graph::Op;
use std::collections::HashMap;

/// The entries that a block copies.
const PIECE_ENTRIES: usize = 4096;

impl Lowering<'_> {
    /// `None` if no state is replaced. It must follow every other launch.
    pub fn replacement(&mut self) -> Option<Call> {
        let program = self.program;
        let replaced = program.states.iter().filter_map(|state| Some((state.id, state.next?)));
        let (following, computed): (Vec<_>, Vec<_>) =
            replaced.partition(|&(_, next)| matches!(program.nodes[next].op, Op::State(_)));
        let follower_of: HashMap<_, _> =
            following.into_iter().map(|(follower, followed)| (followed, follower)).collect();

        let mut pieces = Vec::new();
        for (state, next) in computed {
            let buffers = [Some(state), Some(next), follower_of.get(&state).copied()];
            let buffers = buffers.map(|id| Some(self.value(id?).batch.buffer));
            let entries = program.nodes[state].shape.size();
            for first in (0..entries).step_by(PIECE_ENTRIES) {
                let offset = first * self.precision.bytes();
                let [state, next, follower] = buffers
                    .map(|buffer| buffer.map_or(Argument::Number(0), |buffer| Argument::Address(buffer, offset)));
                pieces.push([state, next, follower, Argument::Number(PIECE_ENTRIES.min(entries - first) as u64)]);
            }
        }
        let blocks = pieces.len();
        if blocks == 0 {
            return None;
        }
        let table = self.constant(pieces.into_flattened());
        let arguments = vec![Argument::Address(HEADER, 0), Argument::Address(table, 0)];
        Some(Call::Kernel { kernel: Family::States.kernel("replace_states"), blocks, shared_bytes: 0, arguments })
    }
}
