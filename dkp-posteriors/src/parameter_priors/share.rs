//! Priors over numbers between zero and one.

use dkp_core::statrs::function::beta::ln_beta;
use dkp_core::{Constraint, Context, ParameterPrior, Shape, Var};

dkp_core::settings! {
    /// p(θ) ∝ θ^(α − 1) (1 − θ)^(β − 1), with mean α / (α + β). With α = β = 1 it is uniform.
    ///
    /// Its settings are α = `alpha` and β = `beta`.
    pub struct BetaPrior { alpha: f64, beta: f64 }
}

#[typetag::serde(name = "dkp.beta")]
impl ParameterPrior for BetaPrior {
    fn support(&self) -> Constraint {
        Constraint::Share
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        let alpha = cx.positive_setting("alpha", self.alpha);
        let beta = cx.positive_setting("beta", self.beta);
        (alpha - 1.0) * value.ln() + (beta - 1.0) * (-value).ln_1p() - ln_beta(alpha, beta)
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        let first = cx.gamma("first", Var::full(shape, self.alpha));
        let second = cx.gamma("second", Var::full(shape, self.beta));
        first / (first + second)
    }
}
