//! The training loop that both engines share.

use super::batches::Batches;
use super::checkpoint::fingerprint;
use super::objective::{Planned, Recorded, Request};
use super::optimiser::{Adam, QuasiNewton};
use super::settings::Settings;
use super::values::Values;
use super::{Checkpoint, Objective, TrainingState, checked_draws, start};
use crate::{Description, Fitted, OpProfile, memory};
use dkp_core::{BatchSource, Error, Layout, Model, Parameters, Result};
use dkp_tensor::NoiseKey;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// The failed steps in a row after which a run gives up.
const PATIENCE: usize = 10;
/// The noise of [`Trainer::objective`] is counted down from here, far from that of any training step.
const EVALUATION_STEP: u64 = u64::MAX - 1;

/// Where a run stands after a step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The steps taken so far.
    pub step: usize,
    /// The share of the run that is done, from 0 to 1.
    pub done: f64,
    /// This step's estimate of the objective per row, with its KL terms at full weight.
    pub objective: f64,
    /// The same, averaged over roughly the last fifty steps.
    pub smoothed: f64,
    /// This step's mean expected log-likelihood.
    pub fit: f64,
    /// The time spent in steps so far.
    pub elapsed: Duration,
}

enum Optimiser {
    Adam(Adam),
    /// With a program for the line search, which needs no gradient.
    QuasiNewton(Box<(QuasiNewton, Recorded)>),
}

/// A fit in progress: step it in a loop of your own, or [`run`](Self::run) it to the end.
///
/// After a failed step it still holds the last parameters that gave a finite objective and gradient.
pub struct Trainer<'a> {
    settings: Settings,
    data: &'a dyn BatchSource,
    description: Description,
    parameters: Parameters,
    recorded: Recorded,
    batches: Batches,
    optimiser: Optimiser,
    last_good: Values,
    /// Whether the caller has had the parameters since `last_good` was taken. A failed step must not undo a change.
    is_touched: bool,
    /// Halved by each failed step, and slowly regained.
    caution: f64,
    /// The failed steps since the last good one.
    failures: usize,
    step_limit: usize,
    bytes: usize,
    elapsed: Duration,
}

impl<'a> Trainer<'a> {
    pub(super) fn new(settings: Settings, model: &Model, data: &'a dyn BatchSource) -> Result<Self> {
        if settings.point_estimates_only
            && let Some(path) = model.random_layer()?
        {
            return Err(Error::Model(format!(
                "{path}: its Gram matrix is random, which the DKM objective has no place for; use Vi"
            )));
        }
        let description = start::fresh(&settings, model, data)?;
        Self::at(settings, description, |description| start::starts(description, data), data)
    }

    pub(super) fn warm(settings: Settings, fitted: &Fitted, data: &'a dyn BatchSource) -> Result<Self> {
        let description = start::warm(&settings, fitted, data)?;
        Self::at(settings, description, |description| start::warm_starts(fitted, description, data), data)
    }

    pub(super) fn resume(settings: Settings, checkpoint: &Checkpoint, data: &'a dyn BatchSource) -> Result<Self> {
        let (Checkpoint { fitted, state, vectors }, schema) = (checkpoint, data.schema());
        let same_columns = (schema.inputs(), schema.targets()) == (fitted.schema().inputs(), fitted.schema().targets());
        if !same_columns || state.fingerprint != fingerprint(data) {
            return Err(Error::Data(
                "the checkpoint is of a run on other data; give it the same data, with the same crops and flips if they are images, or start afresh".into(),
            ));
        }
        let mut trainer = Self::at(settings, fitted.description.clone(), |_| Ok(fitted.parameters.clone()), data)?;
        state.frozen.iter().try_for_each(|path| trainer.parameters.freeze(path))?;
        match &mut trainer.optimiser {
            Optimiser::Adam(adam) => adam.restore(state.count, &vectors[1..]),
            Optimiser::QuasiNewton(search) => search.0.restore(state.count, &vectors[1..]),
        }
        let TrainingState { caution, failures, elapsed, .. } = *state;
        trainer.last_good.set(&vectors[0]);
        Ok(Self { is_touched: false, caution, failures, elapsed, ..trainer })
    }

    fn at(
        settings: Settings,
        description: Description,
        parameters: impl FnOnce(&Description) -> Result<Parameters>,
        data: &'a dyn BatchSource,
    ) -> Result<Self> {
        if settings.entropy_weight > 0.0 && (settings.quasi_newton || description.schema.classes().is_none()) {
            return Err(Error::Setting("an entropy weight needs a target of classes, and Adam; set it to 0".into()));
        }
        let rows = data.rows();
        let whole = settings.quasi_newton || description.signature.layout() == Layout::Graph;
        let batch = if whole { rows } else { settings.batch.min(rows) };
        let record = |draws, gradients| {
            let Settings { precision, entropy_weight, .. } = settings;
            let request = Request { adjacency: data.adjacency(), precision, batch, draws, gradients, entropy_weight };
            Planned::new(&description, request)
        };
        let (planned, options) = (record(settings.draws, true)?, settings.options());
        let count = planned.parameter_count();
        let bytes = planned.bytes(&options).saturating_add(count.saturating_mul(settings.bytes_a_parameter()));

        memory::check(bytes)?;
        let (parameters, recorded) = (parameters(&description)?, planned.allocate(&options)?);
        let optimiser = if !settings.quasi_newton {
            Optimiser::Adam(Adam::new(count, settings.betas, settings.precision))
        } else if recorded.is_random() {
            return Err(Error::Model(
                "a layer or the likelihood adds noise to the objective, which L-BFGS cannot work with; use Adam".into(),
            ));
        } else {
            Optimiser::QuasiNewton(Box::new((QuasiNewton::new(count), record(1, false)?.allocate(&options)?)))
        };

        let is_augmented = matches!(description.signature.layout(), Layout::Image { .. }) && !settings.quasi_newton;
        let batches = Batches::new(rows, batch, settings.seed, is_augmented);
        let limits = [settings.steps, settings.epochs.map(|epochs| epochs.saturating_mul(batches.per_pass()))];
        let step_limit = limits.into_iter().flatten().min().unwrap_or(if settings.time.is_some() {
            usize::MAX
        } else {
            settings.default_steps
        });
        let (last_good, elapsed) = (Values::zeros(count, settings.precision), Duration::ZERO);
        Ok(Self {
            settings,
            data,
            description,
            parameters,
            recorded,
            batches,
            optimiser,
            last_good,
            is_touched: true,
            caution: 1.0,
            failures: 0,
            step_limit,
            bytes,
            elapsed,
        })
    }

    /// The parameters as they stand.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The parameters, to set or freeze.
    pub fn parameters_mut(&mut self) -> &mut Parameters {
        self.is_touched = true;
        &mut self.parameters
    }

    /// Whether the run has reached one of its limits, or converged. Further steps can still be taken.
    pub fn is_finished(&self) -> bool {
        self.done() >= 1.0 || matches!(&self.optimiser, Optimiser::QuasiNewton(search) if search.0.has_converged())
    }

    /// Takes one step. If its objective or gradient is not finite, it goes back to the last parameters at which they
    /// were, lowers the learning rate for a while, and returns [`Error::Numerical`].
    pub fn step(&mut self) -> Result<Progress> {
        let started = Instant::now();
        if std::mem::take(&mut self.is_touched) {
            self.last_good.set(self.parameters.raw());
        }
        let result = self.try_step();
        self.elapsed += started.elapsed();
        let summary = &mut self.description.summary;
        summary.steps += 1;
        let (fit, objective) = result.inspect_err(|_| {
            self.last_good.copy_to(self.parameters.raw_mut());
            summary.rolled_back += 1;
            (self.caution, self.failures) = (0.5 * self.caution, self.failures + 1);
        })?;
        (self.caution, self.failures) = ((self.caution * 1.02).min(1.0), 0);
        let share = if self.settings.quasi_newton { 1.0 } else { (2.0 / summary.steps as f64).clamp(0.02, 1.0) };
        let smoothed = summary.record(objective, share);
        Ok(Progress {
            step: summary.steps,
            done: self.done().min(1.0),
            objective,
            smoothed,
            fit,
            elapsed: self.elapsed,
        })
    }

    /// Steps until the run [is finished](Self::is_finished) or `observer` breaks. Failed steps are rolled back, and
    /// only ten in a row end the run.
    pub fn run(&mut self, mut observer: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<()> {
        while !self.is_finished() {
            match self.step() {
                Ok(progress) if observer(&progress).is_break() => break,
                Ok(_) => {}
                Err(Error::Numerical(_))
                    if self.failures < PATIENCE && self.description.summary.objective.is_some() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The objective over all training rows, split into its parts, from at least `draws` draws.
    pub fn objective(&self, draws: usize) -> Result<Objective> {
        let together = checked_draws(draws)?.min(10);
        let request = Request {
            adjacency: self.data.adjacency(),
            precision: self.settings.precision,
            batch: self.batches.size(),
            draws: together,
            gradients: false,
            entropy_weight: 0.0,
        };
        let mut recorded = Planned::new(&self.description, request)?.allocate(&self.settings.options())?;
        let rounds = if recorded.is_random() { draws.div_ceil(together) } else { 1 };
        let rows: Vec<usize> = (0..self.data.rows()).collect();
        let mut total = recorded.parts()?;
        let mut step = EVALUATION_STEP;
        for batch in rows.chunks(self.batches.size()) {
            recorded.load(&self.description, self.data, batch, None)?;
            let share = batch.len() as f64 / (rows.len() * rounds) as f64;
            for _ in 0..rounds {
                recorded.run(&self.parameters, 1.0, NoiseKey::new(self.settings.seed, step))?;
                let parts = recorded.parts()?;
                total.fit += share * parts.fit;
                total.divergences.iter_mut().zip(parts.divergences).for_each(|(sum, part)| sum.1 += share * part.1);
                step -= 1;
            }
        }
        Ok(total)
    }

    /// The gradient that the last step followed, laid out like [`Parameters::raw`].
    pub fn gradient(&self) -> Result<Vec<f64>> {
        self.recorded.gradient(&self.parameters)
    }

    /// The cost of each op in a step. Times need [`Engine::profile`](super::Engine::profile).
    pub fn profile(&self) -> Vec<OpProfile> {
        self.recorded.executor.profile()
    }

    /// About how much memory the fit takes beside its data: a step's buffers, the parameters and the optimiser's state. A fit
    /// that needs more than the machine has is refused before any of it is taken.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The model as it stands.
    pub fn fitted(&self) -> Fitted {
        Fitted::new(self.description.clone(), self.parameters.clone(), self.settings.threads)
    }

    /// The run as it stands, to save and [resume](super::Engine::resume).
    pub fn checkpoint(&self) -> Checkpoint {
        let (count, mut vectors) = match &self.optimiser {
            Optimiser::Adam(adam) => adam.state(),
            Optimiser::QuasiNewton(search) => search.0.state(),
        };
        vectors.insert(0, if self.is_touched { self.parameters.raw().to_vec() } else { self.last_good.to_vec() });
        let is_frozen = |path: &&str| self.parameters.is_frozen(path).unwrap_or(false);
        let state = TrainingState {
            settings: self.settings.clone(),
            fingerprint: fingerprint(self.data),
            frozen: self.parameters.paths().filter(is_frozen).map(str::to_owned).collect(),
            elapsed: self.elapsed,
            caution: self.caution,
            failures: self.failures,
            count,
        };
        Checkpoint { fitted: self.fitted(), state, vectors }
    }

    /// The steps in one pass over the rows.
    pub fn steps_per_epoch(&self) -> usize {
        self.batches.per_pass()
    }

    /// The time spent in steps, those before a checkpoint included.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    fn done(&self) -> f64 {
        let steps = self.description.summary.steps;
        let of_steps = if steps < self.step_limit { steps as f64 / self.step_limit as f64 } else { 1.0 };
        let of_time = |time: Duration| if self.elapsed < time { self.elapsed.div_duration_f64(time) } else { 1.0 };
        of_steps.max(self.settings.time.map_or(0.0, of_time))
    }

    /// Returns the fit and the objective at the parameters from which it stepped.
    fn try_step(&mut self) -> Result<(f64, f64)> {
        let (step, done, settings) = (self.description.summary.steps, self.done(), &self.settings);
        if let Some(rows) = self.batches.rows(step) {
            self.recorded.load(&self.description, self.data, rows, Some((settings.seed, step)))?;
            if let Optimiser::QuasiNewton(search) = &mut self.optimiser {
                search.1.load(&self.description, self.data, rows, Some((settings.seed, step)))?;
            }
        }
        let (kl_weight, key) = (
            if done < settings.warm_up { done / settings.warm_up } else { 1.0 },
            NoiseKey::new(settings.seed, step as u64),
        );
        let (fit, divergence) = self.recorded.run(&self.parameters, kl_weight, key)?;
        self.recorded.check_gradient()?;
        self.last_good.set(self.parameters.raw());
        match &mut self.optimiser {
            Optimiser::Adam(adam) => {
                let rate = settings.learning_rate * settings.schedule.factor(done) * self.caution;
                self.recorded.follow_gradient(&mut self.parameters, adam.step(rate))?;
            }
            Optimiser::QuasiNewton(search) => {
                let (optimiser, forward) = &mut **search;
                let evaluate = |parameters: &Parameters| {
                    forward.run(parameters, 1.0, key).map(|(fit, divergence)| fit - divergence)
                };
                let gradient = self.recorded.gradient(&self.parameters)?;
                optimiser.step(&mut self.parameters, fit - divergence, &gradient, evaluate)?;
            }
        }
        Ok((fit, fit - divergence))
    }
}

impl std::fmt::Debug for Trainer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Trainer").field("summary", &self.description.summary).finish_non_exhaustive()
    }
}
