//! The constant kernel.

use dkp_core::{Context, Kernel, Pair, Var};
use serde::{Deserialize, Serialize};

/// k = s²: a bias.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Constant {
    variance: f64,
}

dkp_core::settings!(Constant {
    /// Sets where s² starts.
    variance: f64 = 1.0,
});

#[typetag::serde(name = "constant")]
impl Kernel for Constant {
    fn eval(&self, _pair: &Pair, cx: &Context) -> Var {
        cx.positive("variance", self.variance)
    }
}
