//! The usual families of priors over parameters. Each treats a parameter's entries as independent.

mod positive;
mod real;
mod share;

pub use dkp_core::NormalPrior;
pub use positive::{GammaPrior, HalfNormalPrior, HalfStudentTPrior, InverseGammaPrior, LogNormalPrior};
pub use real::StudentTPrior;
pub use share::BetaPrior;

use dkp_core::Context;

/// A setting, or one after refusing the model if it is not above zero.
fn positive_setting(name: &str, value: f64, cx: &Context) -> f64 {
    let message = format_args!("`{name}` must be positive and finite, not {value}");
    if cx.require(value > 0.0 && value.is_finite(), message) { value } else { 1.0 }
}
