//! The constant kernel.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = s²: a bias.
    pub struct Constant {
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "constant")]
impl Kernel for Constant {
    fn eval(&self, _pair: &Pair, cx: &Context) -> Var {
        cx.variance(self.variance)
    }
}
