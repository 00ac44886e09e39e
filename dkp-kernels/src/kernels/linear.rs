//! The linear kernel.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = s² x·y
    pub struct Linear {
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "linear")]
impl Kernel for Linear {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        pair.xy() * cx.variance(self.variance)
    }

    fn is_linear(&self) -> bool {
        true
    }
}
