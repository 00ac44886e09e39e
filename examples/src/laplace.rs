use dkp_models::prelude::*;
use dkp_models::statrs::distribution;

/// p(y | f) = exp(−|y − f| / b) / 2b, with the scale b learned.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Laplace {}

#[typetag::serde(name = "laplace")]
impl Likelihood for Laplace {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let scale = cx.positive("scale", 0.3);
        -(y - f).abs() / scale - (2.0 * scale).ln()
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        Outcome::continuous([f, cx.positive("scale", 0.3)], |[f, scale]| distribution::Laplace::new(f, scale).ok())
    }
}
