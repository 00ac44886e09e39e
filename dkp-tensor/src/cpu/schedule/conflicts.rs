//! Finds the earlier jobs that an access to memory must wait for.

use std::collections::BTreeMap;
use std::ops::Range;

/// A range of memory since it was last written.
#[derive(Clone)]
struct Written {
    end: usize,
    writer: usize,
    readers: Vec<usize>,
}

/// Is told of accesses in the order of a run on one thread.
#[derive(Default)]
pub(super) struct Conflicts {
    /// Disjoint ranges, by their starts.
    ranges: BTreeMap<usize, Written>,
}

impl Conflicts {
    /// A read waits for the last write. Those jobs are added to `waits_for`.
    pub fn read(&mut self, entries: Range<usize>, job: usize, waits_for: &mut Vec<usize>) {
        let before_end = self.ranges.range_mut(..entries.end).rev();
        for (_, written) in before_end.take_while(|(_, written)| written.end > entries.start) {
            waits_for.push(written.writer);
            if written.readers.last() != Some(&job) {
                written.readers.push(job);
            }
        }
    }

    /// A write waits for the last write, and for every read since. Those jobs are added to `waits_for`.
    pub fn write(&mut self, entries: Range<usize>, job: usize, waits_for: &mut Vec<usize>) {
        while let Some((start, written)) = self.remove_last_overlap(&entries) {
            waits_for.push(written.writer);
            waits_for.extend(&written.readers);
            if written.end > entries.end {
                self.ranges.insert(entries.end, written.clone());
            }
            if start < entries.start {
                self.ranges.insert(start, Written { end: entries.start, ..written });
            }
        }
        self.ranges.insert(entries.start, Written { end: entries.end, writer: job, readers: Vec::new() });
    }

    fn remove_last_overlap(&mut self, entries: &Range<usize>) -> Option<(usize, Written)> {
        let (&start, written) = self.ranges.range(..entries.end).next_back()?;
        if written.end > entries.start { self.ranges.remove_entry(&start) } else { None }
    }
}
