//! Fills matrices with noise.

use crate::cpu::matrix::Matrix;
use crate::cpu::simd::Real;
use crate::noise::NoiseStream;

/// # Safety
/// The contract of [`Matrix`].
pub(in crate::cpu) unsafe fn normal<T: Real>(mut noise: NoiseStream, to: Matrix<T>) {
    for col in 0..to.cols {
        // SAFETY: the caller's contract.
        unsafe { to.column_mut(col) }.fill_with(|| T::narrow(noise.normal()));
    }
}

/// # Safety
/// The contract of [`Matrix`], with both of one shape.
pub(in crate::cpu) unsafe fn gamma<T: Real>(
    mut noise: NoiseStream,
    shapes: Matrix<T>,
    to: Matrix<T>,
    by_quantile: bool,
) {
    for col in 0..to.cols {
        // SAFETY: the caller's contract.
        let (shapes, draws) = unsafe { (shapes.column(col), to.column_mut(col)) };
        for (shape, draw) in shapes.iter().zip(draws) {
            *draw = T::narrow(noise.gamma(shape.widen(), by_quantile, T::IS_DOUBLE));
        }
    }
}
