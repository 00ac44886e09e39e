//! The ways in which a fit begins: afresh, from an earlier model, or from its checkpoint.

use super::Fit;
use crate::prelude::*;
use dkp_core::Result;
use dkp_core::wording::{Phrase, option};
use std::ops::ControlFlow;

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
        let defaults = Defaults::new(data);
        let model = self.model_with(&defaults)?;
        let engine = self.engine_from(defaults.engine(), &model)?;
        let mut fit = self.start_with(&model, &engine, data)?;
        fit.warnings = self.unused(&defaults);
        Ok(fit)
    }

    /// [`start`](Self::start), for a [`refit`](Self::refit). The options may not describe a model.
    pub fn start_from<'a>(&self, earlier: &Fitted, data: &'a dyn BatchSource) -> Result<Fit<'a>> {
        self.refuse_contradictions()?;
        self.refuse_model_options()?;
        let engine = self.configure(Defaults::new(data).warm_engine());
        match self.resumed(earlier.model(), &engine, data)? {
            Some(fit) => Ok(fit),
            None => Ok(Fit::new(self, engine.warm_trainer(earlier, data)?, data.schema())),
        }
    }

    /// A fit of a model and an engine that are chosen already.
    pub(crate) fn start_with<'a>(&self, model: &Model, engine: &Vi, data: &'a dyn BatchSource) -> Result<Fit<'a>> {
        match self.resumed(model, engine, data)? {
            Some(fit) => Ok(fit),
            None => Ok(Fit::new(self, engine.trainer(model, data)?, data.schema())),
        }
    }

    /// The run in the checkpoint, if there is one and it is to be resumed.
    fn resumed<'a>(&self, model: &Model, engine: &Vi, data: &'a dyn BatchSource) -> Result<Option<Fit<'a>>> {
        let Some(path) = self.checkpoint.as_ref().filter(|path| self.resume && path.exists()) else {
            return Ok(None);
        };
        let checkpoint = Checkpoint::load(path)?;
        let path = path.display();
        let trainer = engine.resume(&checkpoint, data).map_err(|error| Error::Data(format!("{path}: {error}")))?;

        let mut fit = Fit::new(self, trainer, data.schema());
        fit.resumed_after = Some(checkpoint.fitted().summary().steps);
        if checkpoint.fitted().model() != model || !engine.agrees_with(&checkpoint) {
            let warning = format!("{} from those of {path}, whose model and settings are kept", Phrase::OptionsDiffer);
            fit.checkpoint_warning = Some(warning);
        }
        Ok(Some(fit))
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
