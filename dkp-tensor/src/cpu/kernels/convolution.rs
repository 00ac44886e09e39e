//! Convolutions, summed in registers. A vector holds one position and channel of several images.

use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Lanes, Real, Vectorised};
use crate::ops::{Direction, Window};
use std::collections::BTreeMap;
use std::ops::Range;

/// The source channels in one pass, so that a tile's sources stay in the first-level cache.
const DEPTH: usize = 16;
/// The most positions that are summed in registers at once.
const STRIP: usize = 4;

/// Positions of a result that use the same taps, so that a tile of them multiplies no padding.
struct Group {
    taps: Vec<usize>,
    positions: Vec<usize>,
    /// For each position in turn, what each of the taps reads.
    sources: Vec<usize>,
}

/// Which positions a window joins, worked out once.
pub(in crate::cpu) struct Routes {
    window: Window,
    /// By tap, as [`Window::pairs`] gives them.
    pairs: Vec<Vec<(usize, usize)>>,
    forward: Vec<Group>,
    transposed: Vec<Group>,
}

impl Routes {
    pub fn new(window: Window) -> Self {
        let pairs: Vec<Vec<_>> = (0..window.taps()).map(|tap| window.pairs(tap).collect()).collect();
        let groups = |count: usize, orient: fn((usize, usize)) -> (usize, usize)| {
            let mut terms = vec![(Vec::new(), Vec::new()); count];
            for (tap, pairs) in pairs.iter().enumerate() {
                for (from, to) in pairs.iter().copied().map(orient) {
                    terms[to].0.push(tap);
                    terms[to].1.push(from);
                }
            }
            let mut groups = BTreeMap::new();
            for (position, (taps, sources)) in terms.into_iter().enumerate() {
                let group =
                    groups.entry(taps.clone()).or_insert(Group { taps, positions: Vec::new(), sources: Vec::new() });
                group.positions.push(position);
                group.sources.extend(sources);
            }
            groups.into_values().collect()
        };
        let (before, after) = window.positions();
        let (forward, transposed) = (groups(after, |pair| pair), groups(before, |(from, to)| (to, from)));
        Self { window, pairs, forward, transposed }
    }
}

/// Whole vectors of images need no tail loop; any other batch goes one number at a time.
fn suited<T: Real>(isa: Isa, images: usize) -> Isa {
    if images.is_multiple_of(T::LINE) { isa } else { isa.scalar() }
}

/// Computes one of several equal shares of the result's positions.
///
/// # Safety
/// The module's contract, and `scratch` is this thread's own, [`scratch_entries`] long.
pub(in crate::cpu) unsafe fn convolve<T: Real>(
    isa: Isa,
    (routes, direction): (&Routes, Direction),
    source: Matrix<T>,
    tap: &dyn Fn(usize) -> Matrix<T>,
    result: Matrix<T>,
    (share, shares): (usize, usize),
    scratch: *mut T,
) {
    let ((before, after), stride) = (routes.window.positions(), tap(0).stride);
    let (groups, images, steps) = match direction {
        Direction::Forward => (&routes.forward, source.rows / before, (1, stride)),
        Direction::Transposed => (&routes.transposed, source.rows / after, (stride, 1)),
    };
    // SAFETY: the scratch memory is this thread's own, aligned to a cache line, with room for a pointer to each tap.
    let taps = unsafe { std::slice::from_raw_parts_mut(scratch.cast::<*const T>(), routes.window.taps()) };
    taps.iter_mut().enumerate().for_each(|(index, start)| *start = tap(index).start);
    let strips: usize = groups.iter().map(|group| group.positions.len().div_ceil(STRIP)).sum();
    let strips = share * strips / shares..(share + 1) * strips / shares;
    suited::<T>(isa, images).run(Convolve { groups, strips, images, source, taps, steps, result });
}

/// The entries of scratch memory that [`convolve`] needs.
pub(in crate::cpu) fn scratch_entries<T>(window: Window) -> usize {
    window.taps() * size_of::<*const T>().div_ceil(size_of::<T>())
}

/// Only [`convolve`] builds one, under its contract.
struct Convolve<'a, T> {
    groups: &'a [Group],
    /// Those to compute, counted through all groups.
    strips: Range<usize>,
    images: usize,
    source: Matrix<T>,
    taps: &'a [*const T],
    /// The distances in a tap between source channels and between result channels.
    steps: (usize, usize),
    result: Matrix<T>,
}

impl<T: Real> Vectorised<T> for Convolve<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        let mut earlier_strips = 0;
        for group in self.groups {
            let position = |strip: usize| (strip.saturating_sub(earlier_strips) * STRIP).min(group.positions.len());
            let (mut first, end) = (position(self.strips.start), position(self.strips.end));
            earlier_strips += group.positions.len().div_ceil(STRIP);
            while first < end {
                // SAFETY: the group has this many positions left.
                first += unsafe {
                    match (end - first, L::REGISTERS >= 32) {
                        (4.., true) => self.strip::<L, 4, 4>(lanes, group, first),
                        (2.., true) => self.strip::<L, 2, 8>(lanes, group, first),
                        // A 3×4 tile and its operands need all 16 registers, and the compiler then spills a sum.
                        (2.., false) => self.strip::<L, 2, 4>(lanes, group, first),
                        _ => self.strip::<L, 1, 8>(lanes, group, first),
                    }
                };
            }
        }
    }
}

impl<T: Real> Convolve<'_, T> {
    /// Computes all channels and images at `POSITIONS` positions of the group, and returns that number.
    #[inline(always)]
    unsafe fn strip<L: Lanes<Scalar = T>, const POSITIONS: usize, const CHANNELS: usize>(
        &self,
        lanes: L,
        group: &Group,
        first: usize,
    ) -> usize {
        for from in (0..self.source.cols).step_by(DEPTH) {
            for channel in (0..self.result.cols).step_by(CHANNELS) {
                for image in (0..self.images).step_by(L::WIDTH) {
                    let depth = from..self.source.cols.min(from + DEPTH);
                    // SAFETY: the caller's contract.
                    unsafe { self.tile::<L, POSITIONS, CHANNELS>(lanes, group, [first, image, channel], depth) };
                }
            }
        }
        POSITIONS
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices are what keeps the sums in registers")]
    unsafe fn tile<L: Lanes<Scalar = T>, const POSITIONS: usize, const CHANNELS: usize>(
        &self,
        lanes: L,
        group: &Group,
        [first, image, channel]: [usize; 3],
        depth: Range<usize>,
    ) {
        let (zero, last) = (lanes.constant(0.0), self.result.cols - 1);
        let mut sums = [[zero; POSITIONS]; CHANNELS];
        // Spare channels repeat the last, and are not stored.
        let mut columns = [0; CHANNELS];
        (0..CHANNELS).for_each(|c| columns[c] = last.min(channel + c) * self.steps.1);
        // SAFETY: the routes hold positions inside the two matrices, and the images fill whole vectors.
        unsafe {
            for (index, &tap) in group.taps.iter().enumerate() {
                let mut rows = [0; POSITIONS];
                for p in 0..POSITIONS {
                    rows[p] = group.sources[(first + p) * group.taps.len() + index] * self.images;
                }
                let mut source = self.source.entry(image, depth.start);
                let mut weights = self.taps[tap].add(depth.start * self.steps.0);
                for _ in depth.clone() {
                    let mut values = [zero; POSITIONS];
                    for p in 0..POSITIONS {
                        values[p] = lanes.load(source.add(rows[p]));
                    }
                    for c in 0..CHANNELS {
                        let weight = lanes.load_splat(weights.add(columns[c]));
                        for p in 0..POSITIONS {
                            sums[c][p] = lanes.mul_add(values[p], weight, sums[c][p]);
                        }
                    }
                    (source, weights) = (source.wrapping_add(self.source.stride), weights.wrapping_add(self.steps.0));
                }
            }
            for p in 0..POSITIONS {
                let row = group.positions[first + p] * self.images + image;
                for c in 0..CHANNELS {
                    if channel + c <= last {
                        let to = self.result.entry(row, channel + c);
                        lanes.store(
                            to,
                            if depth.start > 0 { lanes.add(sums[c][p], lanes.load(to)) } else { sums[c][p] },
                        );
                    }
                }
            }
        }
    }
}

/// One tap's gradient: the dot product of each channel of `source`, shifted, with each channel of `adjoint`.
///
/// # Safety
/// As for [`convolve`].
pub(in crate::cpu) unsafe fn correlate<T: Real>(
    isa: Isa,
    (routes, tap): (&Routes, usize),
    source: Matrix<T>,
    adjoint: Matrix<T>,
    result: Matrix<T>,
) {
    let images = source.rows / routes.window.positions().0;
    suited::<T>(isa, images).run(Correlate { pairs: &routes.pairs[tap], images, source, adjoint, result });
}

/// Only [`correlate`] builds one, under its contract.
struct Correlate<'a, T> {
    pairs: &'a [(usize, usize)],
    images: usize,
    source: Matrix<T>,
    adjoint: Matrix<T>,
    result: Matrix<T>,
}

impl<T: Real> Vectorised<T> for Correlate<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        let mut row = 0;
        while row < self.result.rows {
            // SAFETY: the strip starts inside the result.
            row += unsafe {
                match (self.result.rows - row, L::REGISTERS >= 32) {
                    (5 | 6 | 9.., true) => self.strip::<L, 6, 4>(lanes, row),
                    (2.., true) => self.strip::<L, 4, 4>(lanes, row),
                    (5 | 6 | 9.., false) => self.strip::<L, 6, 2>(lanes, row),
                    (2.., false) => self.strip::<L, 4, 2>(lanes, row),
                    _ => self.strip::<L, 1, 4>(lanes, row),
                }
            };
        }
    }
}

impl<T: Real> Correlate<'_, T> {
    /// Computes `ROWS` rows of the result, and returns that number.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices are what keeps the sums in registers")]
    unsafe fn strip<L: Lanes<Scalar = T>, const ROWS: usize, const COLS: usize>(&self, lanes: L, row: usize) -> usize {
        let (zero, last_row, last_col) = (lanes.constant(0.0), self.result.rows - 1, self.result.cols - 1);
        for col in (0..self.result.cols).step_by(COLS) {
            // Spare rows and columns repeat the last, and so store the same value again.
            let (mut left, mut right) = ([self.source.start; ROWS], [self.adjoint.start; COLS]);
            (0..ROWS).for_each(|i| left[i] = self.source.entry(0, last_row.min(row + i)));
            (0..COLS).for_each(|j| right[j] = self.adjoint.entry(0, last_col.min(col + j)));
            let mut sums = [[zero; COLS]; ROWS];
            // SAFETY: the pairs hold positions inside the two matrices, and the images fill whole vectors.
            unsafe {
                for &(from, to) in self.pairs {
                    // Innermost, so that vectors narrower than a cache line fetch it only once.
                    for image in (0..self.images).step_by(L::WIDTH) {
                        let (from, to) = (from * self.images + image, to * self.images + image);
                        let mut factors = [zero; COLS];
                        for j in 0..COLS {
                            factors[j] = lanes.load(right[j].add(to));
                        }
                        for i in 0..ROWS {
                            let value = lanes.load(left[i].add(from));
                            for j in 0..COLS {
                                sums[i][j] = lanes.mul_add(value, factors[j], sums[i][j]);
                            }
                        }
                    }
                }
                for i in 0..ROWS {
                    for j in 0..COLS {
                        self.result.set(last_row.min(row + i), last_col.min(col + j), lanes.sum(sums[i][j]));
                    }
                }
            }
        }
        ROWS
    }
}
