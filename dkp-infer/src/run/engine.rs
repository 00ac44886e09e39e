//! An inference with the settings of its run.

use super::inference::Inference;
use crate::objectives::training_objective::TrainingObjective;
use crate::optimiser::adam::Adam;
use crate::optimiser::rule::Optimiser;
use crate::optimiser::schedule::Schedule;
use crate::ranks::meeting::Ranks;
use crate::settings::ascent::Ascent;
use crate::settings::run::RunSettings;
use dkp_core::wording::{option, short_name};
use dkp_core::{Device, Error, Precision, Result, message};
use dkp_tensor::InstructionSet;
use serde::{Deserialize, Serialize};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

/// An [`Inference`], with the limits, the seed and the hardware of its run. It fits models, and starts [`Trainer`](crate::Trainer)s.
///
/// [`Vi`](crate::Vi), [`Dkm`](crate::Dkm), [`Lbfgs`](crate::Lbfgs) and [`Nuts`](crate::Nuts) are engines of the built-in inferences,
/// and [`of`](Self::of) makes one of your own. A plain `Engine` holds any of them. A setting that the inference has no use for is
/// an error when the run starts.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(serialize = "Box<I>: Serialize", deserialize = "Box<I>: Deserialize<'de>"))]
#[must_use]
pub struct Engine<I: ?Sized = dyn Inference> {
    /// The inference, with its own settings.
    pub inference: Box<I>,
    /// The settings that any run has.
    #[serde(default, rename = "run")]
    pub settings: RunSettings,
    /// The first setting that the inference had no use for.
    #[serde(skip)]
    unused: Option<&'static str>,
}

impl<I: Inference> Engine<I> {
    /// The engine of this inference, with no limit and the seed 0.
    pub fn of(inference: I) -> Self {
        Self { inference: Box::new(inference), settings: RunSettings::default(), unused: None }
    }

    /// The default settings.
    pub fn new() -> Self
    where
        I: Default,
    {
        Self::default()
    }
}

impl<I: Inference + ?Sized> Engine<I> {
    /// The same engine, with its inference's type known only at run time.
    pub fn erased(&self) -> Engine {
        self.replacing(self.inference.boxed())
    }

    /// The same run, by another inference.
    pub fn replacing<J: ?Sized>(&self, inference: Box<J>) -> Engine<J> {
        Engine { inference, settings: self.settings.clone(), unused: self.unused }
    }

    /// The name of the inference, as a spec has it.
    pub fn name(&self) -> &'static str {
        short_name(self.inference.typetag_name())
    }

    /// Stops after this many steps. Of several limits, the first to be reached ends the run.
    pub fn steps(self, steps: usize) -> Self {
        self.with(|settings| settings.steps = Some(steps))
    }

    /// Sets the steps that a run takes when it is given no limit of steps, passes or time.
    pub fn default_steps(self, steps: usize) -> Self {
        self.with(|settings| settings.default_steps = Some(steps))
    }

    /// Stops after this many passes over the rows.
    pub fn epochs(self, epochs: usize) -> Self {
        self.with(|settings| settings.epochs = Some(epochs))
    }

    /// Stops after this long, with the schedule fitted into it. The result then depends on the machine's speed.
    pub fn time(self, time: Duration) -> Self {
        self.with(|settings| settings.time = Some(time))
    }

    /// Sets the number of draws in the fitted model's predictions. The default is 100, and 400 for NUTS.
    pub fn prediction_draws(self, draws: usize) -> Self {
        self.with(|settings| settings.prediction_draws = Some(draws))
    }

    /// Sets the seed of the starts, the batches, the noise and the fitted model's predictions.
    pub fn seed(self, seed: u64) -> Self {
        self.with(|settings| settings.seed = seed)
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
    /// A seed gives the same bits on the same GPU. A GPU draws other noise in training than the CPU does, so their
    /// results agree only as those of two seeds do.
    pub fn device(self, device: Device) -> Self {
        self.with(|settings| settings.device = device)
    }

    /// Sets the precision of training. Frozen parameters are kept, and predictions made, in double precision.
    pub fn precision(self, precision: Precision) -> Self {
        self.with(|settings| settings.precision = precision)
    }

    /// Caps the vector instructions, to test the narrower paths.
    pub fn instructions(self, instructions: InstructionSet) -> Self {
        self.with(|settings| settings.instructions = instructions)
    }

    /// Times every op, for [`RunLoop::profile`](crate::RunLoop::profile).
    pub fn profile(self, profile: bool) -> Self {
        self.with(|settings| settings.profile = profile)
    }

    /// Sets the most rows in a step. Each pass takes the rows in a fresh random order.
    pub fn batch(self, rows: usize) -> Self {
        self.with_ascent("batch", |ascent| ascent.batch = rows)
    }

    /// Uses all rows in every step.
    pub fn full_batch(self) -> Self {
        self.batch(Ascent::ALL_ROWS)
    }

    /// Sets the number of Monte Carlo draws in a step.
    pub fn samples(self, draws: usize) -> Self {
        self.with_ascent("samples", |ascent| ascent.samples = Some(draws))
    }

    /// Sets the learning rate at the start of the run.
    pub fn learning_rate(self, rate: f64) -> Self {
        self.with_ascent("learning_rate", |ascent| ascent.learning_rate = rate)
    }

    /// Gives the parameters at `path`, or below it, a starting rate of their own, which the schedule lowers like any other.
    ///
    /// The path is written as for [`freeze`](dkp_core::Parameters::freeze), and must match a parameter of the model. Where
    /// several match, the last one given counts.
    pub fn learning_rate_for(self, path: &str, rate: f64) -> Self {
        self.with_ascent("learning_rates", |ascent| ascent.learning_rates.push((path.to_owned(), rate)))
    }

    /// Sets how the learning rate changes.
    pub fn schedule(self, schedule: Schedule) -> Self {
        self.with_ascent("schedule", |ascent| ascent.schedule = schedule)
    }

    /// Sets what is maximised, in place of the engine's own [`Elbo`](crate::Elbo) or [`DkmObjective`](crate::DkmObjective).
    pub fn objective(self, objective: impl Into<Box<dyn TrainingObjective>>) -> Self {
        self.with_ascent("objective", |ascent| ascent.objective = Some(objective.into()))
    }

    /// Sets the optimiser. The default is [`Adam`].
    pub fn optimiser(self, optimiser: impl Into<Box<dyn Optimiser>>) -> Self {
        self.with_ascent("optimiser", |ascent| ascent.optimiser = optimiser.into())
    }

    /// Optimises by [`Adam`], with these decays of its running mean of the gradient, and of its square.
    pub fn betas(self, first: f64, second: f64) -> Self {
        self.optimiser(Adam::new().betas(first, second))
    }

    /// Sets the share of the run over which the weight of the KL terms rises from zero to one.
    pub fn warm_up(self, share: f64) -> Self {
        self.with_ascent("warm_up", |ascent| ascent.warm_up = Some(share))
    }

    /// Also minimises `weight` times the mean entropy of the predicted classes at the rows with no label, which moves the
    /// boundaries away from where rows are dense (Grandvalet and Bengio, 2004). The default is zero.
    ///
    /// The term steers the gradient, and is no part of the objective that is reported.
    pub fn entropy_weight(self, weight: f64) -> Self {
        self.with_ascent("entropy_weight", |ascent| ascent.entropy_weight = weight)
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.unused {
            Some(name) => Err(Error::setting(message!(
                "the {} engine has no use for {}; leave it out",
                self.name(),
                option(name)
            ))),
            None => self.settings.check(),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut RunSettings)) -> Self {
        change(&mut self.settings);
        self
    }

    fn with_ascent(mut self, name: &'static str, change: impl FnOnce(&mut Ascent)) -> Self {
        if self.inference.ascent_mut().map(change).is_none() {
            self.unused = self.unused.or(Some(name));
        }
        self
    }
}

impl<I: Inference + Default> Default for Engine<I> {
    fn default() -> Self {
        Self::of(I::default())
    }
}

impl<I: Inference + ?Sized> Clone for Engine<I> {
    fn clone(&self) -> Self {
        self.replacing(dyn_clone::clone_box(&*self.inference))
    }
}

/// Two engines are equal if a checkpoint would hold the same text for them, and so their hardware may differ.
impl<I: Inference + ?Sized> PartialEq for Engine<I> {
    fn eq(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|engine| serde_json::to_value(engine.erased()).ok());
        own.is_some() && own == other
    }
}

// It holds only settings, so a panic cannot leave it half changed, and it can cross `catch_unwind`.
impl<I: ?Sized> UnwindSafe for Engine<I> {}
impl<I: ?Sized> RefUnwindSafe for Engine<I> {}
