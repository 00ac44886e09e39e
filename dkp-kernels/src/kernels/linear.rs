//! The linear kernel.

use dkp_core::{Context, Kernel, Pair, Var};
use serde::{Deserialize, Serialize};

/// k = s² x·y
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Linear {
    variance: f64,
}

dkp_core::settings!(Linear {
    /// Sets where s² starts.
    variance: f64 = 1.0,
});

#[typetag::serde(name = "linear")]
impl Kernel for Linear {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        pair.xy() * cx.positive("variance", self.variance)
    }

    fn is_linear(&self) -> bool {
        true
    }
}
