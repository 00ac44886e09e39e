//! Priors over positive numbers.

use super::{NormalPrior, StudentTPrior};
use dkp_core::statrs::function::gamma::ln_gamma;
use dkp_core::{Constraint, Context, ParameterPrior, Shape, Var};
use std::f64::consts::LN_2;

dkp_core::settings! {
    /// ln θ ~ N(ln m, s²), so that 95% of the mass is within a factor of exp(1.96 s) of the median m.
    ///
    /// Its settings are m = `median` and s = `spread`.
    pub struct LogNormalPrior { median: f64, spread: f64 }
}

#[typetag::serde(name = "dkp.log-normal")]
impl ParameterPrior for LogNormalPrior {
    fn support(&self) -> Constraint {
        Constraint::Positive
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        let median = cx.positive_setting("median", self.median);
        let spread = cx.positive_setting("spread", self.spread);
        NormalPrior::new(median.ln(), spread).log_density(value.ln(), cx) - value.ln()
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        NormalPrior::new(self.median.ln(), self.spread).draw(shape, cx).exp()
    }
}

dkp_core::settings! {
    /// p(θ) ∝ θ^(α − 1) exp(−β θ), with mean α / β. With α = 1 it is the exponential distribution.
    ///
    /// Its settings are α = `shape` and β = `rate`.
    pub struct GammaPrior { shape: f64, rate: f64 }
}

#[typetag::serde(name = "dkp.gamma")]
impl ParameterPrior for GammaPrior {
    fn support(&self) -> Constraint {
        Constraint::Positive
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        let shape = cx.positive_setting("shape", self.shape);
        let rate = cx.positive_setting("rate", self.rate);
        (shape - 1.0) * value.ln() - rate * value + (shape * rate.ln() - ln_gamma(shape))
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        cx.gamma("gamma", Var::full(shape, self.shape)) / self.rate
    }
}

dkp_core::settings! {
    /// p(θ) ∝ θ^(−α − 1) exp(−β / θ), which keeps θ away from zero.
    ///
    /// Its settings are α = `shape` and β = `scale`.
    pub struct InverseGammaPrior { shape: f64, scale: f64 }
}

#[typetag::serde(name = "dkp.inverse-gamma")]
impl ParameterPrior for InverseGammaPrior {
    fn support(&self) -> Constraint {
        Constraint::Positive
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        let shape = cx.positive_setting("shape", self.shape);
        let scale = cx.positive_setting("scale", self.scale);
        GammaPrior::new(shape, scale).log_density(1.0 / value, cx) - 2.0 * value.ln()
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        1.0 / GammaPrior::new(self.shape, self.scale).draw(shape, cx)
    }
}

dkp_core::settings! {
    /// θ = |x|, with x ~ N(0, σ²).
    ///
    /// Its settings are σ = `scale`.
    pub struct HalfNormalPrior { scale: f64 }
}

#[typetag::serde(name = "dkp.half-normal")]
impl ParameterPrior for HalfNormalPrior {
    fn support(&self) -> Constraint {
        Constraint::Positive
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        let scale = cx.positive_setting("scale", self.scale);
        NormalPrior::new(0.0, scale).log_density(value, cx) + LN_2
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        NormalPrior::new(0.0, self.scale).draw(shape, cx).abs()
    }
}

dkp_core::settings! {
    /// θ = σ |t|, with t from Student's distribution of ν degrees of freedom. With ν = 1 it is the half-Cauchy.
    ///
    /// Its settings are ν = `dof` and σ = `scale`.
    pub struct HalfStudentTPrior { dof: f64, scale: f64 }
}

#[typetag::serde(name = "dkp.half-student-t")]
impl ParameterPrior for HalfStudentTPrior {
    fn support(&self) -> Constraint {
        Constraint::Positive
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        StudentTPrior::new(self.dof, 0.0, self.scale).log_density(value, cx) + LN_2
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        StudentTPrior::new(self.dof, 0.0, self.scale).draw(shape, cx).abs()
    }
}
