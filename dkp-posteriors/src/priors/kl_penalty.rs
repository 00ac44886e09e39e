//! The prior of the deep kernel machine.

use dkp_core::{Centre, Conditional, Context, Draw, Gram, LayerPrior, Support, Var};

dkp_core::settings! {
    /// The penalty ν KL(N(0, G) ‖ N(0, K)) = ν/2 (tr(K⁻¹ G) − P + log|K| − log|G|), which a Wishart prior becomes as all
    /// widths grow. As ν → ∞, G = K.
    ///
    /// Data rows follow G_ti = K_ti K_ii⁻¹ G_ii and G_tt = S + K_ti K_ii⁻¹ G_ii K_ii⁻¹ K_it.
    ///
    /// Its settings are ν = `strength`, which is not learned.
    pub struct KlPenalty { strength: f64 }
}

#[typetag::serde(name = "kl-penalty")]
impl LayerPrior for KlPenalty {
    fn centre(&self, kernel: Var, factor: Var, cx: &Context) -> Centre {
        let strength = self.strength;
        let message =
            format_args!("`strength` must be finite and at least 0, not {strength}; for ∞ use a `fixed` layer");
        cx.require(strength >= 0.0 && strength.is_finite(), message);
        Centre::new(kernel, factor, Support::Point, strength)
    }

    fn score(&self, centre: &Centre, draw: &Draw, _cx: &Context) -> Var {
        let trace = centre.factor().solve_lower(draw.factor()).square().sum();
        let log_ratio = 2.0 * centre.factor().ln_det_triangular() - draw.log_det();
        (trace - centre.size() as f64 + log_ratio) * (-0.5 * self.strength)
    }

    fn draw(&self, centre: &Centre, _cx: &Context) -> Draw {
        Draw::new(centre.factor())
    }

    fn extend(&self, kernel: &Conditional, draw: &Draw, cx: &Context) -> Gram {
        Gram::from_features(draw.factor(), kernel.interpolate(draw.factor()), cx)
            .add_to_rows(kernel.residual(), kernel.joint_residual())
    }

    fn remedy(&self) -> &str {
        "use the `gaussian-dkm` posterior, or a `wishart` or `inverse-wishart` prior"
    }
}
