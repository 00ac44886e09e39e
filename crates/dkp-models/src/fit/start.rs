//! The ways in which a fit begins: afresh, from an earlier model, or from its checkpoint.

use super::Fit;
use super::held::Held;
use crate::prelude::*;
use dkp_core::Result;
use dkp_core::wording::{Phrase, option};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

impl FitOptions {
    /// Chooses a model and a run for `data`, and trains to the end.
    ///
    /// To read the warnings, to watch or stop the run, or to keep the last good state of one that fails, use
    /// [`start`](Self::start). Since this cannot warn, it refuses a checkpoint that cannot be written, or whose options
    /// are not these. It removes the checkpoint at the end.
    pub fn fit(&self, data: &dyn BatchSource) -> Result<Fitted> {
        self.run_unwatched(self.start(data)?)
    }

    /// [`fit`](Self::fit), from where `earlier` ended: a short run of the same model, usually on the old rows and more.
    pub fn refit(&self, earlier: &Fitted, data: &dyn BatchSource) -> Result<Fitted> {
        self.run_unwatched(self.start_from(earlier, data)?)
    }

    /// Chooses a model and a run for `data`, without taking a step.
    pub fn start<'a>(&self, data: &'a dyn BatchSource) -> Result<Fit<'a>> {
        self.start_afresh(data)
    }

    /// [`start`](Self::start), for a [`refit`](Self::refit). The options may not describe a model.
    pub fn start_from<'a>(&self, earlier: &Fitted, data: &'a dyn BatchSource) -> Result<Fit<'a>> {
        self.start_warm(earlier, data)
    }

    /// [`start`](Self::start), with a fit that keeps its data alive, and can be sent to another thread.
    pub fn start_owning(&self, data: Arc<dyn BatchSource + Send + Sync>) -> Result<Fit<'static, OwnedData>> {
        self.start_afresh(data)
    }

    /// [`start_from`](Self::start_from), with a fit that keeps its data alive, and can be sent to another thread.
    pub fn start_from_owning(
        &self,
        earlier: &Fitted,
        data: Arc<dyn BatchSource + Send + Sync>,
    ) -> Result<Fit<'static, OwnedData>> {
        self.start_warm(earlier, data)
    }

    fn start_afresh<'a, H: Held<'a>>(&self, data: H) -> Result<Fit<'a, H::Data>> {
        let defaults = Defaults::new(data.source());
        let model = self.model_with(&defaults)?;
        let engine = self.engine_from(defaults.engine(), &model)?;
        let mut fit = self.start_with(&model, &engine, data)?;
        fit.warnings = self.unused(&defaults);
        Ok(fit)
    }

    fn start_warm<'a, H: Held<'a>>(&self, earlier: &Fitted, data: H) -> Result<Fit<'a, H::Data>> {
        self.refuse_contradictions()?;
        self.refuse_model_options()?;
        let engine = self.configure(Defaults::new(data.source()).warm_engine());
        if let Some(path) = self.checkpoint_to_resume() {
            return self.start_resumed(path, earlier.model(), &engine, data);
        }
        let trainer = data.clone().warm_trainer(&engine, earlier)?;
        Ok(Fit::new(self, trainer, data.source().schema()))
    }

    /// A fit of a model and an engine that are chosen already.
    pub(crate) fn start_with<'a, H: Held<'a>>(&self, model: &Model, engine: &Vi, data: H) -> Result<Fit<'a, H::Data>> {
        if let Some(path) = self.checkpoint_to_resume() {
            return self.start_resumed(path, model, engine, data);
        }
        let trainer = data.clone().trainer(engine, model)?;
        Ok(Fit::new(self, trainer, data.source().schema()))
    }

    fn checkpoint_to_resume(&self) -> Option<&Path> {
        self.checkpoint.as_deref().filter(|path| self.resume && path.exists())
    }

    /// The run in the checkpoint at `path`. `model` and `engine` are what it would have been without one.
    fn start_resumed<'a, H: Held<'a>>(
        &self,
        path: &Path,
        model: &Model,
        engine: &Vi,
        data: H,
    ) -> Result<Fit<'a, H::Data>> {
        let checkpoint = Checkpoint::load(path)?;
        let path = path.display();
        let trainer = data.clone().resume(engine, &checkpoint);
        let trainer = trainer.map_err(|error| Error::Data(format!("{path}: {error}")))?;

        let mut fit = Fit::new(self, trainer, data.source().schema());
        fit.resumed_after = Some(checkpoint.fitted().summary().steps);
        if checkpoint.fitted().model() != model || !engine.agrees_with(&checkpoint) {
            let warning = format!("{} from those of {path}, whose model and settings are kept", Phrase::OptionsDiffer);
            fit.checkpoint_warning = Some(warning);
        }
        Ok(fit)
    }

    fn run_unwatched(&self, mut fit: Fit<'_>) -> Result<Fitted> {
        if let Some(path) = &self.checkpoint {
            if fit.checkpoint_warning.is_some() {
                return Err(Error::Setting(format!(
                    "{} from those of {}; give the same ones, or start afresh without {}",
                    Phrase::OptionsDiffer,
                    path.display(),
                    option("resume")
                )));
            }
            drop(AtomicFile::create(path)?);
        }
        fit.run(|_| ControlFlow::Continue(()))?;
        fit.remove_checkpoint();
        Ok(fit.trainer().fitted())
    }
}
