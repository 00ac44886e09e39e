//! The first bytes of a program's memory on the GPU: what the host says before a run, and what the run reports.

use crate::executor::Run;
use crate::graph::Id;
use crate::{Error, Jitter, Program, jitter};

/// The run's half of the `Header` in `common.cuh`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Header {
    /// Whether any requirement's check is not zero.
    pub is_not_finite: bool,
    /// Zero, or twice the rank of a factorisation that failed, plus one if its matrix was not finite.
    failure: u64,
    pub jitter: Jitter,
}

const WORDS: usize = 8;

impl Header {
    pub const BYTES: usize = WORDS * size_of::<u64>();

    /// The words with which a run begins.
    pub fn before(request: Run) -> [u64; WORDS] {
        [request.key.seed, request.key.step, request.chunks as u64, 0, 0, 0, 0, 0]
    }

    /// Reads the start of the memory after a run.
    pub fn after(bytes: &[u8]) -> Self {
        let words: [u64; WORDS] = bytemuck::pod_read_unaligned(&bytes[..Self::BYTES]);
        let [_, _, _, is_not_finite, failure, factorisations, jittered, largest_share] = words;
        let largest = jitter::SHARES.get(largest_share as usize).copied().unwrap_or(f64::NAN);
        Self { is_not_finite: is_not_finite != 0, failure, jitter: Jitter { factorisations, jittered, largest } }
    }

    /// The error of the first factorisation that failed, if any did.
    pub fn failure(&self, program: &Program) -> Option<Error> {
        let id = program.nodes.len().checked_sub(self.failure as usize / 2)?;
        let size = program.nodes.get(id)?.shape.rows;
        Some(Error::NotPositiveDefinite {
            place: program.place(id).into(),
            size,
            finite: self.failure.is_multiple_of(2),
        })
    }
}

/// A failure spreads to later factorisations, so an earlier node has a higher rank.
pub(super) fn failure_rank(program: &Program, id: Id) -> usize {
    program.nodes.len() - id
}
