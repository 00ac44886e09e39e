//! Everything with a density: layer priors, approximate posteriors, read-outs with their mean functions,
//! likelihoods, and priors over parameters.
//!
//! | Prior | Support | Posteriors |
//! |---|---|---|
//! | [`Wishart`] | rank min(ν, P) | [`Gw`], [`AGw`], [`AbGw`], [`WishartDkm`]; [`InverseWishartPosterior`] if ν ≥ P |
//! | [`InverseWishart`] | rank P | [`InverseWishartPosterior`], [`Gw`], [`AGw`], [`AbGw`] |
//! | [`KlPenalty`], [`StochasticPenalty`] | a point | [`GaussianDkm`] |
//!
//! In the equations, P is the number of inducing points, K the layer's kernel matrix with Cholesky factor L,
//! U = K_ti L⁻ᵀ and S = K_tt − U Uᵀ.

#![warn(unnameable_types)]

mod bartlett;
mod gp_layer;
#[cfg(test)]
mod known_answers;
mod likelihoods;
mod low_rank;
mod means;
mod parameter_priors;
mod posteriors;
mod priors;
mod readouts;

pub use gp_layer::GpLayer;
pub use likelihoods::*;
pub use low_rank::LowRank;
pub use means::{ConstantMean, LinearMean};
pub use parameter_priors::*;
pub use posteriors::*;
pub use priors::*;
pub use readouts::*;
