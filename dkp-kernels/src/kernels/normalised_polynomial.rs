//! The normalised polynomial kernel.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = s² n ((ρ + c) / (1 + c))ᵖ: a polynomial on directions, times the lengths.
    ///
    /// Among P nearly orthogonal inducing points, cosines are about ±1/√P. There the arc-cosine kernel is a constant plus a
    /// line, while this one still bends, so a deep stack of it learns far sooner.
    pub struct NormalisedPolynomial {
        /// Sets p, which is not learned: at most 32.
        degree: usize = 2,
        /// Sets where c starts.
        offset: f64 = 0.2,
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "normalised-polynomial")]
impl Kernel for NormalisedPolynomial {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let (degree, offset) = (cx.size("degree", self.degree, 32) as i32, cx.positive("offset", self.offset));
        let scale = cx.variance(self.variance) / (offset + 1.0).powi(degree);
        // One length at a time, so that n is never stored as a matrix.
        let [left, right] = [pair.xx(), pair.yy()].map(|square| (square + 1e-20).sqrt());
        (pair.cosine() + offset).powi(degree) * left * (right * scale)
    }
}
