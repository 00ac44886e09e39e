//! Priors over the values of parameters.

use crate::{Constraint, Context, Shape, Var};
use dyn_clone::DynClone;
use std::fmt::Debug;

/// A density p(θ) over a parameter θ, in the units in which its component sees it.
///
/// The framework adds the Jacobian of the constraint where one is needed. A prior may declare parameters of its own, which
/// go under `PATH.prior` and can have priors in turn.
///
/// ```
/// use dkp_core::{Constraint, Context, ParameterPrior, Shape, Var};
///
/// /// p(θ) = θ exp(−θ² / 2)
/// #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
/// struct Rayleigh {}
///
/// #[typetag::serde(name = "rayleigh")]
/// impl ParameterPrior for Rayleigh {
///     fn support(&self) -> Constraint {
///         Constraint::Positive
///     }
///
///     fn log_density(&self, value: Var, _: &Context) -> Var {
///         value.ln() - 0.5 * value.square()
///     }
///
///     fn draw(&self, shape: Shape, cx: &Context) -> Var {
///         (2.0 * cx.gamma("square", Var::full(shape, 1.0))).sqrt()
///     }
/// }
///
/// dkp_core::conformance::check_parameter_prior(&Rayleigh {})?;
/// # Ok::<(), dkp_core::conformance::Violation>(())
/// ```
#[typetag::serde(tag = "type")]
pub trait ParameterPrior: Debug + DynClone + Send + Sync {
    /// The set over which the density integrates to one. It must be the parameter's constraint.
    fn support(&self) -> Constraint;

    /// log p(θ), as terms that are added up: usually one for each entry of `value`.
    fn log_density(&self, value: Var, cx: &Context) -> Var;

    /// A draw of θ, for a sample from the model's prior.
    fn draw(&self, shape: Shape, cx: &Context) -> Var;
}

crate::boxed_component!(ParameterPrior);
