//! The rational quadratic kernel.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = s² (1 + d² / 2αℓ²)^−α: a mixture of squared exponentials over lengthscales.
    pub struct RationalQuadratic {
        /// Sets where α starts.
        shape: f64 = 1.0,
        /// Sets where ℓ starts.
        lengthscale: f64 = 1.0,
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "rational-quadratic")]
impl Kernel for RationalQuadratic {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let shape = cx.positive("shape", self.shape);
        let rate = 0.5 / (shape * cx.positive("lengthscale", self.lengthscale).square());
        (pair.sq_dist() * rate + 1.0).powf(-shape) * cx.variance(self.variance)
    }
}
