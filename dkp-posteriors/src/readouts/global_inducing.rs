//! The global inducing read-out.

use super::Whitened;
use super::groups::by_group;
use dkp_core::{Conditional, Constraint, Context, Latent, Readout, Task, Var};

dkp_core::settings! {
    /// q(u) ∝ N(u; 0, K_ii) N(v; u, Λ⁻¹), with pseudo-targets v and a full precision Λ learned.
    ///
    /// It follows each draw of K_ii: with M = I + Lᵀ Λ L, L⁻¹u ~ N(M⁻¹ Lᵀ Λ v, M⁻¹). Functions share Λ if their targets are
    /// known in the same rows.
    pub struct GlobalInducing {
        /// Sets the multiple of the identity at which Λ starts.
        precision: f64 = 1.0,
        /// Sets whether u is integrated out in training even if the layers below are random. A step then costs about a third
        /// more, and is far less noisy where the data are clean.
        integrated: bool = false,
    }
}

impl GlobalInducing {
    /// The posterior for the kernel factor L, with pseudo-targets that start at `start`.
    pub(crate) fn posterior(&self, factor: Var, start: Var, cx: &Context) -> Whitened {
        self.posterior_given(factor, pseudo_targets(start, cx), cx)
    }

    fn posterior_given(&self, factor: Var, targets: Var, cx: &Context) -> Whitened {
        let root = precision_root(targets.rows(), self.precision, cx);
        let evidence = factor.t().dot(root);
        let precision = (evidence.dot(evidence.t()).lower() + Var::identity(factor.rows())).cholesky();
        Whitened::from_precision(precision, factor.t().dot(root.dot(root.t().dot(targets))))
    }
}

/// v, which starts at `start`.
pub(super) fn pseudo_targets(start: Var, cx: &Context) -> Var {
    cx.parameter("targets", Constraint::Real, start)
}

/// A root of Λ, which starts at `precision` I.
pub(super) fn precision_root(size: usize, precision: f64, cx: &Context) -> Var {
    // The size of Λ's root is learned apart from its shape, and on a log scale, as it must grow by large factors.
    let shape = cx.parameter("precision_root", Constraint::Real, Var::identity(size));
    shape * (cx.positive("precision_root_scale", precision.sqrt()) / shape.diagonal().mean())
}

#[typetag::serde(name = "global-inducing")]
impl Readout for GlobalInducing {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let targets = pseudo_targets(task.start(), cx);
        let latent = if self.integrated { Conditional::latent } else { Conditional::drawn_latent };
        by_group(
            task,
            cx,
            |functions, cx| self.posterior_given(kernel.factor(), targets.columns(functions), cx),
            |mean, root, cx| latent(kernel, mean, root, cx),
        )
    }
}
