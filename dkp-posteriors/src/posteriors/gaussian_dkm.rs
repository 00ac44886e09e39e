//! The point estimate of the deep kernel machine.

use dkp_core::{ApproxPosterior, Centre, Constraint, Context, Draw, Var};

dkp_core::settings! {
    /// Features that are N(0, G_ii), with G_ii = F Fᵀ learned, starting at a multiple of K_ii.
    ///
    /// Whitened, F = L W with W a learned triangle: G then follows K as the layers below change, which conditions the
    /// problem far better. Otherwise the triangle F is learned as it is.
    pub struct GaussianDkm {
        /// Sets whether the factor is learned relative to the kernel's.
        whitened: bool = true,
        /// Sets where F starts, as a multiple of L. Above one, what the inducing points explain outweighs what they don't.
        gain: f64 = 1.0,
    }
}

#[typetag::serde(name = "gaussian-dkm")]
impl ApproxPosterior for GaussianDkm {
    fn draw(&self, prior: &Centre, cx: &Context) -> Draw {
        let gain = cx.positive_setting("gain", self.gain);
        // The parameter is √P times the triangle, which keeps Adam's steps on its P²/2 entries in proportion.
        let root = (prior.size() as f64).sqrt();
        let start = if self.whitened { Var::identity(prior.size()) } else { prior.factor() };
        let triangle = cx.parameter("factor", Constraint::CholeskyFactor, start * root) * (gain / root);
        let factor = if self.whitened { prior.factor().dot(triangle) } else { triangle };
        Draw::new(factor).with_log_det(2.0 * factor.ln_det_triangular()).with_inverse(factor.inverse_lower())
    }
}
