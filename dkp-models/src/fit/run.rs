//! A run that can be watched, stopped and taken up again.

use super::options::FitOptions;
use crate::model_file::{ModelFile, check_destination, save_run, with_ending};
use dkp_auto::{Planner, Renewal};
use dkp_core::engine::memory::Need;
use dkp_core::wording::option;
use dkp_core::{BatchSource, Error, ErrorKind, Layout, Message, Result, message};
use dkp_data::AtomicFile;
use dkp_infer::{Demand, Fitted, Progress, Ranks, Trainer};
use std::ops::{ControlFlow, Deref};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(30);
/// A checkpoint that took longer than this to save is not saved again until the run has trained for this many times as long.
/// Nor is any saved sooner than that because an epoch has ended.
const SLOW_SAVE: Duration = Duration::from_secs(2);
const TRAINING_PER_SAVE: u32 = 20;
/// An epoch of fewer steps is not worth a checkpoint or an event.
const SHORTEST_EPOCH: usize = 20;
/// The training rows that a finished model must be able to predict.
const CHECKED_ROWS: usize = 16;

/// The programs that may be open at once beside the trainer's, each with threads of its own.
const OPEN_PROGRAMS: usize = 2;

/// A [`Trainer`] that keeps its checkpoint up to date. [`FitOptions::start`] makes one.
pub struct Fit<'a, Data = &'a dyn BatchSource> {
    trainer: Trainer<'a, Data>,
    checkpoint: Option<PathBuf>,
    checkpoint_every: Duration,
    with_rows: bool,
    /// The steps in an epoch, if epochs are marked.
    epoch_steps: Option<usize>,
    /// What chooses the model and checks it. A refit has none.
    planner: Option<Planner>,
    /// What fits a refit's companions.
    renewal: Option<Renewal>,
    has_trials_left: bool,
    pub(super) warnings: Vec<Message>,
    resumed_after: Option<usize>,
    checkpoint_warning: Option<Message>,
    /// The most memory that the run will take, once that has been worked out.
    planned_bytes: OnceLock<usize>,
}

/// What [`Fit::run`] tells its observer.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum FitEvent<'a> {
    /// A step was taken.
    Step(&'a Progress),
    /// A step was taken in the trial with this title. A recipe may run some to choose its model, and one may follow the
    /// run, to check it.
    Trial(&'a str, &'a Progress),
    /// The recipe has chosen the model, and has this to say of it.
    Chosen(&'a str),
    /// That step ended the pass over the images with this number. Passes of under 20 steps are not reported.
    Epoch(usize, &'a Progress),
    /// The checkpoint could not be written, and the run goes on without it. A run reports this once.
    CheckpointFailed(&'a Error),
}

impl<'a, Data: Deref<Target = dyn BatchSource + 'a> + Clone> Fit<'a, Data> {
    /// A fit that starts afresh. Any earlier run's checkpoint is moved to the first free name among `PATH.1`, `PATH.2` and so on.
    pub(super) fn new(options: &FitOptions, trainer: Trainer<'a, Data>) -> Result<Self> {
        let mut fit = Self { resumed_after: None, ..Self::resumed(options, trainer, None) };
        let Some(path) = fit.checkpoint.as_ref().filter(|path| path.is_file()) else { return Ok(fit) };
        let mut names = (1..).map(|number| with_ending(path, number));
        let spare = names.find(|name| !name.exists()).unwrap_or_default();
        std::fs::rename(path, &spare).map_err(|cause| Error::writing(&spare, cause))?;
        fit.warnings.push(message!(
            "this run starts afresh, so an earlier one's checkpoint is kept as {}; to go on from that, name it {} again and use {}",
            spare.display(),
            path.display(),
            option("resume")
        ));
        Ok(fit)
    }

    /// A fit that goes on from where `trainer` stands.
    pub(super) fn resumed(
        options: &FitOptions,
        trainer: Trainer<'a, Data>,
        checkpoint_warning: Option<Message>,
    ) -> Self {
        let (steps, engine) = (trainer.steps_per_epoch(), trainer.engine());
        let marks_epochs = trainer.data().schema().layout().positions().is_some() && steps >= SHORTEST_EPOCH;
        let saves = trainer.ranks().is_none_or(Ranks::is_first) && engine.inference.refusal(Demand::Resume).is_none();
        let idle = trainer.ranks().map_or(1, Ranks::count) - trainer.inference_run().busy_ranks();
        let (batch, samples) = (option("batch"), option("samples"));
        let too_few = (idle > 0)
            .then(|| message!("a step has too few draws and rows for {idle} of the ranks; raise {batch} or {samples}"));
        Self {
            checkpoint: options.checkpoint.clone().filter(|_| saves),
            checkpoint_every: options.checkpoint_every.unwrap_or(CHECKPOINT_EVERY),
            with_rows: options.with_rows,
            epoch_steps: marks_epochs.then_some(steps),
            planner: None,
            renewal: None,
            has_trials_left: false,
            warnings: Vec::from_iter(too_few),
            resumed_after: Some(trainer.summary().steps),
            checkpoint_warning,
            planned_bytes: OnceLock::new(),
            trainer,
        }
    }

    pub(super) fn planned_by(self, planner: Planner) -> Self {
        Self { planner: Some(planner), has_trials_left: self.resumed_after.is_none(), ..self }
    }

    pub(super) fn renewed_by(self, renewal: Option<Renewal>) -> Self {
        Self { has_trials_left: renewal.is_some() && self.resumed_after.is_none(), renewal, ..self }
    }

    /// A line for each option that has no effect on the chosen preset, and for an earlier checkpoint that was moved.
    pub fn warnings(&self) -> &[Message] {
        &self.warnings
    }

    /// The steps that had been taken, if the fit goes on from a checkpoint.
    pub fn resumed_after(&self) -> Option<usize> {
        self.resumed_after
    }

    /// A line that says so, if the fit keeps a checkpoint's model or settings in place of those in the options.
    pub fn checkpoint_warning(&self) -> Option<&Message> {
        self.checkpoint_warning.as_ref()
    }

    /// The trainer, which holds the last good state even after a run that failed.
    pub fn trainer(&self) -> &Trainer<'a, Data> {
        &self.trainer
    }

    /// The trainer, to set or freeze parameters, or to take single steps.
    ///
    /// If trials were still to choose the model, there will be none, and the run trains the one that stood in.
    pub fn trainer_mut(&mut self) -> &mut Trainer<'a, Data> {
        self.has_trials_left = false;
        &mut self.trainer
    }

    /// Whether trials are still to choose the model.
    pub fn has_trials_left(&self) -> bool {
        self.has_trials_left
    }

    /// Trains until the run is finished, or until `observer` breaks, after which the checkpoint is saved once more.
    ///
    /// A break during the trials leaves the trainer with the best model so far, and no checkpoint. They begin again with
    /// the next run. A run that would [not fit in memory](Self::peak_bytes) is refused before its first step.
    pub fn run(&mut self, mut observer: impl FnMut(FitEvent<'_>) -> ControlFlow<()>) -> Result<()> {
        // Any other model needs only its step to be trained, and the trainer has that already.
        if self.trainer.kept_rows() > 0 {
            self.need(message!("choose a preset such as `dwp` with {}, which needs less", option("model"))).check()?;
        }
        if let Some(planner) = self.planner.as_ref().filter(|_| self.has_trials_left) {
            let chosen =
                planner.choose(&mut self.trainer, &mut |title, progress| observer(FitEvent::Trial(title, progress)))?;
            let ControlFlow::Continue(remark) = chosen else { return Ok(()) };
            self.has_trials_left = false;
            if self.trainer.on_any_rank(remark.is_some_and(|remark| observer(FitEvent::Chosen(&remark)).is_break()))? {
                return Ok(());
            }
        }
        if let Some(renewal) = self.renewal.as_ref().filter(|_| self.has_trials_left) {
            if renewal
                .run(&mut self.trainer, &mut |title, progress| observer(FitEvent::Trial(title, progress)))?
                .is_break()
            {
                return self.trainer.conclude();
            }
            self.has_trials_left = false;
        }
        let (mut has_reported_failure, mut last_save) = (false, Duration::ZERO);
        loop {
            let mut is_stopped = self.run_to_checkpoint(last_save, &mut observer)?.is_break();
            if self.trainer.is_finished() {
                self.check_usable()?;
                let Some(planner) = &self.planner else { return Ok(()) };
                return planner
                    .check(&mut self.trainer, &mut |title, progress| observer(FitEvent::Trial(title, progress)));
            }
            let started = Instant::now();
            if let Some(path) = &self.checkpoint
                && let Err(error) = save_run(&self.trainer, path)
                && !has_reported_failure
            {
                has_reported_failure = true;
                is_stopped |= observer(FitEvent::CheckpointFailed(&error)).is_break();
            }
            if self.trainer.on_any_rank(is_stopped)? {
                return Ok(());
            }
            last_save = started.elapsed();
        }
    }

    /// About the most memory that the process will hold during the run, with the data and all else that it holds now.
    ///
    /// Where trials choose the model, it allows for the largest that they could choose.
    pub fn peak_bytes(&self) -> usize {
        self.need(Message::default()).peak()
    }

    fn need(&self, remedy: Message) -> Need<'static> {
        let (trainer, data) = (&self.trainer, &**self.trainer.data());
        let bytes = *self.planned_bytes.get_or_init(|| match &self.planner {
            Some(planner) => planner.peak_bytes(trainer),
            None => {
                let footprint = trainer.footprint().unwrap_or_default();
                // A run ends by fitting the sites of the rows that it keeps, or else by predicting a few rows of a table.
                let predicts = trainer.kept_rows() == 0 && data.schema().layout() == Layout::Points;
                trainer.bytes().saturating_add(if predicts { footprint.predicting } else { footprint.settling })
            }
        });
        // One more thread may be watching the run.
        let threads = OPEN_PROGRAMS * (trainer.engine().settings.hardware().thread_count() - 1) + 1;
        Need { work: "the fit", bytes, threads, remedy }
    }

    /// Whether the run was stopped with its kept rows' sites still to be fitted, which saving its model will do.
    pub fn has_sites_to_settle(&self) -> bool {
        self.lacks_last_work() && self.trainer.inference_run().needs_concluding()
    }

    /// Trials that are stopped do that work themselves.
    fn lacks_last_work(&self) -> bool {
        !self.trainer.is_finished() && !self.has_trials_left()
    }

    /// The model as it stands, with the last work of a run done even if this one was stopped.
    pub fn finish(&mut self) -> Result<Fitted> {
        if self.lacks_last_work() {
            // Sites that cannot be settled are still those of the last good step.
            drop(self.trainer.conclude());
        }
        Ok(self.trainer.try_fitted()?.noting_experiments(&**self.trainer.data()))
    }

    /// Saves the model as it stands, and a sampler's [chains](dkp_infer::RunLoop::chains) [beside it](Self::draws_path). Once that is safe, the checkpoint of a finished run is removed.
    ///
    /// It replaces any file at `path`. To spare a better model that is there, save to the [`destination`](Self::destination).
    pub fn save(mut self, path: impl AsRef<Path>) -> Result<Fitted> {
        let fitted = self.finish()?;
        if !self.writes() {
            return Ok(fitted);
        }
        self.write(&fitted, path.as_ref())?;
        if let Some((chains, path)) = self.trainer.chains().zip(self.draws_path(&path)) {
            AtomicFile::replace(path, chains.to_json().as_bytes())?;
        }
        if !fitted.summary().is_unfinished
            && let Some(checkpoint) = self.checkpoint
        {
            let holds_the_model = checkpoint.canonicalize().ok() == path.as_ref().canonicalize().ok();
            if !holds_the_model {
                drop(std::fs::remove_file(checkpoint));
            }
        }
        Ok(fitted)
    }

    /// Saves one of this fit's models, in one file or in two as its options say.
    pub fn write(&self, fitted: &Fitted, path: &Path) -> Result<()> {
        if self.with_rows { fitted.save_with_rows(path) } else { fitted.save(path) }
    }

    /// Refuses a path to which the model could not be saved, for its size or for its rows, so that no run is made in vain.
    pub fn check_destination(&self, path: &Path) -> Result<()> {
        if !self.writes() {
            return Ok(());
        }
        let description = self.trainer.inference_run().description();
        let of_parameters = description.model().trace(description.signature())?.parameter_count() * size_of::<f64>();
        let of_rows = if self.trainer.kept_rows() > 0 { self.trainer.footprint()?.kept } else { 0 };
        AtomicFile::check_room(path, (of_parameters + of_rows) as u64)?;
        if self.with_rows { Ok(()) } else { check_destination(path, description.has_rows_among_parameters(&[], true)) }
    }

    /// Where to save the model as it stands, if the finished one is wanted at `path`.
    ///
    /// An unfinished model replaces only an earlier state of its own run. If `path` holds anything else, it goes to
    /// `PATH.unfinished`, or nowhere if it has not been chosen yet.
    pub fn destination(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let path = path.as_ref();
        let is_finished = self.trainer.is_complete() && !self.has_trials_left();
        let is_free = AtomicFile::is_stream(path) || !path.metadata().is_ok_and(|file| file.len() > 0);
        let is_own = || self.resumed_after.is_some() && Fitted::load(path).is_ok_and(|it| it.summary().is_unfinished);
        if is_finished || is_free || is_own() {
            return Some(path.to_owned());
        }
        (!self.has_trials_left()).then(|| with_ending(path, "unfinished"))
    }

    /// `MODEL.draws.json`, if the fit is a sampler's and the model goes to a file.
    pub fn draws_path(&self, model: impl AsRef<Path>) -> Option<PathBuf> {
        let model = model.as_ref();
        (self.trainer.chains().is_some() && !AtomicFile::is_stream(model)).then(|| with_ending(model, "draws.json"))
    }

    /// Refuses a model of a table that cannot predict its own rows. A step that diverged can leave one that is finite in
    /// the few draws of training, but not in the many of prediction.
    pub(crate) fn check_usable(&self) -> Result<()> {
        let data = &**self.trainer.data();
        data.check_reads()?;
        let fitted = self.trainer.try_fitted()?;
        // Predicting from kept rows costs as much as a solve, which only a run that has had failed steps is worth.
        let is_trusted = self.trainer.kept_rows() > 0 && fitted.summary().rolled_back == 0;
        if data.schema().layout() != Layout::Points || is_trusted {
            return Ok(());
        }
        let rows = Vec::from_iter((0..data.rows()).step_by(data.rows().div_ceil(CHECKED_ROWS)));
        match fitted.predict_rows(data, &rows) {
            Err(error) if error.kind() == ErrorKind::Numerical => Err(Error::Numerical(
                "the fit diverged, and its model cannot predict its own rows; lower the learning rate".into(),
            )),
            _ => Ok(()),
        }
    }

    /// Among ranks, only the first writes files.
    pub(crate) fn writes(&self) -> bool {
        self.trainer.ranks().is_none_or(Ranks::is_first)
    }

    pub(super) fn remove_checkpoint(&self) {
        if let Some(path) = &self.checkpoint {
            // A short run never wrote one.
            drop(std::fs::remove_file(path));
        }
    }

    /// Trains until a checkpoint is due or the run ends, and says whether `observer` broke.
    fn run_to_checkpoint(
        &mut self,
        last_save: Duration,
        observer: &mut impl FnMut(FitEvent<'_>) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let started = Instant::now();
        let (mut answer, keeps_time) = (ControlFlow::Continue(()), self.writes());
        // Fitting the sites cannot be interrupted, so all the steps before it are saved first.
        let last_short_step = self.trainer.concluding_step().map(|step| step - 1);
        self.trainer.run(|progress| {
            answer = observer(FitEvent::Step(progress));
            let is_worth_saving = started.elapsed() >= last_save * TRAINING_PER_SAVE;
            let mut is_due = started.elapsed() >= self.checkpoint_every || Some(progress.step) == last_short_step;
            if let Some(steps) = self.epoch_steps
                && progress.step.is_multiple_of(steps)
            {
                is_due |= is_worth_saving;
                if observer(FitEvent::Epoch(progress.step / steps, progress)).is_break() {
                    answer = ControlFlow::Break(());
                }
            }
            if is_due && keeps_time && (is_worth_saving || last_save <= SLOW_SAVE) {
                ControlFlow::Break(())
            } else {
                answer
            }
        })?;
        Ok(answer)
    }
}

impl<Data> std::fmt::Debug for Fit<'_, Data> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fit").field("trainer", &self.trainer).finish_non_exhaustive()
    }
}
