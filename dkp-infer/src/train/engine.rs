//! The settings of a fit.

use super::chosen::Chosen;
use super::members::Mixing;
use super::optimiser::ChosenOptimiser;
use super::settings::Settings;
use super::start::Start;
use super::{Adam, Checkpoint, Nuts, Optimiser, OwnedData, Schedule, Trainer};
use crate::{Fitted, Ranks, TrainingObjective};
use dkp_core::{BatchSource, Device, Model, Precision, Result};
use dkp_tensor::{InstructionSet, Options};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

/// Variational inference: maximises the ELBO, E\[log p(Y | f)\] + Σₗ E\[log p(Gₗ) − log q(Gₗ)\] − KL(u), per row.
///
/// It takes any model, mixed stacks included. By default: 5,000 Adam steps at 0.01, a tenth of that from half way,
/// with ten draws, batches of at most 1,024 rows, and a KL weight that rises over the first 5% of the run.
pub type Vi = Engine<Variational>;

/// The deep kernel machine's objective, log p(Y | G_L) − Σₗ νₗ KL(N(0, Gₗ) ‖ N(0, Kₗ)), per row.
///
/// It takes models whose Gram matrices are not random. The defaults are those of [`Vi`], with one draw and no warm-up.
pub type Dkm = Engine<Machine>;

/// Marks the [`Vi`] engine.
#[derive(Clone, Copy, Debug)]
pub enum Variational {}

/// Marks the [`Dkm`] engine.
#[derive(Clone, Copy, Debug)]
pub enum Machine {}

/// The settings of a fit; use it as [`Vi`] or [`Dkm`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Engine<Kind> {
    pub(super) settings: Settings,
    kind: PhantomData<Kind>,
}

impl Default for Vi {
    fn default() -> Self {
        Self { settings: Settings::default(), kind: PhantomData }
    }
}

impl Default for Dkm {
    fn default() -> Self {
        let settings = Settings { draws: 1, warm_up: 0.0, point_estimates_only: true, ..Settings::default() };
        Self { settings, kind: PhantomData }
    }
}

impl Dkm {
    /// Optimises by L-BFGS on all rows at once, for at most 1,000 steps by default, and stops when it has converged.
    ///
    /// With every row inducing and the exact read-out, this is the full-rank DKM. The objective must be free of noise.
    pub fn full_rank(self) -> Self {
        self.default_steps(1_000).with(|settings| settings.quasi_newton = true)
    }
}

/// The same settings under one type, for code that chooses its engine at run time. It takes random layers too.
impl From<Dkm> for Vi {
    fn from(engine: Dkm) -> Self {
        Self { settings: Settings { point_estimates_only: false, ..engine.settings }, kind: PhantomData }
    }
}

/// The same settings under one type, for code that chooses its engine at run time.
impl From<Nuts> for Vi {
    fn from(engine: Nuts) -> Self {
        Self { settings: engine.settings(), kind: PhantomData }
    }
}

impl<Kind> Engine<Kind> {
    /// The default settings.
    pub fn new() -> Self
    where
        Self: Default,
    {
        Self::default()
    }

    /// Stops after this many steps. Of several limits, the first to be reached ends the run.
    pub fn steps(self, steps: usize) -> Self {
        self.with(|settings| settings.steps = Some(steps))
    }

    /// Sets the steps that a run takes when it is given no limit of steps, passes or time.
    pub fn default_steps(self, steps: usize) -> Self {
        self.with(|settings| settings.default_steps = steps)
    }

    /// Stops after this many passes over the rows.
    pub fn epochs(self, epochs: usize) -> Self {
        self.with(|settings| settings.epochs = Some(epochs))
    }

    /// Stops after this long, with the schedule fitted into it. The result then depends on the machine's speed.
    pub fn time(self, time: Duration) -> Self {
        self.with(|settings| settings.time = Some(time))
    }

    /// Sets the most rows in a step. Each pass takes the rows in a fresh random order.
    pub fn batch(self, rows: usize) -> Self {
        self.with(|settings| settings.batch = rows)
    }

    /// Uses all rows in every step.
    pub fn full_batch(self) -> Self {
        self.batch(usize::MAX)
    }

    /// Sets the number of Monte Carlo draws in a step.
    pub fn samples(self, draws: usize) -> Self {
        self.with(|settings| settings.draws = draws)
    }

    /// Sets the number of draws in the fitted model's predictions. The default is 100.
    pub fn prediction_draws(self, draws: usize) -> Self {
        self.with(|settings| settings.prediction_draws = draws)
    }

    /// Sets the seed of the starts, the batches, the noise and the fitted model's predictions.
    pub fn seed(self, seed: u64) -> Self {
        self.with(|settings| settings.seed = seed)
    }

    /// Makes the model an equal mixture of this many fits from different starts, calibrated on held-out rows. That suits
    /// point estimates, which are too sure of themselves.
    ///
    /// The members are trained in turn. They share any limit of steps, passes or time, and otherwise each takes the
    /// [default steps](Self::default_steps). The first half never see a seventh of the rows, up to 1,000. Those choose a scale
    /// for the logits of classes, or else a variance to add to f.
    pub fn members(self, count: usize) -> Self {
        self.with(|settings| settings.members.get_or_insert(Mixing { count, held_out: None }).count = count)
    }

    /// Names the rows on which any members are calibrated.
    #[doc(hidden)]
    pub fn holding_out(self, rows: Vec<usize>) -> Self {
        self.with(|settings| settings.members.iter_mut().for_each(|members| members.held_out = Some(rows.clone())))
    }

    /// Shares each step's draws and rows among several processes, which changes only the rounding.
    pub fn ranks(self, ranks: Ranks) -> Self {
        self.with(|settings| settings.ranks = Some(ranks))
    }

    /// Sets the number of threads, which never changes the result; zero means one for each core.
    pub fn threads(self, threads: usize) -> Self {
        self.with(|settings| settings.threads = threads)
    }

    /// Sets the hardware that trains, and on which the fitted model predicts.
    ///
    /// A seed gives the same bits on the same card. A card draws other noise in training than the processor does, so their
    /// results agree only as those of two seeds do.
    pub fn device(self, device: Device) -> Self {
        self.with(|settings| settings.device = device)
    }

    /// Records every program as for the device, and runs it with these options instead, so that the two can be compared.
    #[doc(hidden)]
    pub fn understudy(self, options: Options) -> Self {
        self.with(|settings| settings.understudy = Some(options))
    }

    /// Sets the precision of training. Frozen parameters are kept, and predictions made, in double precision.
    pub fn precision(self, precision: Precision) -> Self {
        self.with(|settings| settings.precision = precision)
    }

    /// Caps the vector instructions, to test the narrower paths.
    pub fn instructions(self, instructions: InstructionSet) -> Self {
        self.with(|settings| settings.instructions = instructions)
    }

    /// Times every op, for [`Trainer::profile`].
    pub fn profile(self, profile: bool) -> Self {
        self.with(|settings| settings.profile = profile)
    }

    /// Sets the learning rate at the start of the run.
    pub fn learning_rate(self, rate: f64) -> Self {
        self.with(|settings| settings.learning_rate = rate)
    }

    /// Gives the parameters at `path`, or below it, a starting rate of their own, which the schedule lowers like any other.
    ///
    /// The path is written as for [`freeze`](dkp_core::Parameters::freeze), and must match a parameter of the model. Where
    /// several match, the last one given counts.
    pub fn learning_rate_for(self, path: &str, rate: f64) -> Self {
        self.with(|settings| settings.learning_rates.push((path.to_owned(), rate)))
    }

    /// Sets how the learning rate changes.
    pub fn schedule(self, schedule: Schedule) -> Self {
        self.with(|settings| settings.schedule = schedule)
    }

    /// Sets what is maximised, in place of the engine's own [`Elbo`](crate::Elbo) or [`DkmObjective`](crate::DkmObjective).
    pub fn objective(self, objective: impl Into<Box<dyn TrainingObjective>>) -> Self {
        self.with(|settings| settings.objective = Some(Chosen(objective.into())))
    }

    /// Sets the optimiser. The default is [`Adam`].
    pub fn optimiser(self, optimiser: impl Into<Box<dyn Optimiser>>) -> Self {
        self.with(|settings| settings.optimiser = ChosenOptimiser::new(optimiser))
    }

    /// Optimises by [`Adam`], with these decays of its running mean of the gradient, and of its square.
    pub fn betas(self, first: f64, second: f64) -> Self {
        self.optimiser(Adam::new().betas(first, second))
    }

    /// Sets the share of the run over which the weight of the KL terms rises from zero to one.
    pub fn warm_up(self, share: f64) -> Self {
        self.with(|settings| settings.warm_up = share)
    }

    /// Also minimises `weight` times the mean entropy of the predicted classes at the rows with no label, which moves the
    /// boundaries away from where rows are dense (Grandvalet and Bengio, 2004). The default is zero.
    ///
    /// The term steers the gradient, and is no part of the objective that is reported.
    pub fn entropy_weight(self, weight: f64) -> Self {
        self.with(|settings| settings.entropy_weight = weight)
    }

    /// Takes the targets at these (row, column) places as missing, for a read-out that conditions on rows.
    #[doc(hidden)]
    pub fn setting_aside(self, cells: Vec<(usize, usize)>) -> Self {
        self.with(|settings| settings.set_aside = cells)
    }

    /// Lets the rows count so, in place of their own weights and repeats.
    #[doc(hidden)]
    pub fn counting(self, counts: Option<dkp_core::engine::RowCounts>) -> Self {
        self.with(|settings| settings.counts = counts.map(Arc::new))
    }

    /// Trains to the end. To watch, to intervene, or to keep the last good state of a fit that fails, use
    /// [`trainer`](Self::trainer).
    pub fn fit(&self, model: &Model, data: &dyn BatchSource) -> Result<Fitted> {
        let mut trainer = self.trainer(model, data)?;
        trainer.run(|_| std::ops::ControlFlow::Continue(()))?;
        Ok(trainer.fitted())
    }

    /// Records the model and sets its parameters to their starts, without taking a step.
    pub fn trainer<'a>(&self, model: &Model, data: &'a dyn BatchSource) -> Result<Trainer<'a>> {
        Trainer::new(self.settings.clone(), Start::Fresh(model), data)
    }

    /// A trainer that starts where `fitted` ended, on rows with the same columns: usually the old ones and some more.
    ///
    /// The preprocessing and the targets' scales stay those of `fitted`. It takes far fewer steps than a fresh fit.
    /// Frozen parameters stay frozen. A model file does not say which are, so [fix](dkp_core::ParameterSpec::fixed) those that
    /// must never move.
    ///
    /// With no steps, the model's own rows give the same model. Other rows are then refused, unless the read-out
    /// conditions on them by itself, as `sites` and `exact` do.
    pub fn warm_trainer<'a>(&self, fitted: &Fitted, data: &'a dyn BatchSource) -> Result<Trainer<'a>> {
        Trainer::new(self.settings.clone(), Start::Warm(&*fitted.regrouped(data)?), data)
    }

    /// Goes on with a run, on the data that it began on, to the very result that it would have had unbroken.
    ///
    /// The model and all settings that can change a result are the checkpoint's; only the device, the threads and
    /// profiling are these. On another device the run goes on from the same state, with that device's noise.
    pub fn resume<'a>(&self, checkpoint: &Checkpoint, data: &'a dyn BatchSource) -> Result<Trainer<'a>> {
        Trainer::new(self.settings.running(checkpoint), Start::Resume(checkpoint), data)
    }

    /// A [`trainer`](Self::trainer) that keeps its data alive, and can be sent to another thread.
    pub fn trainer_owning(
        &self,
        model: &Model,
        data: Arc<dyn BatchSource + Send + Sync>,
    ) -> Result<Trainer<'static, OwnedData>> {
        Trainer::new(self.settings.clone(), Start::Fresh(model), OwnedData(data))
    }

    /// A [`warm_trainer`](Self::warm_trainer) that keeps its data alive, and can be sent to another thread.
    pub fn warm_trainer_owning(
        &self,
        fitted: &Fitted,
        data: Arc<dyn BatchSource + Send + Sync>,
    ) -> Result<Trainer<'static, OwnedData>> {
        Trainer::new(self.settings.clone(), Start::Warm(&*fitted.regrouped(&*data)?), OwnedData(data))
    }

    /// [`resume`](Self::resume), with a trainer that keeps its data alive, and can be sent to another thread.
    pub fn resume_owning(
        &self,
        checkpoint: &Checkpoint,
        data: Arc<dyn BatchSource + Send + Sync>,
    ) -> Result<Trainer<'static, OwnedData>> {
        Trainer::new(self.settings.running(checkpoint), Start::Resume(checkpoint), OwnedData(data))
    }

    /// Whether a run with these settings would be the one that `checkpoint` belongs to, given its model and data.
    pub fn agrees_with(&self, checkpoint: &Checkpoint) -> bool {
        // That restriction only decides whether a run may begin.
        let point_estimates_only = self.settings.point_estimates_only;
        self.settings == Settings { point_estimates_only, ..self.settings.running(checkpoint) }
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }
}
