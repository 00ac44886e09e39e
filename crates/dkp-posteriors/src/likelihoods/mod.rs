//! Likelihoods. Real targets are standardised, so their noise settings are in those units.

mod bernoulli;
mod categorical;
mod gaussian;
mod heteroscedastic;
mod poisson;
mod student_t;

pub use bernoulli::Bernoulli;
pub use categorical::Categorical;
pub use gaussian::Gaussian;
pub use heteroscedastic::Heteroscedastic;
pub use poisson::Poisson;
pub use student_t::StudentT;

use dkp_core::{Constraint, Context, Var};

/// A learned row with a positive entry for each target.
fn per_target(name: &str, start: f64, cx: &Context) -> Var {
    cx.require(start > 0.0 && start.is_finite(), format_args!("`{name}` must be positive and finite, not {start}"));
    cx.parameter(name, Constraint::Positive, Var::full((1, cx.signature().targets()), start))
}
