//! The kernels of infinitely wide ReLU and step networks.

use dkp_core::{Context, Kernel, Pair, Var};
use std::f64::consts::PI;

dkp_core::settings! {
    /// k = s² n (sin θ + (π − θ) ρ) / π at order 1 (ReLU), and s² (1 − θ / π) at order 0 (step).
    pub struct ArcCosine {
        /// Sets the order: 0 or 1.
        order: u32 = 1,
        /// Sets where s² starts.
        variance: f64 = 1.0,
    }
}

#[typetag::serde(name = "arc-cosine")]
impl Kernel for ArcCosine {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let (cosine, rest) = (pair.cosine(), PI - pair.angle());
        let unscaled = match self.order {
            0 => rest,
            // The parts have no gradient at ρ = ±1, but the whole has π − θ.
            1 => cosine.with_slope((1.0 - cosine.square()).sqrt() + rest * cosine, rest) * pair.norm(),
            other => Var::invalid(format!("`order` must be 0 or 1, not {other}")),
        };
        unscaled * (cx.variance(self.variance) / PI)
    }
}
