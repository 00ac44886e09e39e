//! A record, for each entry of the arena, of what it holds and who has touched it.

use super::ancestors::Ancestors;
use std::collections::HashMap;
use std::ops::Range;

/// A copy of a value that the running tile may touch.
#[derive(Clone, Debug)]
pub(super) struct Buffer {
    /// Its entries in the arena.
    pub entries: Range<usize>,
    /// The number by which entries that hold this copy are known; none if it was there before the run.
    pub tag: Option<u32>,
    pub is_writable: bool,
    pub rows: usize,
    pub cols: usize,
    pub stride: usize,
}

impl Buffer {
    pub fn is_padding(&self, entry: usize) -> bool {
        let offset = entry - self.entries.start;
        offset % self.stride >= self.rows || offset / self.stride >= self.cols
    }
}

/// A piece of a job, by its index in [`Shadow::jobs_of_pieces`]. Zero stands for all that came before the run.
type Piece = u32;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// That of the copy that was last written here, or zero.
    tag: u32,
    writer: Piece,
    /// The head of the list, in [`Shadow::readers`], of those that have read it since; zero if there are none.
    readers: u32,
}

#[derive(Debug, PartialEq)]
pub(super) enum Fault {
    OutsideBuffers,
    Unwritten,
    /// With a piece of this job.
    Race(usize),
}

#[derive(Default)]
pub(super) struct Shadow {
    entries: Vec<Entry>,
    /// What the running tile may touch.
    pub buffers: Vec<Buffer>,
    ancestors: Ancestors,
    jobs_of_pieces: Vec<usize>,
    /// The links of all lists of readers: a piece, and the rest of the list. Entries with the same history share a list.
    readers: Vec<(Piece, u32)>,
    /// For the running piece: each list with this piece put first, and the last that was asked for.
    extended: HashMap<u32, u32>,
    last_extended: Option<(u32, u32)>,
    /// The last list that was found to be ordered before the running piece.
    last_ordered: u32,
}

impl Shadow {
    pub fn new(entries: usize) -> Self {
        Self { entries: vec![Entry::default(); entries], ..Self::default() }
    }

    /// Starts on jobs that come after all earlier ones. What was written stays written.
    pub fn begin_jobs(&mut self, waits_for: &[Vec<usize>]) {
        self.entries.iter_mut().for_each(|entry| *entry = Entry { tag: entry.tag, ..Entry::default() });
        self.ancestors = Ancestors::new(waits_for);
        self.jobs_of_pieces = vec![usize::MAX];
        self.readers = vec![(0, 0)];
    }

    /// Treats `entries` as never written or read.
    pub fn forget(&mut self, entries: Range<usize>) {
        self.entries[entries].fill(Entry::default());
    }

    pub fn begin_piece(&mut self, job: usize) {
        if self.jobs_of_pieces.last() != Some(&job) {
            self.ancestors.start_from(job);
        }
        self.jobs_of_pieces.push(job);
        self.extended.clear();
        self.last_extended = None;
        self.last_ordered = 0;
    }

    pub fn read(&mut self, entries: Range<usize>) -> Result<(), Fault> {
        // A chain may write over an operand, so two buffers can cover the same entries.
        let covers = |buffer: &&Buffer| buffer.entries.start <= entries.start && entries.end <= buffer.entries.end;
        let mut covering = self.buffers.iter().filter(covers);
        let first = covering.next().ok_or(Fault::OutsideBuffers)?;
        let Some(tag) = first.tag else { return Ok(()) };
        let other_tag = covering.find_map(|buffer| buffer.tag).unwrap_or(tag);
        let is_unwritten =
            |entry: usize| ![tag, other_tag].contains(&self.entries[entry].tag) && !first.is_padding(entry);
        if entries.clone().any(is_unwritten) {
            return Err(Fault::Unwritten);
        }
        for index in entries {
            let entry = self.entries[index];
            self.require_order(entry.writer)?;
            self.entries[index].readers = self.with_running_piece(entry.readers);
        }
        Ok(())
    }

    pub fn write(&mut self, entries: Range<usize>) -> Result<(), Fault> {
        let covers = |buffer: &&Buffer| buffer.entries.start <= entries.start && entries.end <= buffer.entries.end;
        let buffer = self.buffers.iter().filter(covers).find(|buffer| buffer.is_writable);
        let tag = buffer.and_then(|buffer| buffer.tag).ok_or(Fault::OutsideBuffers)?;
        for index in entries {
            let entry = self.entries[index];
            self.require_order(entry.writer)?;
            let mut list = entry.readers;
            while list != 0 && list != self.last_ordered {
                let (reader, rest) = self.readers[list as usize];
                self.require_order(reader)?;
                list = rest;
            }
            self.last_ordered = entry.readers;
            self.entries[index] = Entry { tag, writer: self.running_piece(), readers: 0 };
        }
        Ok(())
    }

    /// Whether every entry of a buffer, but its padding, holds what it should.
    pub fn is_whole(&self, buffer: &Buffer) -> bool {
        buffer.entries.clone().all(|entry| Some(self.entries[entry].tag) == buffer.tag || buffer.is_padding(entry))
    }

    fn running_piece(&self) -> Piece {
        (self.jobs_of_pieces.len() - 1) as Piece
    }

    fn require_order(&mut self, earlier: Piece) -> Result<(), Fault> {
        let job = self.jobs_of_pieces[earlier as usize];
        let is_ordered = earlier == 0 || earlier == self.running_piece() || self.ancestors.contains(job);
        if is_ordered { Ok(()) } else { Err(Fault::Race(job)) }
    }

    fn with_running_piece(&mut self, list: u32) -> u32 {
        let piece = self.running_piece();
        if self.readers[list as usize].0 == piece {
            return list;
        }
        if let Some((_, extended)) = self.last_extended.filter(|&(last, _)| last == list) {
            return extended;
        }
        let extended = *self.extended.entry(list).or_insert_with(|| {
            self.readers.push((piece, list));
            (self.readers.len() - 1) as u32
        });
        self.last_extended = Some((list, extended));
        extended
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two 6×2 matrices with columns 8 apart, of which the first is writable; jobs 1 and 2 wait for 0, and 3 for 1.
    fn shadow() -> Shadow {
        let buffer = |start: usize, tag: u32| Buffer {
            entries: start..start + 16,
            tag: Some(tag),
            is_writable: start == 0,
            rows: 6,
            cols: 2,
            stride: 8,
        };
        let mut shadow = Shadow::new(48);
        shadow.begin_jobs(&[vec![], vec![0], vec![0], vec![1]]);
        shadow.buffers = vec![buffer(0, 1), buffer(16, 2)];
        shadow.begin_piece(0);
        shadow
    }

    #[test]
    fn an_access_must_lie_inside_one_buffer() {
        assert_eq!(shadow().write(8..16), Ok(()));
        assert_eq!(shadow().write(9..17), Err(Fault::OutsideBuffers));
        assert_eq!(shadow().write(16..17), Err(Fault::OutsideBuffers));
        assert_eq!(shadow().read(32..33), Err(Fault::OutsideBuffers));
    }

    #[test]
    fn only_padding_may_be_read_before_it_is_written() {
        let mut shadow = shadow();
        shadow.write(0..6).unwrap();
        assert_eq!(shadow.read(0..8), Ok(()));
        assert_eq!(shadow.read(8..9), Err(Fault::Unwritten));
        assert!(!shadow.is_whole(&shadow.buffers[0]));

        // What an earlier value left in the same memory does not count.
        shadow.buffers[0].tag = Some(3);
        assert_eq!(shadow.read(0..1), Err(Fault::Unwritten));
    }

    #[test]
    fn two_pieces_of_one_job_may_not_share_a_write() {
        let mut shadow = shadow();
        shadow.write(0..4).unwrap();
        shadow.begin_piece(0);
        assert_eq!(shadow.write(4..6), Ok(()));
        assert_eq!(shadow.read(3..4), Err(Fault::Race(0)));
    }

    #[test]
    fn a_write_must_follow_every_read() {
        let mut shadow = shadow();
        shadow.write(0..6).unwrap();
        shadow.begin_piece(1);
        shadow.read(0..4).unwrap();
        shadow.begin_piece(2);
        shadow.read(2..4).unwrap();
        shadow.begin_piece(3);
        assert_eq!(shadow.write(0..2), Ok(()));
        assert_eq!(shadow.write(4..6), Ok(()));
        assert_eq!(shadow.write(2..3), Err(Fault::Race(2)));
    }
}
