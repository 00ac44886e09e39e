//! Gives each buffer its place in one allocation.

use super::launch::{Buffer, Launch, Life};
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

/// cuBLAS is fastest with operands on such boundaries, and needs its workspace on one.
const ALIGNMENT: usize = 256;
/// A launch that reuses memory must wait for its last readers. So memory is reused only while this much of the same
/// size is free, oldest first, and small values, whose launches can run side by side, mostly get memory of their own.
const RESTING_BYTES: usize = 1 << 27;

pub(in crate::cuda) struct Memory {
    /// Two buffers have the same offset, or do not overlap.
    pub offsets: Vec<usize>,
    pub bytes: usize,
    /// The reported buffers lie before these.
    pub cleared: Range<usize>,
    /// The end of all that is not temporary.
    pub lasting_bytes: usize,
}

impl Memory {
    /// The launches from `repeated_from` on may run again without those before them.
    pub fn new(buffers: &[Buffer], launches: &[Launch], repeated_from: usize) -> Self {
        let mut memory = Self { offsets: vec![0; buffers.len()], bytes: 0, cleared: 0..0, lasting_bytes: 0 };
        let mut end_of = |life: Life, alignment: usize| {
            for (id, buffer) in buffers.iter().enumerate().filter(|(_, buffer)| buffer.life == life) {
                memory.offsets[id] = memory.take(buffer.bytes, alignment);
            }
            memory.take(0, alignment)
        };
        let cleared = end_of(Life::Reported, size_of::<u64>())..end_of(Life::Cleared, size_of::<u64>());
        memory.lasting_bytes = end_of(Life::Kept, ALIGNMENT);
        memory.cleared = cleared;
        memory.place_temporaries(buffers, launches, repeated_from);
        memory
    }

    fn place_temporaries(&mut self, buffers: &[Buffer], launches: &[Launch], repeated_from: usize) {
        let mut spans: Vec<Option<(usize, usize)>> = vec![None; buffers.len()];
        for (index, launch) in launches.iter().enumerate() {
            for (id, _) in launch.accesses().into_iter().filter(|&(id, _)| buffers[id].life == Life::Temporary) {
                spans[id] = Some((spans[id].map_or(index, |(first, _)| first), index));
            }
        }
        let (mut starting, mut ending) = (vec![Vec::new(); launches.len()], vec![Vec::new(); launches.len()]);
        for (id, span) in spans.into_iter().enumerate() {
            let Some((first, last)) = span else { continue };
            starting[first].push(id);
            if first >= repeated_from || last < repeated_from {
                ending[last].push(id);
            }
        }

        let mut free: HashMap<usize, VecDeque<usize>> = HashMap::new();
        for (starting, ending) in starting.into_iter().zip(ending) {
            for id in starting {
                let bytes = buffers[id].bytes;
                let rested = free.get_mut(&bytes).filter(|free| free.len().saturating_mul(bytes) >= RESTING_BYTES);
                self.offsets[id] = rested.and_then(VecDeque::pop_front).unwrap_or_else(|| self.take(bytes, ALIGNMENT));
            }
            for id in ending {
                free.entry(buffers[id].bytes).or_default().push_back(self.offsets[id]);
            }
        }
    }

    /// The offset of room for a workspace.
    pub fn reserve(&mut self, bytes: usize) -> usize {
        self.take(bytes, ALIGNMENT)
    }

    fn take(&mut self, bytes: usize, alignment: usize) -> usize {
        let offset = self.bytes.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
        self.bytes = offset.saturating_add(bytes);
        offset
    }
}
