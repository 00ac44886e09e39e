//! Approximate posteriors over a layer's Gram matrix.

mod gaussian_dkm;
pub(crate) mod generalised_wishart;
mod inverse_wishart;
mod wishart_dkm;

pub use gaussian_dkm::GaussianDkm;
pub use generalised_wishart::{AGw, AbGw, Gw};
pub use inverse_wishart::InverseWishartPosterior;
pub use wishart_dkm::WishartDkm;

use dkp_core::{Constraint, Context, Var};

/// s V Vᵀ: learned pseudo-observations of a Gram matrix. V starts standard normal, and s at `start` / P.
fn pseudo_gram(size: usize, start: f64, cx: &Context) -> Var {
    let root = cx.parameter("pseudo_root", Constraint::Real, cx.normal("pseudo_root", (size, size)));
    // Only a factorisation reads this, and so only its lower triangle.
    root.dot(root.t()).lower() * cx.positive("pseudo_scale", start / size as f64)
}
