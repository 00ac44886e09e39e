//! The prior of the deep inverse Wishart process.

use crate::bartlett::{inverse_wishart, inverse_wishart_log_density};
use dkp_core::{Centre, Conditional, Context, Draw, Gram, LayerPrior, Support, Var};

dkp_core::settings! {
    /// G_ii ~ IW(δ K_ii, δ + P + 1), so that E\[G\] = K, with the concentration δ learned. G has finite variance for δ > 2.
    ///
    /// Data rows have the Schur complement C ~ IW(δ S, δ + P + R + 1), where R is one unless rows are drawn jointly, and
    /// G_ti = H G_ii with H matrix normal about K_ti K_ii⁻¹, with row covariance C and column covariance (δ K_ii)⁻¹.
    pub struct InverseWishart {
        /// Sets where δ starts.
        concentration: f64 = 1.0,
    }
}

#[typetag::serde(name = "inverse-wishart")]
impl LayerPrior for InverseWishart {
    fn centre(&self, kernel: Var, factor: Var, cx: &Context) -> Centre {
        let (size, delta) = (kernel.rows(), cx.positive("concentration", self.concentration));
        Centre::new(kernel, factor, Support::Rank(size), delta + (size + 1) as f64).with_concentration(delta)
    }

    fn score(&self, centre: &Centre, draw: &Draw, _cx: &Context) -> Var {
        let (size, delta) = (centre.size(), centre.concentration());
        let log_det_scale = 2.0 * centre.factor().ln_det_triangular() + delta.ln() * size as f64;
        let trace = draw.inverse_root().dot(centre.factor()).square().sum() * delta;
        inverse_wishart_log_density(size, centre.dof(), log_det_scale, draw.log_det(), trace)
    }

    fn draw(&self, centre: &Centre, cx: &Context) -> Draw {
        inverse_wishart(centre.factor() * centre.concentration().sqrt(), centre.dof(), cx)
    }

    fn extend(&self, kernel: &Conditional, draw: &Draw, cx: &Context) -> Gram {
        let (size, rows) = (kernel.kernel().size(), kernel.kernel().rows());
        let delta = cx.positive("concentration", self.concentration);
        let noise = cx.row_normal("rows", (rows, size));
        // All three are for C / δ, since δ cancels between the row and the column covariance of H.
        let (diagonal, joint, spread) = match kernel.joint_residual() {
            Some(residual) => {
                let dof = delta + (size + rows + 1) as f64;
                let root = cx.scope("schur", |cx| inverse_wishart(residual.cholesky(), dof, cx).factor());
                (root.square().row_sums(), Some(root.dot(root.t())), root.dot(noise))
            }
            None => {
                let schur = kernel.residual() / (2.0 * cx.row_gamma("schur", (delta + (size + 2) as f64) * 0.5, rows));
                (schur, None, schur.sqrt() * noise)
            }
        };
        let features = (kernel.whitened() + spread).dot(kernel.factor().solve_lower(draw.factor()));
        Gram::from_features(draw.factor(), features, cx).add_to_rows(diagonal * delta, joint.map(|block| block * delta))
    }

    fn remedy(&self) -> &str {
        "use the `inverse-wishart` posterior, or `gw`, `a-gw` or `ab-gw`"
    }
}
