//! A kernel that its spec spells out.

use dkp_core::engine::Formula;
use dkp_core::{Context, Kernel, Pair, Var};
use serde::{Deserialize, Serialize};

/// k is a formula in the quantities of a [`Pair`], each under the name of its method. The Python package writes these.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FormulaKernel {
    formula: Formula,
}

#[typetag::serde(name = "dkp.formula")]
impl Kernel for FormulaKernel {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        let input = |name: &str| match name {
            "xy" => Some(pair.xy()),
            "xx" => Some(pair.xx()),
            "yy" => Some(pair.yy()),
            "sq_dist" => Some(pair.sq_dist()),
            "distance" => Some(pair.distance()),
            "norm" => Some(pair.norm()),
            "cosine" => Some(pair.cosine()),
            "angle" => Some(pair.angle()),
            "same_point" => Some(pair.same_point()),
            _ => None,
        };
        let [value] = self.formula.record(input, cx);
        value
    }
}
