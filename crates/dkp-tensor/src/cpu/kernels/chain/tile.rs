//! Runs element-wise chains a tile at a time, so that their intermediate values never leave the first-level cache.

use crate::Shape;
use crate::band::Band;
use crate::cpu::grid::Block;
use crate::cpu::kernels::math;
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Lanes, Real, Vectorised};
use crate::ops::{Binary, Unary};
use crate::plan::{Chain, Code, Reduction, Slot};

/// Cache lines in a register's tile: enough to hide the cost of decoding an instruction, and few enough that several
/// registers share the cache.
const TILE_LINES: usize = 80;

/// The cache lines of scratch memory for the chain's registers and for its reads of rows and scalars, widened to vectors.
pub(super) fn scratch_lines(chain: &Chain, reads: usize, domain: Shape) -> usize {
    chain.registers * TILE_LINES + reads * domain.cols
}

/// Where a slot's entries are: (i, j) is at `start + i * row_step + j * col_step`, with i a multiple of the vector
/// width. A step of zero broadcasts, so one loop serves matrices, columns, rows and scalars.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Stream<T> {
    start: *mut T,
    row_step: usize,
    col_step: usize,
    /// Registers hold only the current tile.
    is_register: bool,
}

// SAFETY: streams are kept between runs only to reuse their vector's capacity; each run makes its own afresh.
unsafe impl<T> Send for Stream<T> {}

impl<T> Stream<T> {
    #[inline(always)]
    fn at(self, tile: Tile) -> Self {
        let offset = if self.is_register { 0 } else { tile.row * self.row_step + tile.col * self.col_step };
        Self { start: self.start.wrapping_add(offset), ..self }
    }

    #[inline(always)]
    fn entry(self, row: usize, col: usize) -> *mut T {
        self.start.wrapping_add(row * self.row_step + col * self.col_step)
    }
}

#[derive(Clone, Copy)]
struct Tile {
    row: usize,
    col: usize,
    rows: usize,
    cols: usize,
}

/// One thread's reusable lists.
pub(in crate::cpu) struct Workspace<T> {
    streams: Vec<Stream<T>>,
    /// Whole-matrix sums, by the write that they go to.
    sums: Vec<f64>,
}

impl<T> Workspace<T> {
    pub fn new() -> Self {
        Self { streams: Vec::new(), sums: Vec::new() }
    }

    pub(super) fn sum(&self, write: usize) -> f64 {
        self.sums[write]
    }
}

pub(super) unsafe fn execute<T: Real>(
    isa: Isa,
    chain: &Chain,
    block: &Block,
    reads: impl Iterator<Item = Matrix<T>>,
    writes: impl ExactSizeIterator<Item = Matrix<T>>,
    scratch: *mut T,
    workspace: &mut Workspace<T>,
) {
    let on_its_side = chain.domain.rows == 1;
    let domain = if on_its_side { chain.domain.transposed() } else { chain.domain };
    let tile_lines = block.rows.len().div_ceil(T::LINE).div_ceil(block.rows.len().div_ceil(TILE_LINES * T::LINE));
    let (tile_rows, tile_cols) = (tile_lines * T::LINE, TILE_LINES / tile_lines);

    let Workspace { streams, sums } = workspace;
    streams.clear();
    sums.clear();
    sums.resize(writes.len(), 0.0);
    let mut widened = scratch.wrapping_add(chain.registers * TILE_LINES * T::LINE);
    let stream = |start, row_step, col_step| Stream { start, row_step, col_step, is_register: false };
    for read in reads.map(|read| if on_its_side { read.upright() } else { read }) {
        if read.rows == domain.rows {
            streams.push(stream(read.start, 1, if read.cols == 1 { 0 } else { read.stride }));
            continue;
        }
        streams.push(stream(widened, 0, if read.cols == 1 { 0 } else { T::LINE }));
        let lines = Matrix { start: widened, rows: T::LINE, cols: read.cols, stride: T::LINE };
        for col in if read.cols == 1 { 0..1 } else { block.cols.clone() } {
            // SAFETY: the scratch memory has a cache line for each column of each read.
            unsafe { lines.column_mut(col).fill(read.get(0, col)) };
        }
        widened = widened.wrapping_add(T::LINE * read.cols);
    }
    let first_write = streams.len();
    streams.extend(writes.map(|write| stream(write.start, 1, if write.cols == 1 { 0 } else { write.stride })));
    let first_register = streams.len();
    streams.extend((0..chain.registers).map(|register| Stream {
        is_register: true,
        ..stream(scratch.wrapping_add(register * TILE_LINES * T::LINE), 1, tile_rows)
    }));
    for instruction in &chain.instructions {
        if let (Code::Reduce(kind), Slot::Write(index)) = (instruction.code, instruction.result) {
            let result = Matrix { start: streams[first_write + index].start, rows: 0, cols: 1, stride: 0 };
            let padded = block.rows.start..block.rows.end.next_multiple_of(T::LINE);
            // SAFETY: x
            unsafe {
                match kind {
                    Reduction::RowSums => result.entries_mut(padded, 0).fill(T::zeroed()),
                    Reduction::RowMax => result.entries_mut(padded, 0).fill(T::narrow(f64::NEG_INFINITY)),
                    Reduction::ColumnSums => result.entries_mut(block.cols.clone(), 0).fill(T::zeroed()),
                    _ => {}
                }
            }
        }
    }
    isa.run(Run { chain, streams, sums, first_write, first_register, block, tile_rows, tile_cols, on_its_side });
}

/// A chain with its streams. Only [`execute`] builds one, under its contract.
struct Run<'a, T> {
    chain: &'a Chain,
    streams: &'a [Stream<T>],
    sums: &'a mut [f64],
    first_write: usize,
    first_register: usize,
    block: &'a Block,
    tile_rows: usize,
    tile_cols: usize,
    on_its_side: bool,
}

impl<T: Real> Run<'_, T> {
    /// The first row to compute in the tiles that start at `col`. Whatever is skipped above it is set to zero.
    #[inline(always)]
    fn top(&self, col: usize) -> usize {
        let rows = &self.block.rows;
        let top =
            if self.chain.lower_only { (col / T::LINE * T::LINE).clamp(rows.start, rows.end) } else { rows.start };
        for instruction in
            self.chain.instructions.iter().filter(|line| top > rows.start && !matches!(line.code, Code::Reduce(_)))
        {
            let Slot::Write(index) = instruction.result else { continue };
            let stream = self.streams[self.first_write + index];
            let written = Matrix { start: stream.start, rows: 0, cols: 0, stride: stream.col_step };
            // SAFETY: the write has the chain's shape, and `top` lies inside it.
            unsafe {
                written.block(rows.start..top, col..self.block.cols.end.min(col + self.tile_cols)).fill(T::zeroed())
            };
        }
        top
    }
}

impl<T: Real> Vectorised<T> for Run<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        let index = |slot| match slot {
            Slot::Read(index) => index,
            Slot::Write(index) => self.first_write + index,
            Slot::Register(index) => self.first_register + index,
        };
        let block = self.block;
        for col in block.cols.clone().step_by(self.tile_cols) {
            let top = self.top(col);
            for row in (top..block.rows.end).step_by(self.tile_rows) {
                let (rows, cols) = (self.tile_rows.min(block.rows.end - row), self.tile_cols.min(block.cols.end - col));
                let tile = Tile { row, col, rows, cols };
                for instruction in &self.chain.instructions {
                    let [a, b, c] = instruction.operands;
                    let operands = [
                        self.streams[index(a)].at(tile),
                        self.streams[index(b)].at(tile),
                        self.streams[index(c)].at(tile),
                    ];
                    let result = index(instruction.result);
                    // SAFETY: the tile lies inside every stream, whose columns are padded to whole vectors.
                    unsafe {
                        match instruction.code {
                            Code::Reduce(kind) => reduce(
                                lanes,
                                kind,
                                tile,
                                operands[0],
                                self.streams[result],
                                &mut self.sums[result - self.first_write],
                            ),
                            Code::Mask(band) if self.on_its_side => {
                                mask(lanes, band.transposed(), tile, operands[0], self.streams[result].at(tile))
                            }
                            code => apply(lanes, code, tile, operands, self.streams[result].at(tile)),
                        }
                    }
                }
            }
        }
    }
}

/// Applies an element-wise instruction to a tile. The result may be one of the operands.
#[inline(always)]
unsafe fn apply<L: Lanes>(
    lanes: L,
    code: Code,
    tile: Tile,
    [a, b, c]: [Stream<L::Scalar>; 3],
    result: Stream<L::Scalar>,
) {
    macro_rules! each_vector {
        ($($name:ident),* => $value:expr) => {
            for col in 0..tile.cols {
                $(let mut $name = ($name.entry(0, col), $name.row_step * L::WIDTH);)*
                let mut to = result.entry(0, col);
                for _ in 0..tile.rows.div_ceil(L::WIDTH) {
                    {
                        $(let $name = lanes.load($name.0);)*
                        lanes.store(to, $value);
                    }
                    $($name.0 = $name.0.wrapping_add($name.1);)*
                    to = to.wrapping_add(L::WIDTH);
                }
            }
        };
    }
    let zero = lanes.constant(0.0);
    // SAFETY: the caller's contract.
    unsafe {
        match code {
            Code::Copy | Code::Reduce(_) => each_vector!(a => a),
            Code::MulAdd => each_vector!(a, b, c => lanes.mul_add(a, b, c)),
            Code::Select => each_vector!(a, b, c => lanes.select(lanes.less(zero, a), b, c)),
            Code::Mask(band) => mask(lanes, band, tile, a, result),
            Code::Unary(Unary::Square) => each_vector!(a => lanes.mul(a, a)),
            Code::Unary(Unary::Sqrt) => each_vector!(a => lanes.sqrt(a)),
            Code::Unary(Unary::Abs) => each_vector!(a => lanes.abs(a)),
            Code::Unary(Unary::Exp) => each_vector!(a => math::exp(lanes, a)),
            Code::Unary(Unary::Acos) => each_vector!(a => math::acos(lanes, a)),
            Code::Binary(Binary::Add) => each_vector!(a, b => lanes.add(a, b)),
            Code::Binary(Binary::Sub) => each_vector!(a, b => lanes.sub(a, b)),
            Code::Binary(Binary::Mul) => each_vector!(a, b => lanes.mul(a, b)),
            Code::Binary(Binary::Div) => each_vector!(a, b => lanes.div(a, b)),
            Code::Binary(Binary::Max) => each_vector!(a, b => prefer(lanes, lanes.less(a, b), a, b)),
            Code::Binary(Binary::Min) => each_vector!(a, b => prefer(lanes, lanes.less(b, a), a, b)),
            Code::Binary(Binary::Less) => {
                each_vector!(a, b => lanes.select(lanes.less(a, b), lanes.constant(1.0), zero))
            }
            Code::Unary(function) => each_entry(tile, [a, a], result, &|x, _| function.apply(x)),
            Code::Binary(binary) => each_entry(tile, [a, b], result, &|x, y| binary.apply(x, y)),
        }
    }
}

/// b where it wins or is NaN, and otherwise a.
#[inline(always)]
fn prefer<L: Lanes>(lanes: L, b_wins: L::Mask, a: L::Vector, b: L::Vector) -> L::Vector {
    lanes.select(lanes.equal(b, b), lanes.select(b_wins, b, a), b)
}

/// For the functions that have no vector form. They are only met on short vectors.
#[inline(never)]
unsafe fn each_entry<T: Real>(
    tile: Tile,
    [a, b]: [Stream<T>; 2],
    result: Stream<T>,
    function: &dyn Fn(f64, f64) -> f64,
) {
    for col in 0..tile.cols {
        for row in 0..tile.rows {
            // SAFETY: the caller's contract.
            unsafe {
                *result.entry(row, col) =
                    T::narrow(function((*a.entry(row, col)).widen(), (*b.entry(row, col)).widen()))
            };
        }
    }
}

#[inline(always)]
unsafe fn mask<L: Lanes>(lanes: L, band: Band, tile: Tile, from: Stream<L::Scalar>, result: Stream<L::Scalar>) {
    let (zero, width) = (lanes.constant(0.0), lanes.constant(L::WIDTH as f64));
    for col in 0..tile.cols {
        let kept = band.rows(tile.col + col, tile.row + tile.rows);
        let [start, end] = [kept.start, kept.end].map(|row| row.saturating_sub(tile.row) as f64);
        let (start, end, mut index) = (lanes.constant(start), lanes.constant(end), lanes.ramp());
        for row in (0..tile.rows).step_by(L::WIDTH) {
            // SAFETY: the caller's contract.
            unsafe {
                let value = lanes.select(lanes.less(index, end), lanes.load(from.entry(row, col)), zero);
                lanes.store(result.entry(row, col), lanes.select(lanes.less(index, start), zero, value));
            }
            index = lanes.add(index, width);
        }
    }
}

/// Folds a tile into `result`, which is the whole output and not just the tile's part of it.
#[inline(always)]
unsafe fn reduce<L: Lanes>(
    lanes: L,
    kind: Reduction,
    tile: Tile,
    from: Stream<L::Scalar>,
    result: Stream<L::Scalar>,
    sum: &mut f64,
) {
    let zero = lanes.constant(0.0);
    // SAFETY: the caller's contract.
    unsafe {
        if matches!(kind, Reduction::RowSums | Reduction::RowMax) {
            for col in 0..tile.cols {
                for row in (0..tile.rows).step_by(L::WIDTH) {
                    let (to, value) = (result.start.add(tile.row + row), lanes.load(from.entry(row, col)));
                    let so_far = lanes.load(to);
                    lanes.store(
                        to,
                        match kind {
                            Reduction::RowSums => lanes.add(so_far, value),
                            _ => prefer(lanes, lanes.less(so_far, value), so_far, value),
                        },
                    );
                }
            }
            return;
        }
        let last = (tile.rows - 1) / L::WIDTH * L::WIDTH;
        let not_padding = lanes.less(lanes.ramp(), lanes.constant((tile.rows - last) as f64));
        let mut tile_sum = zero;
        for col in 0..tile.cols {
            // Two running sums hide the latency of the additions.
            let mut pair = (lanes.select(not_padding, lanes.load(from.entry(last, col)), zero), zero);
            for row in (0..last).step_by(L::WIDTH) {
                pair = (pair.1, lanes.add(pair.0, lanes.load(from.entry(row, col))));
            }
            let column_sum = lanes.add(pair.0, pair.1);
            if kind == Reduction::FiniteCheck {
                let value = lanes.select(not_padding, lanes.load(from.entry(last, col)), zero);
                tile_sum = lanes.mul_add(value, zero, tile_sum);
                for row in (0..last).step_by(L::WIDTH) {
                    tile_sum = lanes.mul_add(lanes.load(from.entry(row, col)), zero, tile_sum);
                }
            } else if kind == Reduction::Sum {
                tile_sum = lanes.add(tile_sum, column_sum);
            } else {
                *result.start.add(tile.col + col) += lanes.sum(column_sum);
            }
        }
        if kind != Reduction::ColumnSums {
            *sum += lanes.sum(tile_sum).widen();
        }
    }
}
