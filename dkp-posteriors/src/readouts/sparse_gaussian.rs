//! The read-out of the sparse variational GP.

use super::Whitened;
use super::groups::by_group;
use dkp_core::{Conditional, Constraint, Context, Latent, Readout, Task, Var};

dkp_core::settings! {
    /// q(u) = N(m, A), with m and the Cholesky factor of A learned, starting at the prior. Functions share A if their
    /// targets are known in the same rows.
    ///
    /// Whitened, the Gaussian is over L⁻¹u instead.
    pub struct SparseGaussian {
        /// Sets whether the Gaussian is over L⁻¹u.
        whitened: bool = true,
    }
}

#[typetag::serde(name = "sparse-gaussian")]
impl Readout for SparseGaussian {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let (factor, size) = (kernel.factor(), kernel.kernel().size());
        let whiten = |values| if self.whitened { values } else { factor.solve_lower(values) };
        let mean = whiten(cx.parameter("mean", Constraint::Real, Var::full((size, task.width()), 0.0)));
        let start = if self.whitened { Var::identity(size) } else { factor };
        let posterior = |functions, cx: &Context| {
            let root = whiten(cx.parameter("covariance_factor", Constraint::CholeskyFactor, start));
            Whitened { mean: mean.columns(functions), root, log_det_root: root.ln_det_triangular() }
        };
        by_group(task, cx, posterior, |mean, root, cx| kernel.drawn_latent(mean, root, cx))
    }
}
