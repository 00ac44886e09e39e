//! Runs a chain's code on one small block of entries, which stays in vector registers from the first action to the last.
//!
//! Everything here is inlined and every loop has a constant length, which is what keeps the block in registers.

use super::code::{Action, Routine, StreamId};
use super::stream::{SPILL_LINES, Stream};
use crate::band::Band;
use crate::cpu::kernels::math;
use crate::cpu::simd::{Lanes, Real};
use crate::ops::{Binary, Unary};

/// `VECTORS` vectors down each of `COLS` columns, from (`row`, `col`). Only its last vectors can reach into padding.
pub(super) struct Accumulator<L: Lanes, const VECTORS: usize, const COLS: usize> {
    lanes: L,
    values: [[L::Vector; VECTORS]; COLS],
    row: usize,
    col: usize,
    /// The rows from `row` to the end of the tile.
    rows_left: usize,
}

#[allow(clippy::needless_range_loop, reason = "constant indices are what keeps the values in registers")]
impl<L: Lanes, const VECTORS: usize, const COLS: usize> Accumulator<L, VECTORS, COLS> {
    #[inline(always)]
    pub fn new(lanes: L, row: usize, col: usize, bottom: usize) -> Self {
        Self { lanes, values: [[lanes.constant(0.0); VECTORS]; COLS], row, col, rows_left: bottom - row }
    }

    /// # Safety
    /// The block lies inside every stream, padding included, and the streams are those that the routine names.
    #[inline(always)]
    pub unsafe fn run(mut self, routine: &Routine, streams: &[Stream<L::Scalar>]) {
        let (lanes, row, col) = (self.lanes, self.row, self.col);
        let zero = lanes.constant(0.0);
        let stream = |id: StreamId| &streams[id as usize];

        // `update!(x, a, b => value)` sets each vector x of the block to `value`, in which the stream ids a and b stand
        // for their vectors. It makes one loop for each way that the streams can be splats or not.
        macro_rules! update {
            ($x:pat $(, $id:ident)* => $value:expr) => { update!(@split [$($id)*] [$($id)*] $x => $value) };
            (@split [$first:ident $($rest:ident)*] $all:tt $x:pat => $value:expr) => {
                if stream($first).is_splat {
                    let $first = stream($first).at::<true>(row, col);
                    update!(@split [$($rest)*] $all $x => $value)
                } else {
                    let $first = stream($first).at::<false>(row, col);
                    update!(@split [$($rest)*] $all $x => $value)
                }
            };
            (@split [] [$($id:ident)*] $x:pat => $value:expr) => {
                for c in 0..COLS {
                    for v in 0..VECTORS {
                        let $x = self.values[c][v];
                        $(let $id = $id.load(lanes, v, c);)*
                        self.values[c][v] = $value;
                    }
                }
            };
        }

        for action in &routine.actions {
            // SAFETY: the caller's contract.
            unsafe {
                match *action {
                    Action::Load(a) => update!(_, a => a),
                    Action::Store(a) => self.store(stream(a)),
                    Action::Product { left, right, inner, transpose_right } => {
                        self.product(stream(left), stream(right), inner.into(), transpose_right);
                    }
                    Action::Add(a) => update!(x, a => lanes.add(x, a)),
                    Action::Sub(a) => update!(x, a => lanes.sub(x, a)),
                    Action::SubFrom(a) => update!(x, a => lanes.sub(a, x)),
                    Action::Mul(a) => update!(x, a => lanes.mul(x, a)),
                    Action::Div(a) => update!(x, a => lanes.div(x, a)),
                    Action::DivInto(a) => update!(x, a => lanes.div(a, x)),
                    Action::Max(a) => update!(x, a => prefer(lanes, lanes.less(x, a), x, a)),
                    Action::Min(a) => update!(x, a => prefer(lanes, lanes.less(a, x), x, a)),
                    Action::Less(a) => update!(x, a => lanes.select(lanes.less(x, a), lanes.constant(1.0), zero)),
                    Action::MulAdd(a, b) => update!(x, a, b => lanes.mul_add(x, a, b)),
                    Action::AddMul(a, b) => update!(x, a, b => lanes.mul_add(a, b, x)),
                    Action::Select(a, b) => update!(x, a, b => lanes.select(lanes.less(zero, x), a, b)),
                    Action::Mask(band) => self.mask(band),
                    Action::Square => update!(x => lanes.mul(x, x)),
                    Action::Sqrt => update!(x => lanes.sqrt(x)),
                    Action::Abs => update!(x => lanes.abs(x)),
                    Action::Function(function) => self.apply(function),
                    Action::GammaSlope(a) => self.gamma_slope(stream(a)),
                    Action::RowSums(a) => self.fold_rows::<false>(stream(a)),
                    Action::RowMax(a) => self.fold_rows::<true>(stream(a)),
                    Action::ColumnSums(a) => self.add_to_column_sums::<false>(stream(a)),
                    Action::FiniteCheck(a) => self.add_to_column_sums::<true>(stream(a)),
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store(&self, to: &Stream<L::Scalar>) {
        let to = to.at::<false>(self.row, self.col);
        for c in 0..COLS {
            for v in 0..VECTORS {
                // SAFETY: the caller's contract.
                unsafe { to.store(self.lanes, v, c, self.values[c][v]) };
            }
        }
    }

    #[inline(always)]
    unsafe fn product(&mut self, left: &Stream<L::Scalar>, right: &Stream<L::Scalar>, inner: usize, transposed: bool) {
        let lanes = self.lanes;
        let (right_step, right_stride) = if transposed { (right.stride, 1) } else { (1, right.stride) };
        let mut left_at = left.matrix().entry(self.row, 0);
        let mut right_at = right.matrix().start.wrapping_add(self.col * right_stride);
        self.values = [[lanes.constant(0.0); VECTORS]; COLS];
        for _ in 0..inner {
            for c in 0..COLS {
                for v in 0..VECTORS {
                    // SAFETY: the caller's contract; the left operand has the block's rows, and the right its columns.
                    let (a, b) = unsafe {
                        (lanes.load(left_at.add(v * L::WIDTH)), lanes.load_splat(right_at.add(c * right_stride)))
                    };
                    self.values[c][v] = lanes.mul_add(a, b, self.values[c][v]);
                }
            }
            left_at = left_at.wrapping_add(left.stride);
            right_at = right_at.wrapping_add(right_step);
        }
    }

    /// Keeps the entries (i, j) whose i − j lies inside the band.
    #[inline(always)]
    fn mask(&mut self, band: Band) {
        let lanes = self.lanes;
        let zero = lanes.constant(0.0);
        let first = self.row as isize - self.col as isize;
        let is_all_below = first >= COLS as isize;
        let is_all_above = first + (VECTORS * L::WIDTH) as isize <= 0;
        if is_all_below || is_all_above {
            let is_kept = if is_all_below { !band.is_upper() } else { !band.is_lower() };
            if !is_kept {
                self.values = [[zero; VECTORS]; COLS];
            }
            return;
        }
        let least = lanes.constant(if band.is_lower() { band.low.into() } else { f64::NEG_INFINITY });
        let most = lanes.constant(if band.is_upper() { band.high.into() } else { f64::INFINITY });
        let of_first_vector = lanes.add(lanes.ramp(), lanes.constant(first as f64));
        for c in 0..COLS {
            for v in 0..VECTORS {
                let difference = lanes.add(of_first_vector, lanes.constant((v * L::WIDTH) as f64 - c as f64));
                let value = lanes.select(lanes.less(difference, least), zero, self.values[c][v]);
                self.values[c][v] = lanes.select(lanes.less(most, difference), zero, value);
            }
        }
    }

    /// A function too long to be written out for every vector, which is applied in a loop over a copy.
    #[inline(always)]
    fn apply(&mut self, function: Unary) {
        let lanes = self.lanes;
        let mut copy = self.values;
        match function {
            Unary::Exp => {
                for vector in copy.as_flattened_mut() {
                    *vector = math::exp(lanes, *vector);
                }
            }
            Unary::Acos => {
                for vector in copy.as_flattened_mut() {
                    *vector = math::acos(lanes, *vector);
                }
            }
            _ => {
                let entries = bytemuck::cast_slice_mut(copy.as_flattened_mut());
                each_entry::<L::Scalar>(entries, VECTORS * L::WIDTH, self.rows_left, &|x, _, _| function.apply(x));
            }
        }
        self.values = copy;
    }

    #[inline(always)]
    unsafe fn gamma_slope(&mut self, draws: &Stream<L::Scalar>) {
        let first = draws.at::<false>(self.row, self.col).address::<L>(0, 0);
        let part = crate::cpu::matrix::Matrix { start: first, ..draws.matrix() };
        // SAFETY: the caller's contract.
        let draw = |row: usize, col: usize| unsafe { part.get(if draws.is_splat { 0 } else { row }, col).widen() };
        let mut copy = self.values;
        let entries = bytemuck::cast_slice_mut(copy.as_flattened_mut());
        let slope = |shape: f64, row: usize, col: usize| Binary::GammaSlope.apply(shape, draw(row, col));
        each_entry::<L::Scalar>(entries, VECTORS * L::WIDTH, self.rows_left, &slope);
        self.values = copy;
    }

    /// Folds each row into `result`, by the maximum or the sum.
    #[inline(always)]
    unsafe fn fold_rows<const MAXIMUM: bool>(&self, result: &Stream<L::Scalar>) {
        let lanes = self.lanes;
        let result = result.at::<false>(self.row, 0);
        for v in 0..VECTORS {
            // SAFETY: the caller's contract.
            let mut so_far = unsafe { result.load(lanes, v, 0) };
            for c in 0..COLS {
                let value = self.values[c][v];
                so_far = if MAXIMUM {
                    prefer(lanes, lanes.less(so_far, value), so_far, value)
                } else {
                    lanes.add(so_far, value)
                };
            }
            // SAFETY: the caller's contract.
            unsafe { result.store(lanes, v, 0, so_far) };
        }
    }

    /// Adds each column, or zero times it, to its vector of `sums`.
    #[inline(always)]
    unsafe fn add_to_column_sums<const TIMES_ZERO: bool>(&self, sums: &Stream<L::Scalar>) {
        const { assert!(VECTORS * COLS <= SPILL_LINES) };
        let lanes = self.lanes;
        let zero = lanes.constant(0.0);
        let sums = sums.at::<false>(0, 0);
        let rows_in_last = (self.rows_left - (VECTORS - 1) * L::WIDTH).min(L::WIDTH);
        let is_not_padding = lanes.less(lanes.ramp(), lanes.constant(f64::from(rows_in_last as u8)));
        for c in 0..COLS {
            // SAFETY: the caller's contract.
            let mut sum = unsafe { sums.load(lanes, 0, c) };
            for v in 0..VECTORS {
                let value = self.values[c][v];
                let value = if v + 1 == VECTORS { lanes.select(is_not_padding, value, zero) } else { value };
                sum = if TIMES_ZERO { lanes.mul_add(value, zero, sum) } else { lanes.add(sum, value) };
            }
            // SAFETY: the caller's contract.
            unsafe { sums.store(lanes, 0, c, sum) };
        }
    }
}

/// b where it wins or is NaN, and otherwise a.
#[inline(always)]
fn prefer<L: Lanes>(lanes: L, b_wins: L::Mask, a: L::Vector, b: L::Vector) -> L::Vector {
    lanes.select(lanes.equal(b, b), lanes.select(b_wins, b, a), b)
}

/// Replaces each x in the first `rows` of each column by `function(x, row, col)`, for functions with no vector form.
#[inline(never)]
fn each_entry<T: Real>(entries: &mut [T], height: usize, rows: usize, function: &dyn Fn(f64, usize, usize) -> f64) {
    for (col, column) in entries.chunks_mut(height).enumerate() {
        for (row, entry) in column.iter_mut().take(rows).enumerate() {
            *entry = T::narrow(function(entry.widen(), row, col));
        }
    }
}
