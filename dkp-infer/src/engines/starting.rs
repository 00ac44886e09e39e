//! The ways in which an engine starts a run: afresh, from an earlier fit, or from a checkpoint.

use crate::fitted::mixture::Fitted;
use crate::run::checkpoint::{Checkpoint, LoopState};
use crate::run::engine::Engine;
use crate::run::inference::Inference;
use crate::run::problem::Start;
use crate::run::run_loop::RunLoop;
use crate::run::trainer::{OwnedData, Trainer};
use dkp_core::{BatchSource, Model, Result};
use std::ops::Deref;
use std::sync::Arc;

impl<I: Inference + ?Sized> Engine<I> {
    /// Trains to the end. To watch, to intervene, or to keep the last good state of a fit that fails, use
    /// [`trainer`](Self::trainer).
    pub fn fit(&self, model: &Model, data: &dyn BatchSource) -> Result<Fitted> {
        let mut trainer = self.trainer(model, data)?;
        trainer.run(|_| std::ops::ControlFlow::Continue(()))?;
        trainer.try_fitted()
    }

    /// Records the model and sets its parameters to their starts, without taking a step.
    pub fn trainer<'a>(&self, model: &Model, data: &'a dyn BatchSource) -> Result<Trainer<'a>> {
        self.start_on(Start::Fresh(model, None), data)
    }

    /// A trainer that starts where `fitted` ended, on rows with the same columns: usually the old ones and some more.
    ///
    /// The preprocessing and the targets' scales stay those of `fitted`. It takes far fewer steps than a fresh fit. The members of a
    /// mixture are refitted in turn, and keep their weights.
    ///
    /// Frozen parameters stay frozen. A model file does not say which are, so [fix](dkp_core::ParameterSpec::fixed) those that
    /// must never move.
    ///
    /// With no steps, the model's own rows give the same model. Other rows are then refused, unless the read-out
    /// conditions on them by itself, as `sites` and `exact` do.
    pub fn warm_trainer<'a>(&self, fitted: &Fitted, data: &'a dyn BatchSource) -> Result<Trainer<'a>> {
        self.start_on(Start::Warm(fitted), data)
    }

    /// Goes on with a run, on the data that it began on, to the very result that it would have had unbroken.
    ///
    /// The model and all settings that can change a result are the checkpoint's; only the device, the threads and
    /// profiling are these. On another device the run goes on from the same state, with that device's noise.
    pub fn resume<'a>(&self, checkpoint: &Checkpoint, data: &'a dyn BatchSource) -> Result<Trainer<'a>> {
        self.resume_on(checkpoint, data)
    }

    /// A [`trainer`](Self::trainer) that keeps its data alive, and can be sent to another thread.
    pub fn trainer_owning(
        &self,
        model: &Model,
        data: Arc<dyn BatchSource + Send + Sync>,
    ) -> Result<Trainer<'static, OwnedData>> {
        self.start_on(Start::Fresh(model, None), OwnedData(data))
    }

    /// A [`warm_trainer`](Self::warm_trainer) that keeps its data alive, and can be sent to another thread.
    pub fn warm_trainer_owning(
        &self,
        fitted: &Fitted,
        data: Arc<dyn BatchSource + Send + Sync>,
    ) -> Result<Trainer<'static, OwnedData>> {
        self.start_on(Start::Warm(fitted), OwnedData(data))
    }

    /// [`resume`](Self::resume), with a trainer that keeps its data alive, and can be sent to another thread.
    pub fn resume_owning(
        &self,
        checkpoint: &Checkpoint,
        data: Arc<dyn BatchSource + Send + Sync>,
    ) -> Result<Trainer<'static, OwnedData>> {
        self.resume_on(checkpoint, OwnedData(data))
    }

    /// A trainer from any start, which holds its data in any way.
    pub fn start_on<'a, Data: Deref<Target = dyn BatchSource + 'a>>(
        &self,
        start: Start<'_>,
        data: Data,
    ) -> Result<Trainer<'a, Data>> {
        let engine = match start {
            Start::Warm(fitted) if fitted.members().len() > 1 => self.clone().members(fitted.members().len()).erased(),
            _ => self.erased(),
        };
        Ok(Trainer::new(RunLoop::new(engine, start, &*data)?, data))
    }

    /// [`resume`](Self::resume), with a trainer that holds its data in any way.
    pub fn resume_on<'a, Data: Deref<Target = dyn BatchSource + 'a>>(
        &self,
        checkpoint: &Checkpoint,
        data: Data,
    ) -> Result<Trainer<'a, Data>> {
        checkpoint.check_data(&*data)?;
        let mut state: LoopState = checkpoint.state.clone();
        state.engine.settings = self.settings.running(&state.engine.settings);
        Ok(Trainer::new(RunLoop::in_state(state, Start::Resume(&checkpoint.memory), &*data)?, data))
    }
}
