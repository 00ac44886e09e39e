//! The global inducing read-out.

use super::Whitened;
use dkp_core::{Conditional, Constraint, Context, Latent, Readout, Task, Var};
use serde::{Deserialize, Serialize};

/// q(u) ∝ N(u; 0, K_ii) N(v; u, Λ⁻¹), with pseudo-targets v and a full precision Λ learned.
///
/// It follows each draw of K_ii: with M = I + Lᵀ Λ L, L⁻¹u ~ N(M⁻¹ Lᵀ Λ v, M⁻¹). All functions share Λ.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GlobalInducing {
    precision: f64,
    integrated: bool,
}

dkp_core::settings!(GlobalInducing {
    /// Sets the multiple of the identity at which Λ starts.
    precision: f64 = 1.0,
    /// Sets whether u is integrated out in training even if the layers below are random. A step then costs about a third
    /// more, and is far less noisy where the data are clean.
    integrated: bool = false,
});

impl GlobalInducing {
    /// The posterior for the kernel factor L, with pseudo-targets that start at `start`.
    pub(crate) fn posterior(&self, factor: Var, start: Var, cx: &Context) -> Whitened {
        let (targets, root) = pseudo_observations(start, self.precision, cx);
        let evidence = factor.t().dot(root);
        let precision = (evidence.dot(evidence.t()).lower() + Var::identity(factor.rows())).cholesky();
        Whitened::from_precision(precision, factor.t().dot(root.dot(root.t().dot(targets))))
    }
}

/// The pseudo-targets v, which start at `start`, and a root of their precision Λ, which starts at `precision` I.
pub(super) fn pseudo_observations(start: Var, precision: f64, cx: &Context) -> (Var, Var) {
    let targets = cx.parameter("targets", Constraint::Real, start);
    // The size of Λ's root is learned apart from its shape, and on a log scale, as it must grow by large factors.
    let shape = cx.parameter("precision_root", Constraint::Real, Var::identity(start.rows()));
    let root = shape * (cx.positive("precision_root_scale", precision.sqrt()) / shape.diagonal().mean());
    (targets, root)
}

#[typetag::serde(name = "global-inducing")]
impl Readout for GlobalInducing {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let posterior = self.posterior(kernel.factor(), task.start(), cx);
        cx.penalise(posterior.divergence());
        let latent = if self.integrated { Conditional::latent } else { Conditional::drawn_latent };
        latent(kernel, posterior.mean, posterior.root, cx)
    }
}
