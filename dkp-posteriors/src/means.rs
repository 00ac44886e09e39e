//! The usual mean functions.

use dkp_core::{Constraint, Context, MeanFunction, Var};

dkp_core::settings! {
    /// m = c, with a level c learned for each target.
    pub struct ConstantMean {
        /// Sets where c starts.
        level: f64 = 0.0,
    }
}

#[typetag::serde(name = "dkp.constant")]
impl MeanFunction for ConstantMean {
    fn eval(&self, _inputs: Var, width: usize, cx: &Context) -> Var {
        cx.require(self.level.is_finite(), format_args!("`level` must be finite, not {}", self.level));
        cx.parameter("level", Constraint::Real, Var::full((1, width), self.level))
    }
}

dkp_core::settings! {
    /// m = x·w + c, with weights w and a level c learned for each target. Both start at zero.
    pub struct LinearMean {}
}

#[typetag::serde(name = "dkp.linear")]
impl MeanFunction for LinearMean {
    fn eval(&self, inputs: Var, width: usize, cx: &Context) -> Var {
        let weights = cx.parameter("weights", Constraint::Real, Var::full((inputs.cols(), width), 0.0));
        inputs.dot(weights) + ConstantMean::new().eval(inputs, width, cx)
    }
}
