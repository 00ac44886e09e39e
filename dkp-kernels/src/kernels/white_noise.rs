//! The white noise kernel.

use dkp_core::{Context, Kernel, Pair, Var};
use serde::{Deserialize, Serialize};

/// k = s² between a point and itself, and zero between any two points, even equal ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WhiteNoise {
    variance: f64,
}

dkp_core::settings!(WhiteNoise {
    /// Sets where s² starts.
    variance: f64 = 0.01,
});

#[typetag::serde(name = "white-noise")]
impl Kernel for WhiteNoise {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        pair.same_point() * cx.positive("variance", self.variance)
    }
}
