//! Posteriors over the output functions.

mod correlated;
mod exact;
mod global_inducing;
mod groups;
mod local_scale;
mod modulated;
mod per_target;
mod point;
mod sites;
mod sparse_gaussian;
mod two_heads;

pub use correlated::Correlated;
pub use exact::Exact;
pub use global_inducing::GlobalInducing;
pub use modulated::Modulated;
pub use per_target::PerTarget;
pub use point::PointValues;
pub use sites::Sites;
pub use sparse_gaussian::SparseGaussian;
pub use two_heads::TwoHeads;

use dkp_core::Var;

/// A Gaussian over the whitened inducing values L⁻¹u of C functions, which share the covariance `root` `root`ᵀ.
pub(crate) struct Whitened {
    pub mean: Var,
    pub root: Var,
    pub log_det_root: Var,
}

impl Whitened {
    /// N(M⁻¹ `pull`, M⁻¹), given the Cholesky factor of M.
    pub fn from_precision(factor: Var, pull: Var) -> Self {
        Self {
            mean: factor.solve_lower_transposed(factor.solve_lower(pull)),
            root: factor.inverse_lower().t(),
            log_det_root: -factor.ln_det_triangular(),
        }
    }

    /// The KL to the prior N(0, I), summed over the functions.
    pub fn divergence(&self) -> Var {
        let of_each = 0.5 * (self.root.square().sum() - self.mean.rows() as f64) - self.log_det_root;
        of_each * self.mean.cols() as f64 + 0.5 * self.mean.square().sum()
    }
}
