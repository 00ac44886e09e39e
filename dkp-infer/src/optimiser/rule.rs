//! The trait for a rule that moves one parameter along its gradient.

use dkp_core::{Precision, Result, Shape, Var};
use dkp_tensor::{Axes, Runner};
use dyn_clone::DynClone;
use std::cell::RefCell;
use std::fmt::Debug;

/// A rule that takes one parameter uphill. It is recorded into the training step, once for each learned parameter.
///
/// Like a component, an optimiser holds only its settings. What it must remember, it declares as
/// [state](OptimiserStep::state), which a failed step leaves alone and a checkpoint saves.
///
/// ```
/// use dkp_core::Var;
/// use dkp_infer::{Optimiser, OptimiserStep, Vi};
///
/// /// v ← μ v + g, and then θ ← θ + η v.
/// #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
/// struct Momentum {
///     decay: f64,
/// }
///
/// #[typetag::serde(name = "momentum")]
/// impl Optimiser for Momentum {
///     fn update(&self, value: Var, gradient: Var, step: &OptimiserStep<'_>) -> Var {
///         let velocity = step.state("velocity", value.shape());
///         let new_velocity = velocity * self.decay + gradient;
///         velocity.replace_with(new_velocity);
///         value + new_velocity * step.learning_rate()
///     }
/// }
///
/// let engine = Vi::new().optimiser(Momentum { decay: 0.9 });
/// ```
#[typetag::serde(tag = "type")]
pub trait Optimiser: Debug + DynClone + Send + Sync {
    /// The parameter's next unconstrained value, from its present one and the gradient there.
    ///
    /// The gradient is that of the objective, which is to be maximised, so a step goes along it and not against it.
    fn update(&self, value: Var, gradient: Var, step: &OptimiserStep<'_>) -> Var;

    /// Refuses settings that cannot work. A loaded checkpoint bypasses constructors, so this is the place to check them.
    fn validate(&self) -> Result<()> {
        Ok(())
    }
}

dyn_clone::clone_trait_object!(Optimiser);

impl<T: Optimiser + 'static> From<T> for Box<dyn Optimiser> {
    fn from(optimiser: T) -> Self {
        Box::new(optimiser)
    }
}

/// What an [`Optimiser`] can ask for while it updates one parameter.
#[derive(Debug)]
pub struct OptimiserStep<'a> {
    pub(crate) path: &'a str,
    pub(crate) starting_rate: f64,
    pub(crate) precision: Precision,
    pub(crate) scalars: &'a StepScalars,
}

impl OptimiserStep<'_> {
    /// The parameter's path.
    pub fn path(&self) -> &str {
        self.path
    }

    /// The parameter's learning rate in this step, as the schedule and any failed steps have left it.
    pub fn learning_rate(&self) -> Var {
        self.scalars.rate_factor * self.starting_rate
    }

    /// A matrix of this parameter's own, which is zero at first and is kept from step to step. Declare each name once,
    /// and give it its next value with [`Var::replace_with`].
    pub fn state(&self, name: &str, shape: impl Into<Shape>) -> Var {
        Var::state(&state_name(self.path, name), shape)
    }

    /// t: the run's updates so far, this one included. Failed steps don't count.
    pub fn count(&self) -> Var {
        self.scalars.count
    }

    /// 1 − βᵗ: the weight that a running mean with decay β has gathered, if it began at zero. It is worked out in double
    /// precision, since most of its digits cancel.
    pub fn bias_correction(&self, decay: f64) -> Var {
        let mut corrections = self.scalars.bias_corrections.borrow_mut();
        if let Some(&(_, input)) = corrections.iter().find(|&&(known, _)| known == decay) {
            return input;
        }
        let input = scalar_input();
        corrections.push((decay, input));
        input
    }

    /// The largest finite number in the run's precision. A state that overflows fails the step, unless it is capped at this.
    pub fn largest_finite(&self) -> f64 {
        if self.precision.is_double() { f64::MAX } else { f32::MAX.into() }
    }

    /// The parameter's next value, which must have its shape.
    pub(crate) fn updated(&self, optimiser: &dyn Optimiser, value: Var, gradient: Var) -> Var {
        let new_value = optimiser.update(value, gradient, self);
        if new_value.shape() != value.shape() {
            Var::invalid(format!("`{}` is {}, but its update is {}", self.path, value.shape(), new_value.shape()));
        }
        new_value
    }
}

/// The inputs that tell the optimiser where the run stands. All parameters share them.
#[derive(Debug)]
pub(crate) struct StepScalars {
    /// The multiple of each starting rate.
    rate_factor: Var,
    count: Var,
    /// Each decay that was asked for, with its input.
    bias_corrections: RefCell<Vec<(f64, Var)>>,
}

impl StepScalars {
    /// Adds the inputs to the open recording.
    pub fn record() -> Self {
        Self { rate_factor: scalar_input(), count: scalar_input(), bias_corrections: RefCell::default() }
    }

    /// Sets the inputs for the update numbered `count`, from one.
    pub fn set(&self, runner: &mut Runner, rate_factor: f64, count: usize) -> Result<()> {
        let mut set = |input, value: f64| runner.set(input, 0, ndarray::aview2(&[[value]]));
        set(self.rate_factor, rate_factor)?;
        set(self.count, count as f64)?;
        for &(decay, input) in self.bias_corrections.borrow().iter() {
            set(input, 1.0 - decay.powf(count as f64))?;
        }
        Ok(())
    }
}

fn scalar_input() -> Var {
    Var::input(Shape::SCALAR, Axes::NONE)
}

/// The name of the optimiser's state `name` for the parameter at `path`.
pub(crate) fn state_name(path: &str, name: &str) -> String {
    format!("state/{path}/{name}")
}
