//! Kernels, input layers and deterministic layers.
//!
//! In the kernels' equations, d = |x − y|, n = |x| |y|, ρ = x·y / n and θ = acos ρ. Their lengthscales ℓ, variances s²
//! and other real settings are learned, from the starts given.

mod ard;
mod kernels;
mod layers;

pub use ard::Ard;
pub use kernels::*;
pub use layers::*;
