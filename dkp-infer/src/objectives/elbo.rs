//! The evidence lower bound, and its limit for point estimates.

use super::training_objective::TrainingObjective;
use dkp_core::wording::option;
use dkp_core::{Error, Model, Result, Var, message};

dkp_core::settings! {
    /// E\[log p(Y | f)\] + Σₗ E\[log p(Gₗ) − log q(Gₗ)\] − KL(u), the objective of [`Vi`](crate::Vi).
    pub struct Elbo {}
}

#[typetag::serde(name = "dkp.elbo")]
impl TrainingObjective for Elbo {
    fn value(&self, fit: Var, divergence: Var) -> Var {
        fit - divergence
    }
}

dkp_core::settings! {
    /// log p(Y | G_L) − Σₗ νₗ KL(N(0, Gₗ) ‖ N(0, Kₗ)), the objective of [`Dkm`](crate::Dkm). No Gram matrix may be random.
    pub struct DkmObjective {}
}

#[typetag::serde(name = "dkp.dkm")]
impl TrainingObjective for DkmObjective {
    fn value(&self, fit: Var, divergence: Var) -> Var {
        fit - divergence
    }

    fn check(&self, model: &Model) -> Result<()> {
        match model.random_layer()? {
            Some(path) => Err(Error::model(message!(
                "{path}: it is random, which the DKM objective has no place for; use the vi engine, or name the `dkm` preset with {}",
                option("model")
            ))),
            None => Ok(()),
        }
    }
}
