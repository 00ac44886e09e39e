use dkp_models::prelude::*;

/// k = s² exp(−d² / 2ℓ²), the formula of the built-in squared exponential.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Bell {}

#[typetag::serde(name = "bell")]
impl Kernel for Bell {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let (lengthscale, variance) = (cx.positive("lengthscale", 1.0), cx.positive("variance", 1.0));
        variance * (-pair.sq_dist() / (2.0 * lengthscale.square())).exp()
    }
}
