//! The two ways in which a fit holds its data: borrowed, or owned.

use crate::prelude::*;
use dkp_core::Result;
use std::ops::Deref;
use std::sync::Arc;

/// Data as a caller hands them over, with the engine's method for each kind of start.
pub(crate) trait Held<'a>: Clone {
    /// What the trainer keeps.
    type Data: Deref<Target = dyn BatchSource + 'a>;

    fn source(&self) -> &dyn BatchSource;
    fn trainer(self, engine: &Vi, model: &Model) -> Result<Trainer<'a, Self::Data>>;
    fn warm_trainer(self, engine: &Vi, earlier: &Fitted) -> Result<Trainer<'a, Self::Data>>;
    fn resume(self, engine: &Vi, checkpoint: &Checkpoint) -> Result<Trainer<'a, Self::Data>>;
}

impl<'a> Held<'a> for &'a dyn BatchSource {
    type Data = Self;

    fn source(&self) -> &dyn BatchSource {
        *self
    }

    fn trainer(self, engine: &Vi, model: &Model) -> Result<Trainer<'a>> {
        engine.trainer(model, self)
    }

    fn warm_trainer(self, engine: &Vi, earlier: &Fitted) -> Result<Trainer<'a>> {
        engine.warm_trainer(earlier, self)
    }

    fn resume(self, engine: &Vi, checkpoint: &Checkpoint) -> Result<Trainer<'a>> {
        engine.resume(checkpoint, self)
    }
}

impl Held<'static> for Arc<dyn BatchSource + Send + Sync> {
    type Data = OwnedData;

    fn source(&self) -> &dyn BatchSource {
        &**self
    }

    fn trainer(self, engine: &Vi, model: &Model) -> Result<Trainer<'static, OwnedData>> {
        engine.trainer_owning(model, self)
    }

    fn warm_trainer(self, engine: &Vi, earlier: &Fitted) -> Result<Trainer<'static, OwnedData>> {
        engine.warm_trainer_owning(earlier, self)
    }

    fn resume(self, engine: &Vi, checkpoint: &Checkpoint) -> Result<Trainer<'static, OwnedData>> {
        engine.resume_owning(checkpoint, self)
    }
}
