//! The Cholesky factorisation: by panels for a small matrix, and by blocks of those for a large one.

use super::copy;
use super::factoriser::Indefinite;
use super::panel::{PANEL, Weights, substitute, subtract_product};
use super::product::{Multiply, Operand, Update};
use super::tiling::{LINE_NANOS, Temporary, product_nanos};
use crate::band::Band;
use crate::cpu::grid::{Block, Cuts, tile_count};
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Real};
use crate::{Jitter, Shape, jitter};
use std::ops::Range;

/// The side of a block. It is one pass of a product, and its rows of a column fill whole cache lines.
const BLOCK: usize = 128;
/// The rows in a tile of a triangular solve, and in a tile of an update.
const SOLVE_ROWS: usize = 96;
const UPDATE_ROWS: usize = 256;

/// Copies `from` to `work` with each of `shares` of jitter in turn, until `factorise` succeeds on it.
pub(super) unsafe fn with_least_jitter<T: Real>(
    from: Matrix<T>,
    work: Matrix<f64>,
    shares: &[f64],
    factorise: impl Fn() -> bool,
) -> Result<Jitter, Indefinite> {
    // SAFETY: the module's contract.
    unsafe {
        for &share in shares {
            copy_lower(from, work, 0..from.cols);
            if share > 0.0 {
                let mean = (0..from.rows).map(|i| from.get(i, i).widen()).sum::<f64>() / from.rows as f64;
                for i in 0..work.rows {
                    work.set(i, i, work.get(i, i) + jitter::amount(share, mean));
                }
            }
            if factorise() {
                return Ok(Jitter::of_one(share));
            }
        }
        let is_finite = |col: usize| from.entries(col..from.rows, col).iter().all(|x| x.widen().is_finite());
        Err(Indefinite { finite: (0..from.cols).all(is_finite) })
    }
}

/// Copies `cols` of the lower triangle, with zeros above it.
unsafe fn copy_lower<T: Real>(from: Matrix<T>, to: Matrix<f64>, cols: Range<usize>) {
    for col in cols {
        // SAFETY: the module's contract.
        let (source, (above, below)) =
            unsafe { (from.entries(col..from.rows, col), to.column_mut(col).split_at_mut(col)) };
        above.fill(0.0);
        below.iter_mut().zip(source).for_each(|(to, from)| *to = from.widen());
    }
}

/// Overwrites a lower triangle with its factor, a panel at a time, and says whether there is one.
pub(super) unsafe fn factorise(isa: Isa, matrix: Matrix<f64>) -> bool {
    let side = matrix.rows;
    for start in (0..side).step_by(PANEL) {
        let end = side.min(start + PANEL);
        // SAFETY: the module's contract; all parts lie inside the matrix, and start on cache lines.
        unsafe {
            subtract_earlier_columns(isa, matrix.block(start..side, 0..end), matrix.block(start..end, 0..start));
            let Some(weights) = factorise_corner(matrix.block(start..end, start..end)) else { return false };
            if end < side {
                substitute::<true>(isa, &weights, matrix.block(end..side, start..end));
            }
        }
    }
    true
}

/// With `rows` = [X B], where X is as wide as `factor_rows` = L, replaces B by B − X Lᵀ.
unsafe fn subtract_earlier_columns(isa: Isa, rows: Matrix<f64>, factor_rows: Matrix<f64>) {
    let done = factor_rows.cols;
    let left = Operand::new(rows.block(0..rows.rows, 0..done), false, Band::FULL);
    let right = Operand::new(factor_rows, true, Band::FULL);
    // SAFETY: the caller's contract.
    unsafe { subtract_product(isa, left, right, rows.block(0..rows.rows, done..rows.cols)) }
}

/// Factorises a square of at most one panel, and returns the weights that solve the rows below it.
#[allow(clippy::needless_range_loop, reason = "the indices are those of the equations")]
unsafe fn factorise_corner(corner: Matrix<f64>) -> Option<Weights> {
    // A narrow corner is filled up with the identity, so that every loop has a fixed length.
    let mut columns: Weights = std::array::from_fn(|j| std::array::from_fn(|i| f64::from(i == j)));
    for j in 0..corner.cols {
        // SAFETY: the caller's contract.
        (j..corner.rows).for_each(|i| columns[j][i] = unsafe { corner.get(i, j) });
    }
    let mut weights = [[0.0; PANEL]; PANEL];
    for j in 0..PANEL {
        let pivot = columns[j][j];
        if !(pivot > 0.0 && pivot < f64::INFINITY) {
            return None;
        }
        // The update needs only 1/pivot, so it need not wait for the square root.
        let (reciprocal, root) = (1.0 / pivot, pivot.sqrt());
        columns[j][j] = root;
        weights[j][j] = root * reciprocal;
        for k in j + 1..PANEL {
            let share = columns[j][k] * reciprocal;
            for i in k..PANEL {
                columns[k][i] -= share * columns[j][i];
            }
            columns[j][k] = share * root;
            weights[j][k] = -share * root;
        }
    }
    for j in 0..corner.cols {
        // SAFETY: the caller's contract.
        (0..corner.rows).for_each(|i| unsafe { corner.set(i, j, columns[j][i]) });
    }
    Some(weights)
}

/// Replaces `rows` = B by B L⁻ᵀ, for a factor L that is a whole number of panels wide.
#[allow(clippy::needless_range_loop, reason = "the indices are those of the equations")]
unsafe fn solve_rows(isa: Isa, factor: Matrix<f64>, rows: Matrix<f64>) {
    for start in (0..factor.cols).step_by(PANEL) {
        let end = start + PANEL;
        let mut weights = [[0.0; PANEL]; PANEL];
        // SAFETY: the caller's contract.
        unsafe {
            subtract_earlier_columns(isa, rows.block(0..rows.rows, 0..end), factor.block(start..end, 0..start));
            for j in 0..PANEL {
                weights[j][j] = 1.0 / factor.get(start + j, start + j);
                (j + 1..PANEL).for_each(|k| weights[j][k] = -factor.get(start + k, start + j));
            }
            substitute::<true>(isa, &weights, rows.block(0..rows.rows, start..end));
        }
    }
}

/// What the tiles of one stage do. A number is the first column of a block.
#[derive(Clone, Copy)]
enum Stage {
    /// Copies the matrix, in double precision.
    Load,
    /// Factorises a block on the diagonal.
    Diagonal(usize),
    /// Solves the rows below that block.
    Below(usize),
    /// Subtracts those rows' products from all that is left.
    Update(usize),
    /// Starts again on one thread, with jitter, if a block had no factor.
    Retry,
    /// Rounds the factor to single precision.
    Store,
}

impl Stage {
    fn does_arithmetic(self) -> bool {
        matches!(self, Self::Diagonal(_) | Self::Below(_) | Self::Update(_))
    }
}

/// The right-looking factorisation of a large matrix. Its tiles grow as the cube of its side, so they are not stored.
pub(in crate::cpu) struct BlockedCholesky {
    side: usize,
    is_double: bool,
    copied_columns: Cuts,
}

impl BlockedCholesky {
    pub fn new(side: usize, is_double: bool) -> Self {
        let copied_columns = Cuts::new(side, 1, tile_count(copy_nanos(side.saturating_mul(side))));
        Self { side, is_double, copied_columns }
    }

    /// The stages that do arithmetic: three for each block but the last, which has nothing below it.
    fn elimination_stages(&self) -> usize {
        3 * self.side.div_ceil(BLOCK) - 2
    }

    fn stage(&self, index: usize) -> Stage {
        match index.checked_sub(1) {
            None => Stage::Load,
            Some(index) if index < self.elimination_stages() => {
                let start = index / 3 * BLOCK;
                [Stage::Diagonal(start), Stage::Below(start), Stage::Update(start)][index % 3]
            }
            Some(index) if index == self.elimination_stages() => Stage::Retry,
            Some(_) => Stage::Store,
        }
    }

    fn all_stages(&self) -> impl Iterator<Item = Stage> {
        let others = if self.is_double { 2 } else { 3 };
        (0..self.elimination_stages() + others).map(|index| self.stage(index))
    }

    /// The first column of each block after the one at `start`, with the number of tiles that update it.
    fn later_blocks(&self, start: usize) -> impl Iterator<Item = (usize, usize)> {
        (start + BLOCK..self.side).step_by(BLOCK).map(|col| (col, (self.side - col).div_ceil(UPDATE_ROWS)))
    }

    fn tiles(&self, stage: Stage) -> usize {
        match stage {
            Stage::Load | Stage::Store => self.copied_columns.count,
            Stage::Diagonal(_) | Stage::Retry => 1,
            Stage::Below(start) => (self.side - start - BLOCK).div_ceil(SOLVE_ROWS),
            Stage::Update(start) => self.later_blocks(start).map(|(_, tiles)| tiles).sum(),
        }
    }

    /// The part of the matrix that a tile writes.
    fn block(&self, stage: Stage, mut tile: usize) -> Block {
        let strip = |start: usize, length: usize| start..self.side.min(start + length);
        match stage {
            Stage::Load | Stage::Store => Block { rows: 0..self.side, cols: self.copied_columns.piece(tile) },
            Stage::Retry => Block { rows: 0..self.side, cols: 0..self.side },
            Stage::Diagonal(start) => Block { rows: strip(start, BLOCK), cols: strip(start, BLOCK) },
            Stage::Below(start) => {
                Block { rows: strip(start + BLOCK + tile * SOLVE_ROWS, SOLVE_ROWS), cols: strip(start, BLOCK) }
            }
            Stage::Update(start) => {
                for (col, tiles) in self.later_blocks(start) {
                    if tile < tiles {
                        return Block { rows: strip(col + tile * UPDATE_ROWS, UPDATE_ROWS), cols: strip(col, BLOCK) };
                    }
                    tile -= tiles;
                }
                unreachable!("a stage is asked only for its own tiles")
            }
        }
    }

    fn nanos(&self, stage: Stage) -> f64 {
        let rows_below = |start: usize| (self.side - start - BLOCK) as f64;
        let entries = match stage {
            Stage::Load | Stage::Store => return copy_nanos(self.side.saturating_mul(self.side)),
            Stage::Retry => return 0.0,
            Stage::Diagonal(_) => (BLOCK * BLOCK) as f64,
            Stage::Below(start) => rows_below(start) * BLOCK as f64,
            Stage::Update(start) => rows_below(start).powi(2) / 2.0,
        };
        product_nanos(2.0 * entries * BLOCK as f64, f64::LINE)
    }

    pub fn stages(&self) -> Vec<(usize, f64)> {
        self.all_stages().map(|stage| (self.tiles(stage), self.nanos(stage))).collect()
    }

    /// A flag that is one once a block has failed and zero until then; and in single precision, the working copy.
    pub fn temporaries(&self) -> Vec<Temporary> {
        let mut temporaries = vec![Temporary { shape: Shape::SCALAR, is_double: true }];
        if !self.is_double {
            temporaries.push(Temporary { shape: Shape { rows: self.side, cols: self.side }, is_double: true });
        }
        temporaries
    }

    /// Runs one tile. The stage that ends the factorisation returns its jitter, and all others none.
    ///
    /// # Safety
    /// The module's contract, for the tile; all tiles of earlier stages have run.
    pub unsafe fn run<T: Real>(
        &self,
        isa: Isa,
        (stage, tile): (usize, usize),
        from: Matrix<T>,
        to: Matrix<T>,
        temporary: impl Fn(usize) -> Matrix<T>,
    ) -> Result<Jitter, Indefinite> {
        let has_failed = temporary(0).as_double();
        let work = if T::IS_DOUBLE { to } else { temporary(1) }.as_double();
        let stage = self.stage(stage);
        let block = &self.block(stage, tile);
        // SAFETY: the caller's contract. A stage's tiles write apart, and read only what earlier stages wrote.
        unsafe {
            match stage {
                Stage::Load => {
                    copy_lower(from, work, block.cols.clone());
                    if tile == 0 {
                        has_failed.set(0, 0, 0.0);
                    }
                }
                Stage::Store => copy::convert(work.tile(block), to.tile(block)),
                Stage::Retry if has_failed.get(0, 0) == 0.0 => return Ok(Jitter::of_one(0.0)),
                Stage::Retry => {
                    return with_least_jitter(from, work, &jitter::SHARES[1..], || self.run_alone(isa, work));
                }
                _ if has_failed.get(0, 0) != 0.0 => {}
                stage => {
                    if !eliminate(isa, stage, block, work) {
                        has_failed.set(0, 0, 1.0);
                    }
                }
            }
        }
        Ok(Jitter::default())
    }

    unsafe fn run_alone(&self, isa: Isa, work: Matrix<f64>) -> bool {
        self.all_stages().filter(|stage| stage.does_arithmetic()).all(|stage| {
            // SAFETY: the caller's contract.
            (0..self.tiles(stage)).all(|tile| unsafe { eliminate(isa, stage, &self.block(stage, tile), work) })
        })
    }
}

fn copy_nanos(entries: usize) -> f64 {
    2.0 * LINE_NANOS * (entries / f64::LINE) as f64
}

/// Does a tile's arithmetic, if its stage has any, and says whether it succeeded.
unsafe fn eliminate(isa: Isa, stage: Stage, block: &Block, work: Matrix<f64>) -> bool {
    // SAFETY: the caller's contract.
    unsafe {
        match stage {
            Stage::Diagonal(start) => {
                // Updates write whole vectors, and so leave values just above the diagonal.
                copy::zero_outside(Band::LOWER, work, block);
                return factorise(isa, work.block(start..block.rows.end, start..block.cols.end));
            }
            Stage::Below(start) => solve_rows(isa, work.part(start, start, BLOCK, BLOCK), work.tile(block)),
            Stage::Update(start) => {
                let solved = work.part(0, start, work.rows, BLOCK);
                let left = Operand::new(solved, false, Band::FULL);
                let right = Operand::new(solved, true, Band::FULL);
                let scratch = std::ptr::null_mut();
                Multiply { left, right, result: work, band: Band::LOWER, update: Update::Subtract, scratch }
                    .execute(isa, block);
            }
            Stage::Load | Stage::Retry | Stage::Store => {}
        }
    }
    true
}
