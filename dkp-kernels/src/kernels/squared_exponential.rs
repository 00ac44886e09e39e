//! The squared exponential kernel.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = s² exp(−d² / 2ℓ²)
    pub struct SquaredExponential {
        /// Sets where ℓ starts.
        lengthscale: f64 = 1.0,
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "squared-exponential")]
impl Kernel for SquaredExponential {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let rate = -0.5 / cx.positive("lengthscale", self.lengthscale).square();
        // With s² inside the exponential, the backward pass needs one stored matrix fewer.
        (pair.sq_dist() * rate + cx.variance(self.variance).ln()).exp()
    }
}
