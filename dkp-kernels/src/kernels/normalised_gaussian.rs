//! The normalised Gaussian kernel.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = s² n exp((ρ − 1) / ℓ²): a squared exponential on directions, times the lengths.
    pub struct NormalisedGaussian {
        /// Sets where ℓ starts.
        lengthscale: f64 = 1.0,
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "normalised-gaussian")]
impl Kernel for NormalisedGaussian {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let rate = 1.0 / cx.positive("lengthscale", self.lengthscale).square();
        pair.norm() * (pair.cosine() * rate + (cx.variance(self.variance).ln() - rate)).exp()
    }
}
