//! Hands out ranges of one buffer, and takes them back for reuse.

/// Who may take a free range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Heir {
    Anyone,
    /// Only the strand that freed it: to any other, running at the same time, it may still be in use.
    Strand(usize),
    /// No one, until the stage ends.
    NextStage,
}

#[derive(Clone, Copy)]
struct Hole {
    offset: usize,
    length: usize,
    heir: Heir,
}

impl Hole {
    fn end(&self) -> usize {
        self.offset.saturating_add(self.length)
    }
}

#[derive(Default)]
pub(super) struct Space {
    /// In the order of their freeing.
    holes: Vec<Hole>,
    length: usize,
}

impl Space {
    /// The entries that the buffer must have.
    pub fn length(&self) -> usize {
        self.length
    }

    /// A range that nothing has had before.
    pub fn fresh(&mut self, length: usize) -> usize {
        let offset = self.length;
        self.length = offset.saturating_add(length);
        offset
    }

    /// The latest hole of just this length, which is the likeliest to be in the cache; or else the start of the shortest
    /// run of holes that is long enough.
    pub fn take(&mut self, length: usize, strand: Option<usize>) -> usize {
        let is_open = |hole: &Hole| hole.heir == Heir::Anyone || Some(hole.heir) == strand.map(Heir::Strand);
        if let Some(index) = self.holes.iter().rposition(|hole| hole.length == length && is_open(hole)) {
            return self.holes.remove(index).offset;
        }
        let mut open: Vec<Hole> = self.holes.iter().copied().filter(is_open).collect();
        open.sort_unstable_by_key(|hole| hole.offset);
        let runs = open.chunk_by(|a, b| a.end() == b.offset).map(|run| run[0].offset..run[run.len() - 1].end());
        let Some(run) = runs.filter(|run| run.len() >= length).min_by_key(ExactSizeIterator::len) else {
            return self.fresh(length);
        };
        let taken = run.start..run.start + length;
        self.holes.retain_mut(|hole| {
            if taken.contains(&hole.offset) {
                (hole.offset, hole.length) = (taken.end, hole.end().saturating_sub(taken.end));
            }
            hole.length > 0
        });
        taken.start
    }

    pub fn free(&mut self, offset: usize, length: usize, heir: Heir) {
        self.holes.push(Hole { offset, length, heir });
    }

    pub fn end_stage(&mut self) {
        self.holes.iter_mut().for_each(|hole| hole.heir = Heir::Anyone);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn a_range_is_never_given_while_it_may_be_in_use() {
        let mut generator = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(0);
        let (mut space, mut held, mut asked) = (Space::default(), Vec::new(), 0);
        // Who may take each entry; `None` while it is held.
        let mut heirs: Vec<Option<Heir>> = Vec::new();
        for _ in 0..5_000 {
            let strand = generator.random_range(0..3);
            match generator.random_range(0..40) {
                0 => {
                    space.end_stage();
                    heirs.iter_mut().flatten().for_each(|heir| *heir = Heir::Anyone);
                }
                1..20 => {
                    let length = generator.random_range(1..12);
                    let offset = space.take(length, Some(strand));
                    heirs.resize(space.length(), Some(Heir::Anyone));
                    for heir in &mut heirs[offset..offset + length] {
                        assert!([Some(Heir::Anyone), Some(Heir::Strand(strand))].contains(&heir.take()));
                    }
                    held.push((offset, length));
                    asked += length;
                }
                kind if !held.is_empty() => {
                    let (offset, length) = held.swap_remove(generator.random_range(0..held.len()));
                    let heir = if kind < 25 { Heir::NextStage } else { Heir::Strand(strand) };
                    space.free(offset, length, heir);
                    heirs[offset..offset + length].fill(Some(heir));
                }
                _ => {}
            }
        }
        assert!(space.length() < asked / 10, "{} of {asked}", space.length());
    }

    #[test]
    fn neighbouring_holes_serve_as_one() {
        let mut space = Space::default();
        for (offset, length) in [3, 5].map(|length| (space.fresh(length), length)) {
            space.free(offset, length, Heir::Anyone);
        }
        assert_eq!([space.take(6, None), space.take(2, None), space.take(1, None)], [0, 6, 8]);
    }
}
