//! Kernels, input layers, deterministic layers, and the [`nodes`] of model graphs.
//!
//! In the kernels' equations, d = |x − y|, n = |x| |y|, ρ = x·y / n and θ = acos ρ. Their lengthscales ℓ, variances s²
//! and other real settings are learned, from the starts given.

#![warn(unnameable_types)]

mod inputs;
mod kernels;
mod layers;
pub mod nodes;
mod sequences;

pub use inputs::*;
pub use kernels::*;
pub use layers::*;
pub use sequences::*;
