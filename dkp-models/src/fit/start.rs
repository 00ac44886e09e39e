//! The ways in which a fit begins: afresh, from an earlier model, or from its checkpoint.

use super::Fit;
use super::forms::Forms;
use super::held::Held;
use super::run::Trials;
use crate::copies::{Copies, counts};
use crate::prelude::*;
use crate::search::{Search, Stage};
use dkp_core::wording::{Phrase, option};
use dkp_core::{Result, message};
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
    ///
    /// The rows may have new categories or gaps, if they were read by [`Table::dataset_extending`]. The run is then a whole one.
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
        self.refuse_contradictions()?;
        if let Some(search) = Search::new(self, data.source()) {
            return self.start_search(search, data)?.sparing_checkpoint();
        }
        let defaults = Defaults::new(data.source());
        let mut model = self.model_with(&defaults)?;
        let copies = self.copies(&model, data.source());
        let engine = self.engine_with(&defaults, &model, data.source())?.counting(counts(copies.as_ref()));
        let mut forms = Forms::new(self, &defaults, &engine, data.source())?;
        if let Some((path, forms)) = self.checkpoint_to_resume().and_then(|path| Some((path, forms.take()?))) {
            model = Some(Fitted::load(path)?.model().clone()).filter(|saved| forms.holds(saved)).unwrap_or(model);
        }
        let mut fit = self.start_with(&model, &engine, data.clone())?;
        fit.trials = forms.map(Trials::Sequences);
        fit.warnings = self.unused(&defaults);
        fit.warnings.extend(copies.iter().map(Copies::sentence).map(Into::into));
        fit.warnings.extend(self.warnings_of_ranks(data.source(), fit.trainer().idle_ranks()));
        fit.sparing_checkpoint()
    }

    /// The trials are left to [`Fit::run`], where they can be watched and stopped. A checkpoint is of the run after them.
    pub(super) fn start_search<'a, H: Held<'a>>(&self, search: Search, data: H) -> Result<Fit<'a, H::Data>> {
        let schema = data.source().schema();
        let model = search.first_model()?;
        let engine = search.engine(&model, Stage::Whole, schema);
        let Some(path) = self.checkpoint_to_resume() else {
            let mut fit = Fit::new(self, data.clone().trainer(&engine, &model)?, schema);
            fit.trials = Some(Trials::Table(Box::new(search)));
            return Ok(fit);
        };
        let checkpoint = Checkpoint::load(path)?;
        let saved = checkpoint.fitted();
        let (model, engine) = match saved.summary().check.as_ref().filter(|check| search.allows(saved.model(), check)) {
            Some(check) => (saved.model(), search.final_engine(saved.model(), check.held_out_rows > 0, schema)),
            None => (&model, engine),
        };
        self.start_resumed(path, &checkpoint, model, &engine, data.clone())
    }

    /// A fit of a model and an engine that are chosen already.
    pub(crate) fn start_with<'a, H: Held<'a>>(&self, model: &Model, engine: &Vi, data: H) -> Result<Fit<'a, H::Data>> {
        if let Some(path) = self.checkpoint_to_resume() {
            return self.start_resumed(path, &Checkpoint::load(path)?, model, engine, data);
        }
        let trainer = data.clone().trainer(engine, model)?;
        Ok(Fit::new(self, trainer, data.source().schema()))
    }

    pub(super) fn checkpoint_to_resume(&self) -> Option<&Path> {
        self.checkpoint.as_deref().filter(|path| self.resume && path.exists())
    }

    /// The run in the checkpoint at `path`. `model` and `engine` are what it would have been without one.
    pub(super) fn start_resumed<'a, H: Held<'a>>(
        &self,
        path: &Path,
        checkpoint: &Checkpoint,
        model: &Model,
        engine: &Vi,
        data: H,
    ) -> Result<Fit<'a, H::Data>> {
        let path = path.display();
        let trainer = data.clone().resume(engine, checkpoint);
        let trainer = trainer.map_err(|error| Error::data(message!("{path}: {error}")))?;

        let mut fit = Fit::new(self, trainer, data.source().schema());
        fit.resumed_after = Some(checkpoint.fitted().summary().steps);
        if checkpoint.fitted().model() != model || !engine.agrees_with(checkpoint) {
            let warning = message!("{} from those of {path}, whose model and settings are kept", Phrase::OptionsDiffer);
            fit.checkpoint_warning = Some(warning);
        }
        Ok(fit)
    }

    fn run_unwatched(&self, mut fit: Fit<'_>) -> Result<Fitted> {
        if let Some(path) = &self.checkpoint {
            if fit.checkpoint_warning.is_some() {
                return Err(Error::setting(message!(
                    "{} from those of {}; give the same ones, or start afresh without {}",
                    Phrase::OptionsDiffer,
                    path.display(),
                    option("resume")
                )));
            }
            if fit.writes() {
                AtomicFile::check(path)?;
            }
        }
        fit.run(|_| ControlFlow::Continue(()))?;
        fit.remove_checkpoint();
        Ok(fit.trainer().fitted())
    }
}
