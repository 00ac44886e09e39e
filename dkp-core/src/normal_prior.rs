//! The normal prior. It is here, and not with the other families, so that any component can declare it as a default.

use crate::{Constraint, Context, ParameterPrior, Shape, Var};
use std::f64::consts::TAU;

crate::settings! {
    /// θ ~ N(μ, σ²)
    ///
    /// Its settings are μ = `mean` and σ = `deviation`.
    pub struct NormalPrior {
        #[serde(default)]
        mean: f64,
        deviation: f64,
    }
}

#[typetag::serde(name = "dkp.normal")]
impl ParameterPrior for NormalPrior {
    fn support(&self) -> Constraint {
        Constraint::Real
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        cx.require(self.mean.is_finite(), format_args!("`mean` must be finite, not {}", self.mean));
        let deviation = cx.positive_setting("deviation", self.deviation);
        -0.5 * (((value - self.mean) / deviation).square() + TAU.ln()) - deviation.ln()
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        cx.normal("normal", shape) * self.deviation + self.mean
    }
}
