//! The polynomial kernel.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = s² (x·y + c)ᵖ
    pub struct Polynomial {
        /// Sets p, which is not learned: at most 32.
        degree: usize = 2,
        /// Sets where c starts.
        offset: f64 = 1.0,
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "polynomial")]
impl Kernel for Polynomial {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let degree = cx.size("degree", self.degree, 32) as i32;
        (pair.xy() + cx.positive("offset", self.offset)).powi(degree) * cx.variance(self.variance)
    }
}
