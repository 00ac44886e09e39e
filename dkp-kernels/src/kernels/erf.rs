//! The kernel of an infinitely wide network of error functions.

use dkp_core::{Context, Kernel, Pair, Var};
use std::f64::consts::FRAC_2_PI;

dkp_core::settings! {
    /// k = s² (2/π) asin(2 x·y / √((1 + 2 x·x)(1 + 2 y·y)))
    pub struct Erf {
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "erf")]
impl Kernel for Erf {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let [left, right] = [pair.xx(), pair.yy()].map(|square| (square + 0.5).sqrt());
        let sine = (pair.xy() / left / right).guard(-1.0, 1.0);
        sine.asin() * (cx.variance(self.variance) * FRAC_2_PI)
    }
}
