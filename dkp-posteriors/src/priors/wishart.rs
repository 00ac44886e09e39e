//! The prior of the deep Wishart process.

use crate::bartlett::{ln_multivariate_gamma, standard_factor};
use dkp_core::{Centre, Conditional, Context, Draw, Gram, LayerPrior, Support, Var, limits};
use serde::{Deserialize, Serialize};
use std::f64::consts::{LN_2, PI};

/// G ~ W(K / ν, ν): the Gram matrix of ν features drawn from a GP with kernel K, so that E\[G\] = K.
///
/// G_ii has rank m = min(ν, P), and is kept as a P×m factor F. Data rows have the features U L⁻¹ F + (S / ν)^½ Ξ.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wishart {
    #[serde(skip_serializing_if = "Option::is_none")]
    width: Option<usize>,
}

impl Wishart {
    /// A layer of width ν.
    pub fn new(width: usize) -> Self {
        Self { width: Some(width) }
    }

    /// A layer as wide as the data have input columns.
    pub fn as_wide_as_input() -> Self {
        Self::default()
    }

    fn width(&self, cx: &Context) -> usize {
        cx.size("width", self.width.unwrap_or(cx.signature().inputs()), limits::WIDTH)
    }
}

#[typetag::serde(name = "wishart")]
impl LayerPrior for Wishart {
    fn centre(&self, kernel: Var, factor: Var, cx: &Context) -> Centre {
        let width = self.width(cx);
        Centre::new(kernel, factor, Support::Rank(width.min(kernel.rows())), width as f64)
    }

    fn score(&self, centre: &Centre, draw: &Draw, cx: &Context) -> Var {
        let (width, size, rank) = (self.width(cx) as f64, centre.size() as f64, centre.rank() as f64);
        let normaliser = 0.5 * width * ((size - rank) * PI.ln() + size * LN_2)
            + ln_multivariate_gamma(centre.rank(), Var::scalar(0.5 * width));
        let log_det_scale = 2.0 * centre.factor().ln_det_triangular() - size * width.ln();
        let trace = centre.factor().solve_lower(draw.factor()).square().sum() * width;
        let beyond_base_measure = if width > size { draw.log_det() * (width - size) } else { Var::scalar(0.0) };
        0.5 * (beyond_base_measure - log_det_scale * width - trace) - normaliser
    }

    fn draw(&self, centre: &Centre, cx: &Context) -> Draw {
        // Bartlett's triangle fixes the features' signs, which would cut a sampler's posterior into separate pieces.
        let standard = if cx.is_sampled() && self.width(cx) <= centre.size() {
            cx.normal("features", (centre.size(), centre.rank()))
        } else {
            standard_factor(centre.size(), centre.rank(), centre.dof(), cx)
        };
        Draw::new(centre.factor().dot(standard) / centre.dof().sqrt())
    }

    fn extend(&self, kernel: &Conditional, draw: &Draw, cx: &Context) -> Gram {
        let (width, factor) = (self.width(cx), draw.factor());
        let scatter = |name, columns| kernel.scatter(name, columns, cx) / (width as f64).sqrt();
        let gram = Gram::from_features(factor, kernel.interpolate(factor) + scatter("rows", factor.cols()), cx);
        if width <= factor.cols() {
            return gram;
        }
        // The features beyond P are zero at the inducing points, and so add to the rows' own block only.
        let extra = scatter("extra", width - factor.cols());
        gram.add_to_rows(extra.square().row_sums(), cx.is_joint().then(|| extra.dot(extra.t())))
    }

    fn remedy(&self) -> &str {
        "use `gw`, `a-gw` or `ab-gw`, or a full-rank posterior with a width of at least the number of inducing points"
    }
}
