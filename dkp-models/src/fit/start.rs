//! A fit that begins afresh, or from its checkpoint.

use super::checks::bound_warning;
use super::options::FitOptions;
use super::run::Fit;
use crate::defaults::Defaults;
use crate::model_file::ModelFile;
use dkp_auto::Recipe;
use dkp_core::wording::{Phrase, option};
use dkp_core::{BatchSource, Error, Result, message};
use dkp_data::AtomicFile;
use dkp_infer::{Checkpoint, Fitted, OwnedData, Trainer};
use std::ops::{ControlFlow, Deref};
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

    /// Chooses a model and a run for `data`, without taking a step.
    pub fn start<'a>(&self, data: &'a dyn BatchSource) -> Result<Fit<'a>> {
        self.start_afresh(data)
    }

    /// [`start`](Self::start), with a fit that keeps its data alive, and can be sent to another thread.
    pub fn start_owning(&self, data: Arc<dyn BatchSource + Send + Sync>) -> Result<Fit<'static, OwnedData>> {
        self.start_afresh(OwnedData(data))
    }

    fn start_afresh<'a, Data: Deref<Target = dyn BatchSource + 'a> + Clone>(
        &self,
        data: Data,
    ) -> Result<Fit<'a, Data>> {
        let mut fit = self.start_planned(self.recipe_for(&*data)?, data.clone())?;
        fit.warnings.splice(..0, self.unused(data.schema(), &Defaults::new(&*data)));
        fit.warnings.extend(self.spec.as_ref().and_then(|model| bound_warning(model, &*data)));
        Ok(fit)
    }

    /// The trials are left to [`Fit::run`], where they can be watched and stopped. A checkpoint is of the run after them.
    pub(crate) fn start_planned<'a, Data>(&self, recipe: Arc<dyn Recipe>, data: Data) -> Result<Fit<'a, Data>>
    where
        Data: Deref<Target = dyn BatchSource + 'a> + Clone,
    {
        let planner = self.planner(recipe, &*data)?;
        let mut fit = match self.resumed(|checkpoint| planner.resume(checkpoint, data.clone()))? {
            Some(fit) => fit,
            None => Fit::new(self, planner.stand_in(data.clone())?)?,
        };
        if self.no_check {
            fit.warnings.extend(planner.screened().sentences(&*data).into_iter().map(Into::into));
        }
        Ok(fit.planned_by(planner))
    }

    /// The run in the checkpoint, if there is one to go on from. `resume` says too whether it began with other options.
    pub(super) fn resumed<'a, Data: Deref<Target = dyn BatchSource + 'a> + Clone>(
        &self,
        resume: impl FnOnce(&Checkpoint) -> Result<(Trainer<'a, Data>, bool)>,
    ) -> Result<Option<Fit<'a, Data>>> {
        let Some(path) = self.checkpoint.as_deref().filter(|path| self.resume && path.exists()) else {
            return Ok(None);
        };
        let (checkpoint, path) = (Checkpoint::load(path)?, path.display());
        let (trainer, differs) = resume(&checkpoint).map_err(|error| Error::data(message!("{path}: {error}")))?;
        let warning = differs
            .then(|| message!("{} from those of {path}, whose model and settings are kept", Phrase::OptionsDiffer));
        Ok(Some(Fit::resumed(self, trainer, warning)))
    }

    pub(super) fn run_unwatched(&self, mut fit: Fit<'_>) -> Result<Fitted> {
        if let Some(path) = &self.checkpoint {
            if fit.checkpoint_warning().is_some() {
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
        fit.finish()
    }
}
