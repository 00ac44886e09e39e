//! The posterior of the deep inverse Wishart process.

use super::pseudo_gram;
use crate::bartlett::inverse_wishart;
use dkp_core::{ApproxPosterior, Centre, Context, Draw};

dkp_core::settings! {
    /// G_ii ~ IW(δ K_ii + V Vᵀ, δ + γ + P + 1): the prior of concentration δ, updated by γ pseudo-observations whose
    /// scatter is V Vᵀ. Both γ and V are learned.
    pub struct InverseWishartPosterior {
        /// Sets where γ starts. V Vᵀ starts with a diagonal of about γ.
        pseudo_count: f64 = 1.0,
    }
}

#[typetag::serde(name = "inverse-wishart")]
impl ApproxPosterior for InverseWishartPosterior {
    fn draw(&self, prior: &Centre, cx: &Context) -> Draw {
        let (size, delta) = (prior.size(), prior.concentration());
        let dof = delta + cx.positive("pseudo_count", self.pseudo_count) + (size + 1) as f64;
        inverse_wishart((prior.mean() * delta + pseudo_gram(size, self.pseudo_count, cx)).cholesky(), dof, cx)
    }
}
