//! Hands out ranges of one buffer, and takes them back for reuse.

/// A range that is no longer needed.
#[derive(Clone, Copy)]
struct Hole {
    offset: usize,
    length: usize,
    /// When its last user is expected to finish. A step that takes it cannot start before then.
    free_at: f64,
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

    /// A range that is free by `deadline`: the latest hole of just this length, which is the likeliest to be in the
    /// cache; or else the start of the shortest run of holes that is long enough; or else a fresh one.
    pub fn take(&mut self, length: usize, deadline: f64) -> usize {
        let is_free = |hole: &Hole| hole.free_at <= deadline;
        if let Some(index) = self.holes.iter().rposition(|hole| hole.length == length && is_free(hole)) {
            return self.holes.remove(index).offset;
        }
        let mut free: Vec<Hole> = self.holes.iter().copied().filter(is_free).collect();
        free.sort_unstable_by_key(|hole| hole.offset);
        let runs = free.chunk_by(|a, b| a.end() == b.offset).map(|run| run[0].offset..run[run.len() - 1].end());
        let Some(run) = runs.filter(|run| run.len() >= length).min_by_key(ExactSizeIterator::len) else {
            return self.fresh(length);
        };
        let taken = run.start..run.start + length;
        for hole in self.holes.iter_mut().filter(|hole| taken.contains(&hole.offset)) {
            hole.length = hole.end().saturating_sub(taken.end);
            hole.offset = taken.end;
        }
        self.holes.retain(|hole| hole.length > 0);
        taken.start
    }

    pub fn free(&mut self, offset: usize, length: usize, free_at: f64) {
        self.holes.push(Hole { offset, length, free_at });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn a_range_is_never_given_while_it_is_held_or_before_it_is_free() {
        let mut generator = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(0);
        let mut space = Space::default();
        let mut held = Vec::new();
        let mut asked = 0;
        // When each entry is free; never, while it is held.
        let mut free_at: Vec<f64> = Vec::new();
        for now in (0..5_000).map(f64::from) {
            if held.is_empty() || generator.random_range(0..40) < 19 {
                let length = generator.random_range(1..12);
                let offset = space.take(length, now);
                free_at.resize(space.length(), 0.0);
                assert!(free_at[offset..offset + length].iter().all(|&time| time <= now));
                free_at[offset..offset + length].fill(f64::INFINITY);
                held.push((offset, length));
                asked += length;
            } else {
                let (offset, length) = held.swap_remove(generator.random_range(0..held.len()));
                let time = now + generator.random_range(0.0..20.0);
                space.free(offset, length, time);
                free_at[offset..offset + length].fill(time);
            }
        }
        assert!(space.length() < asked / 10, "{} of {asked}", space.length());
    }

    #[test]
    fn neighbouring_holes_serve_as_one() {
        let mut space = Space::default();
        for (offset, length) in [3, 5].map(|length| (space.fresh(length), length)) {
            space.free(offset, length, 0.0);
        }
        assert_eq!([6, 2, 1].map(|length| space.take(length, 0.0)), [0, 6, 8]);
    }
}
