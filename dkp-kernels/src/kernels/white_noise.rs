//! The white noise kernel.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = s² between a point and itself, and zero between any two points, even equal ones.
    pub struct WhiteNoise {
        /// Sets where s² starts.
        variance: f64 = 0.01,
    }
}

#[typetag::serde(name = "white-noise")]
impl Kernel for WhiteNoise {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        pair.same_point() * cx.variance(self.variance)
    }
}
