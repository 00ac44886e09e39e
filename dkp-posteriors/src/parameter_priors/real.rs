//! A heavy-tailed prior over all real numbers.

use dkp_core::statrs::function::gamma::ln_gamma;
use dkp_core::{Constraint, Context, ParameterPrior, Shape, Var};
use std::f64::consts::PI;

dkp_core::settings! {
    /// θ = μ + σ t, with t from Student's distribution of ν degrees of freedom. With ν = 1 it is Cauchy's.
    ///
    /// Its settings are ν = `dof`, μ = `location` and σ = `scale`.
    pub struct StudentTPrior {
        dof: f64,
        #[serde(default)]
        location: f64,
        scale: f64,
    }
}

#[typetag::serde(name = "dkp.student-t")]
impl ParameterPrior for StudentTPrior {
    fn support(&self) -> Constraint {
        Constraint::Real
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        cx.require(self.location.is_finite(), format_args!("`location` must be finite, not {}", self.location));
        let dof = cx.positive_setting("dof", self.dof);
        let scale = cx.positive_setting("scale", self.scale);
        let log_normaliser = ln_gamma(0.5 * dof) - ln_gamma(0.5 * (dof + 1.0)) + 0.5 * (dof * PI).ln() + scale.ln();
        let squared = ((value - self.location) / scale).square();
        -0.5 * (dof + 1.0) * (squared / dof).ln_1p() - log_normaliser
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        let precision = cx.gamma("precision", Var::full(shape, 0.5 * self.dof)) / (0.5 * self.dof);
        cx.normal("normal", shape) / precision.sqrt() * self.scale + self.location
    }
}
