//! The memory in which matrices lie.

use super::matrix::{Matrix, footprint};
use super::simd::Real;
use crate::{Error, Result, Shape};
use memmap2::{MmapMut, MmapRaw};
use std::marker::PhantomData;
use std::ops::Range;

const HUGE_PAGE: usize = 2 << 20;

/// Zeroed memory that starts on a cache line. It only hands out raw pointers, whose users answer for exclusive access.
pub(super) struct Arena<T> {
    pages: MmapRaw,
    /// The bytes of `pages` before the first entry.
    skipped: usize,
    entries: usize,
    entry: PhantomData<T>,
}

impl<T: Real> Arena<T> {
    pub fn new(entries: usize) -> Result<Self> {
        let bytes = entries.max(1).saturating_mul(size_of::<T>());
        // A step walks through megabytes, and in small pages it would spend a tenth of its time translating addresses.
        let wants_huge_pages = bytes >= HUGE_PAGE / 2;
        let mapped = if wants_huge_pages { bytes.saturating_add(2 * HUGE_PAGE) } else { bytes };
        let pages = MmapRaw::from(MmapMut::map_anon(mapped).map_err(|_| Error::OutOfMemory { bytes })?);
        let mut skipped = 0;
        if wants_huge_pages {
            skipped = pages.as_ptr().align_offset(HUGE_PAGE);
            // This is only advice, so a refusal costs speed and nothing else.
            #[cfg(target_os = "linux")]
            drop(pages.advise(memmap2::Advice::HugePage));
        }
        Ok(Self { pages, skipped, entries, entry: PhantomData })
    }

    /// Has the system provide every page now, and not when it is first touched, where it can.
    pub fn populate(&self) {
        #[cfg(target_os = "linux")]
        drop(self.pages.advise(memmap2::Advice::PopulateWrite));
    }

    pub fn start(&self) -> *mut T {
        self.pages.as_mut_ptr().wrapping_add(self.skipped).cast()
    }

    pub fn bytes(&self) -> usize {
        self.entries * size_of::<T>()
    }

    #[cfg_attr(not(feature = "checked"), expect(dead_code))]
    pub fn addresses(&self) -> Range<usize> {
        self.start().addr()..self.start().addr() + self.bytes()
    }

    /// The start of the arena, as a matrix.
    pub fn matrix(&self, shape: Shape) -> Matrix<T> {
        assert!(footprint(shape, T::LINE) <= self.entries, "an arena is sized for its largest matrix");
        Matrix::at(self.start(), shape)
    }
}
