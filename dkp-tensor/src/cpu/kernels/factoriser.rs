//! Cholesky factors and triangular inverses that one thread computes alone. They are always worked in double precision.

use super::{cholesky, copy, inverse};
use crate::cpu::arena::Arena;
use crate::cpu::matrix::{Matrix, footprint};
use crate::cpu::simd::{Isa, Real};
use crate::{Jitter, Options, Result, Shape};

/// From this side on, a factorisation is cut into blocks for the threads to share.
const BLOCKED_FROM: usize = 320;

pub(super) fn is_blocked(side: usize, options: &Options) -> bool {
    side >= BLOCKED_FROM && !options.uses_lapack()
}

/// Why a factorisation failed.
pub(in crate::cpu) struct Indefinite {
    pub finite: bool,
}

/// One thread's means of factorising.
pub(in crate::cpu) struct Factoriser {
    isa: Isa,
    #[cfg_attr(not(feature = "lapack"), expect(dead_code))]
    uses_lapack: bool,
    /// Double-precision copies of single-precision operands and results.
    pub copies: [Arena<f64>; 2],
}

impl Factoriser {
    pub fn new<T: Real>(isa: Isa, options: &Options, largest_side: usize) -> Result<Self> {
        let largest = Shape { rows: largest_side, cols: largest_side };
        let entries = if T::IS_DOUBLE { 0 } else { footprint(largest, f64::LINE) };
        Ok(Self { isa, uses_lapack: options.uses_lapack(), copies: [Arena::new(entries)?, Arena::new(entries)?] })
    }

    /// # Safety
    /// The module's contract, with no side above the largest that this was made for.
    pub unsafe fn cholesky<T: Real>(&self, from: Matrix<T>, to: Matrix<T>) -> std::result::Result<Jitter, Indefinite> {
        let work = self.in_double(to, 0);
        // SAFETY: the caller's contract, and `work` is either `to` or this thread's own.
        unsafe {
            let jitter = cholesky::with_least_jitter(from, work, &crate::jitter::SHARES, || self.factorise(work))?;
            if !T::IS_DOUBLE {
                copy::convert(work, to);
            }
            Ok(jitter)
        }
    }

    /// # Safety
    /// As for [`cholesky`](Self::cholesky).
    pub unsafe fn invert<T: Real>(&self, from: Matrix<T>, to: Matrix<T>) {
        let lower = self.in_double(from, 0);
        let inverse = self.in_double(to, 1);
        // SAFETY: the caller's contract, and each copy is either the original or this thread's own.
        unsafe {
            if !T::IS_DOUBLE {
                copy::convert(from, lower);
            }
            self.invert_double(lower, inverse);
            if !T::IS_DOUBLE {
                copy::convert(inverse, to);
            }
        }
    }

    fn in_double<T: Real>(&self, matrix: Matrix<T>, copy: usize) -> Matrix<f64> {
        if T::IS_DOUBLE { matrix.as_double() } else { self.copies[copy].matrix(matrix.shape()) }
    }

    unsafe fn factorise(&self, matrix: Matrix<f64>) -> bool {
        #[cfg(feature = "lapack")]
        if self.uses_lapack {
            // SAFETY: the callers' contract.
            return unsafe { super::lapack::cholesky(matrix) };
        }
        // SAFETY: the callers' contract.
        unsafe { cholesky::factorise(self.isa, matrix) }
    }

    unsafe fn invert_double(&self, lower: Matrix<f64>, inverse: Matrix<f64>) {
        #[cfg(feature = "lapack")]
        if self.uses_lapack {
            // SAFETY: the callers' contract.
            return unsafe { super::lapack::invert(lower, inverse) };
        }
        // SAFETY: the callers' contract.
        unsafe { inverse::invert(self.isa, lower, inverse) }
    }
}
