//! Cholesky factors and triangular inverses, always in double precision.
//!
//! Large ones go to `faer`. Small ones are worked in panels of one cache line, with a product doing most of the work.

use super::copy;
use super::matrix::{Arena, Matrix, footprint};
use super::product::{Multiply, Operand, Update};
use super::simd::{Isa, Lanes, Real, Vectorised};
use crate::band::Band;
use crate::{Jitter, Result, Shape, jitter};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_inverse::invert_lower_triangular;

/// `faer` takes over from this side on.
const LARGE: usize = 640;
const PANEL: usize = 8;

/// Why a factorisation failed.
pub(super) struct Indefinite {
    pub finite: bool,
}

/// One thread's means of factorising.
pub(super) struct Factoriser {
    isa: Isa,
    #[cfg_attr(not(feature = "lapack"), expect(dead_code))]
    lapack: bool,
    /// Double-precision copies of single-precision operands and results.
    copies: [Arena<f64>; 2],
    workspace: MemBuffer,
}

impl Factoriser {
    pub fn new<T: Real>(isa: Isa, lapack: bool, largest_side: usize) -> Result<Self> {
        let entries = if T::IS_DOUBLE { 0 } else { footprint::<f64>(Shape { rows: largest_side, cols: largest_side }) };
        let needs = cholesky_in_place_scratch::<f64>(largest_side, faer::Par::Seq, Default::default());
        Ok(Self { isa, lapack, copies: [Arena::new(entries)?, Arena::new(entries)?], workspace: MemBuffer::new(needs) })
    }

    /// # Safety
    /// The contract of [`Matrix`], with both square and of one size.
    pub unsafe fn cholesky<T: Real>(
        &mut self,
        from: Matrix<T>,
        to: Matrix<T>,
    ) -> std::result::Result<Jitter, Indefinite> {
        let work = self.in_double(to, 0);
        // SAFETY: the caller's contract, and `work` is either `to` or this thread's own.
        unsafe {
            let mean = (0..from.rows).map(|i| (*from.entry(i, i)).widen()).sum::<f64>() / from.rows as f64;
            for share in jitter::SHARES {
                for col in 0..from.cols {
                    let (source, column) = (&from.column(col)[col..], &mut work.column_mut(col)[col..]);
                    column.iter_mut().zip(source).for_each(|(to, from)| *to = from.widen());
                    column[0] += jitter::amount(share, mean);
                }
                if self.factorise(work) {
                    Self::finish(work, to);
                    return Ok(Jitter::of_one(share));
                }
            }
            let finite = (0..from.cols).all(|col| from.column(col)[col..].iter().all(|x| x.widen().is_finite()));
            Err(Indefinite { finite })
        }
    }

    /// # Safety
    /// As for [`cholesky`](Self::cholesky).
    pub unsafe fn invert<T: Real>(&mut self, from: Matrix<T>, to: Matrix<T>) {
        let (lower, inverse) = (self.in_double(from, 0), self.in_double(to, 1));
        // SAFETY: the caller's contract, and each copy is either the original or this thread's own.
        unsafe {
            if !T::IS_DOUBLE {
                copy::convert(from, lower);
            }
            self.invert_double(lower, inverse);
            Self::finish(inverse, to);
        }
    }

    fn in_double<T: Real>(&mut self, matrix: Matrix<T>, copy: usize) -> Matrix<f64> {
        if T::IS_DOUBLE {
            Matrix::at(matrix.start.cast(), matrix.shape())
        } else {
            self.copies[copy].matrix(matrix.shape())
        }
    }

    unsafe fn finish<T: Real>(work: Matrix<f64>, to: Matrix<T>) {
        // SAFETY: the callers' contract.
        unsafe {
            copy::zero_outside(Band::LOWER, work);
            if !T::IS_DOUBLE {
                copy::convert(work, to);
            }
        }
    }

    /// Overwrites the lower triangle with its factor, and says whether there is one.
    unsafe fn factorise(&mut self, matrix: Matrix<f64>) -> bool {
        #[cfg(feature = "lapack")]
        if self.lapack {
            // SAFETY: the callers' contract.
            return super::lapack::cholesky(unsafe { matrix.faer_mut() });
        }
        if matrix.rows < LARGE {
            return self.isa.run(Cholesky(matrix));
        }
        // SAFETY: the callers' contract.
        let (view, stack) = (unsafe { matrix.faer_mut() }, MemStack::new(&mut self.workspace));
        cholesky_in_place(view, Default::default(), faer::Par::Seq, stack, Default::default()).is_ok()
    }

    unsafe fn invert_double(&self, lower: Matrix<f64>, inverse: Matrix<f64>) {
        #[cfg(feature = "lapack")]
        if self.lapack {
            // SAFETY: the callers' contract.
            return unsafe { super::lapack::invert(lower.faer(), inverse.faer_mut()) };
        }
        if lower.rows < LARGE {
            return self.isa.run(Invert { lower, inverse });
        }
        // SAFETY: the callers' contract.
        unsafe { invert_lower_triangular(inverse.faer_mut(), lower.faer(), faer::Par::Seq) }
    }
}

/// `result` −= `left` `right`
#[inline(always)]
fn subtract_product<L: Lanes<Scalar = f64>>(lanes: L, left: Operand<f64>, right: Operand<f64>, result: Matrix<f64>) {
    let scratch = std::ptr::null_mut();
    Multiply { left, right, result, band: Band::FULL, update: Update::Subtract, scratch }.run(lanes);
}

/// Replaces each row x of `panel`, which is `PANEL` wide, by the y with yⱼ = (xⱼ + Σₖ yₖ wₖⱼ) wⱼⱼ. The sum runs over
/// k < j if `FORWARD`, and otherwise over k > j.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant indices are what keeps the row in registers")]
unsafe fn substitute<L: Lanes<Scalar = f64>, const FORWARD: bool>(
    lanes: L,
    weights: &[[f64; PANEL]; PANEL],
    panel: Matrix<f64>,
) {
    let at = |index: usize| if FORWARD { index } else { PANEL - 1 - index };
    for row in (0..panel.rows).step_by(L::WIDTH) {
        let mut solved = [lanes.constant(0.0); PANEL];
        for j in 0..PANEL {
            let entry = panel.entry(row, at(j));
            // SAFETY: the panel's columns are padded to whole vectors.
            let mut sum = unsafe { lanes.load(entry) };
            for k in 0..j {
                sum = lanes.mul_add(solved[k], lanes.splat(weights[at(k)][at(j)]), sum);
            }
            solved[j] = lanes.mul(sum, lanes.splat(weights[at(j)][at(j)]));
            // SAFETY: as above.
            unsafe { lanes.store(entry, solved[j]) };
        }
    }
}

/// Left-looking Cholesky, in place. Only [`Factoriser`] builds one, under its contract.
struct Cholesky(Matrix<f64>);

impl Vectorised<f64> for Cholesky {
    type Output = bool;

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the indices are those of the equations")]
    fn run<L: Lanes<Scalar = f64>>(self, lanes: L) -> bool {
        let (matrix, size) = (self.0, self.0.rows);
        for start in (0..size).step_by(PANEL) {
            let width = PANEL.min(size - start);
            let panel = matrix.part(start, start, size - start, width);
            let done = Operand::new(matrix.part(start, 0, size - start, start), false, Band::FULL);
            subtract_product(lanes, done, Operand::new(matrix.part(start, 0, width, start), true, Band::FULL), panel);

            let mut weights = [[0.0; PANEL]; PANEL];
            // SAFETY: all indices lie inside the panel.
            unsafe {
                for j in 0..width {
                    let pivot = *panel.entry(j, j);
                    if !(pivot > 0.0 && pivot < f64::INFINITY) {
                        return false;
                    }
                    // The update needs only 1/pivot, so it need not wait for the square root.
                    let (reciprocal, root) = (1.0 / pivot, pivot.sqrt());
                    (*panel.entry(j, j), weights[j][j]) = (root, root * reciprocal);
                    for k in j + 1..width {
                        let share = *panel.entry(k, j) * reciprocal;
                        (k..width).for_each(|i| *panel.entry(i, k) -= share * *panel.entry(i, j));
                        *panel.entry(k, j) = share * root;
                        weights[j][k] = -share * root;
                    }
                }
                substitute::<L, true>(lanes, &weights, panel.part(width, 0, panel.rows - width, width));
            }
        }
        true
    }
}

/// Solves X L = I for the columns of X, last first. Only [`Factoriser`] builds one, under its contract.
struct Invert {
    lower: Matrix<f64>,
    inverse: Matrix<f64>,
}

impl Vectorised<f64> for Invert {
    type Output = ();

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the indices are those of the equations")]
    fn run<L: Lanes<Scalar = f64>>(self, lanes: L) {
        let (Self { lower, inverse }, size) = (&self, self.lower.rows);
        // SAFETY: all indices lie inside the two matrices, and panels start on cache lines.
        unsafe {
            (0..size).for_each(|col| inverse.column_mut(col).fill(0.0));
            for start in (0..size).step_by(PANEL).rev() {
                let width = PANEL.min(size - start);
                let (end, panel) = (start + width, inverse.part(start, start, size - start, width));
                let mut weights = [[0.0; PANEL]; PANEL];
                for j in 0..width {
                    *panel.entry(j, j) = 1.0;
                    weights[j][j] = 1.0 / *lower.entry(start + j, start + j);
                    (j + 1..width).for_each(|k| weights[k][j] = -*lower.entry(start + k, start + j));
                }
                let done = Operand::new(inverse.part(end, end, size - end, size - end), false, Band::LOWER);
                let below = Operand::new(lower.part(end, start, size - end, width), false, Band::FULL);
                subtract_product(lanes, done, below, panel.part(width, 0, size - end, width));
                if width == PANEL {
                    substitute::<L, false>(lanes, &weights, panel);
                    continue;
                }
                for (i, j) in (0..width).flat_map(|i| (0..=i).rev().map(move |j| (i, j))) {
                    let known: f64 = (j + 1..=i).map(|k| *panel.entry(i, k) * weights[k][j]).sum();
                    *panel.entry(i, j) = (*panel.entry(i, j) + known) * weights[j][j];
                }
            }
        }
    }
}
