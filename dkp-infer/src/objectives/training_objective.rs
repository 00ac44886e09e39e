//! The trait for what training maximises.

use dkp_core::{Model, Result, Var};
use dyn_clone::DynClone;
use std::fmt::Debug;

/// What training maximises, as a function of the log-likelihood and the divergence of some draws.
///
/// ```
/// use dkp_models::prelude::*;
///
/// /// E[log p(Y | f)] − β KL
/// #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
/// struct Tempered {
///     beta: f64,
/// }
///
/// #[typetag::serde(name = "tempered")]
/// impl TrainingObjective for Tempered {
///     fn value(&self, fit: Var, divergence: Var) -> Var {
///         fit - divergence * self.beta
///     }
/// }
///
/// let data = Dataset::from_slices(&[0.0, 1.0, 2.0, 3.0], &[0.0, 1.0, 0.5, 0.0])?;
/// Vi::new().objective(Tempered { beta: 0.5 }).steps(20).fit(&Preset::new(Family::Gp).build()?, &data)?;
/// # Ok::<(), Error>(())
/// ```
#[typetag::serde(tag = "type")]
pub trait TrainingObjective: Debug + DynClone + Send + Sync {
    /// The 1×1 value to maximise.
    ///
    /// With no [`joint_draws`](Self::joint_draws), `fit` estimates E\[log p(Y | f)\] and `divergence` the sum of the KL terms.
    /// Both are 1×1 and for one row, and the value must be linear in them, since they may come from a minibatch.
    ///
    /// With k joint draws, both are 1×k: log p(Y | f) of all rows in each draw, and that draw's log q − log p.
    fn value(&self, fit: Var, divergence: Var) -> Var;

    /// How many draws of all rows the value weighs against each other, if it does. A step averages as many such values as
    /// it has [samples](crate::Engine::samples).
    fn joint_draws(&self) -> Option<usize> {
        None
    }

    /// Refuses a model that it has no meaning for.
    fn check(&self, _model: &Model) -> Result<()> {
        Ok(())
    }
}

dyn_clone::clone_trait_object!(TrainingObjective);

impl<T: TrainingObjective + 'static> From<T> for Box<dyn TrainingObjective> {
    fn from(objective: T) -> Self {
        Box::new(objective)
    }
}
