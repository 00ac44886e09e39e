//! The Matérn kernels.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = s² p(r) exp(−r), with r = √(2ν) d / ℓ.
    ///
    /// p is 1, 1 + r or 1 + r + r²/3 for a smoothness ν of 0.5, 1.5 or 2.5.
    pub struct Matern {
        /// Sets ν, which is not learned: 0.5, 1.5 or 2.5.
        smoothness: f64 = 2.5,
        /// Sets where ℓ starts.
        lengthscale: f64 = 1.0,
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "matern")]
impl Kernel for Matern {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let rate = 2.0 * self.smoothness / cx.positive("lengthscale", self.lengthscale).square();
        let (squared, variance) = (pair.sq_dist() * rate, cx.variance(self.variance));
        let r = squared.sqrt();
        let decay = (-r).exp();
        // As a function of r², the slope needs no division and nothing stored but itself.
        let (value, slope) = match self.smoothness {
            0.5 => (decay, r.select(decay / r * -0.5, 0.0)),
            1.5 => ((r + 1.0) * decay, decay * -0.5),
            2.5 => ((squared / 3.0 + (r + 1.0)) * decay, (r + 1.0) * decay / -6.0),
            other => return Var::invalid(format!("`smoothness` must be 0.5, 1.5 or 2.5, not {other}")),
        };
        squared.with_slope(value, slope) * variance
    }
}
