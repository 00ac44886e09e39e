//! The arithmetic of each op, a tile at a time. Every `unsafe fn` here has the contract of
//! [`Matrix`](super::matrix::Matrix), and takes operands of the shapes that recording checked.

pub(super) mod attention;
pub(super) mod chain;
pub(super) mod cholesky;
pub(super) mod convolution;
pub(super) mod copy;
mod dots;
pub(super) mod factoriser;
pub(super) mod gather;
pub(super) mod inverse;
#[cfg(feature = "lapack")]
mod lapack;
mod math;
mod panel;
pub(super) mod product;
pub(super) mod random;
pub(super) mod sparse;
mod tiling;
pub(super) mod total;

pub(super) use tiling::{Temporary, Tiling};
