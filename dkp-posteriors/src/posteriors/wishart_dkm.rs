//! A deep kernel machine's Gram matrix, with the doubt of a layer of finite width.

use super::generalised_wishart::Bartlett;
use crate::bartlett::{ramp, standard_factor};
use dkp_core::{ApproxPosterior, Centre, Constraint, Context, Draw, Var};

dkp_core::settings! {
    /// G ~ W(Ĝ / ν, ν), about the Ĝ = L W Wᵀ Lᵀ that [`GaussianDkm`](crate::GaussianDkm) learns, for a prior of width ν.
    ///
    /// Its KL from a [`Wishart`](crate::Wishart) prior is ν KL(N(0, Ĝ) ‖ N(0, K)), the DKM's own penalty. A DKM passes on
    /// Ĝ itself, and so is as sure of it as endlessly many targets would make it. This passes on the draw.
    pub struct WishartDkm {}
}

#[typetag::serde(name = "dkp.wishart-dkm")]
impl ApproxPosterior for WishartDkm {
    fn draw(&self, prior: &Centre, cx: &Context) -> Draw {
        let (size, rank, dof) = (prior.size(), prior.rank(), prior.dof());
        // The parameter is that of `GaussianDkm`, so a fit can begin at a DKM's optimum.
        let root = (size as f64).sqrt();
        let triangle = cx.parameter("factor", Constraint::CholeskyFactor, Var::identity(size) * root);
        let mixed = triangle.dot(standard_factor(size, rank, dof, cx));

        // This is Bartlett's T again. Holding W constant in q makes the gradient's noise vanish where Ĝ = K.
        let held = triangle.detach();
        let standard = held.solve_lower(mixed);
        let (zero, one) = (Var::scalar(0.0), Var::scalar(1.0));
        let bartlett = Bartlett { alpha: (dof - ramp(rank)) * 0.5, beta: one * 0.5, mu: zero, sigma: one };
        let log_det =
            prior.factor().ln_det_triangular() + held.ln_det_triangular() - (dof.sqrt() * root).ln() * size as f64;
        let log_density = bartlett.log_density(standard.diagonal().square(), standard, log_det, zero);
        Draw::new(prior.factor().dot(mixed) / (dof.sqrt() * root)).with_log_density(log_density)
    }
}
