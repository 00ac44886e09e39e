//! The loop that all inferences share: it keeps the limits and the time, and goes on after a failed step.

use super::checkpoint::LoopState;
use super::company::Company;
use super::demands::Demand;
use super::engine::Engine;
use super::inference::{Run, Step};
use super::memory::Memory;
use super::problem::{Problem, Start};
use super::refuge::Refuge;
use crate::description::described::checked_draws;
use crate::fitted::mixture::Fitted;
use crate::fitted::summary::Summary;
use crate::ranks::meeting::Ranks;
use crate::rows::digest::{checksum, digest, fingerprint};
use crate::rows::subset::{Selection, Subset};
use crate::rows::terms;
use crate::step::evaluation::Objective;
use crate::step::program::Estimate;
use dkp_core::{BatchSource, Error, Parameters, Result};
use dkp_tensor::{OpProfile, Parallelism, Runner};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The failed steps in a row after which a run gives up.
const MOST_FAILURES: usize = 10;
/// What a failed step multiplies the learning rate by.
const RATE_CUT: f64 = 0.5;
/// What a good step multiplies it by, until it is whole again.
const RATE_RECOVERY: f64 = 1.02;
/// The least share of a step in the smoothed objective.
const SMOOTHING: f64 = 0.02;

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

/// A [`Run`] with its limits, its clock and its summary, but not its data. A [`Trainer`](crate::Trainer) is one with its data, and
/// an inference that wraps others holds one for each.
pub struct RunLoop {
    run: Box<dyn Run>,
    pub(crate) state: LoopState,
    summary: Summary,
    /// The rows as the run sees them, unless that is as they are.
    view: Option<Arc<Selection>>,
    step_limit: usize,
    company: Option<Company>,
    pub(super) refuge: Refuge,
}

impl RunLoop {
    /// Records the model and sets its parameters to their starts, without taking a step.
    pub fn new(engine: Engine, start: Start<'_>, data: &dyn BatchSource) -> Result<Self> {
        let state = LoopState { elapsed: engine.settings.spent, engine, caution: 1.0, failures: 0, company: None };
        Self::in_state(state, start, data)
    }

    pub(crate) fn in_state(mut state: LoopState, start: Start<'_>, data: &dyn BatchSource) -> Result<Self> {
        state.engine.check()?;
        let parted = start.memory().zip(state.company.as_ref()).map(|(memory, weights)| {
            let (company, fitted) = Company::of(&memory.fitted);
            (
                company.with_weights(weights),
                Memory { fitted, notes: memory.notes.clone(), matrices: memory.matrices.clone() },
            )
        });
        let (company, own_memory) = parted.unzip();
        let start = own_memory.as_ref().map_or(start, Start::Resume);
        let settings = &mut state.engine.settings;
        if settings.rows_digest.is_none() && start.model().conditioning().is_none() && terms::check(data).is_ok() {
            settings.rows_digest = digest(data);
        }
        let Engine { inference, settings, .. } = &state.engine;
        let view = settings.view(data);
        let problem = Problem { start, data: view.as_ref().map_or(data, |view| view), settings };
        Demand::check(&problem, state.engine.name(), |demand| inference.refusal(demand))?;
        let summary = match start {
            Start::Fresh(..) => Summary::default(),
            Start::Warm(fitted) => Summary { is_default: fitted.summary.is_default, ..Summary::default() },
            Start::Resume(memory) => Summary { is_unfinished: false, ..memory.fitted.summary.clone() },
        };
        if let Some(ranks) = &settings.ranks {
            let options = serde_json::to_vec(&(&state.engine, settings.device, start.model())).unwrap_or_default();
            ranks.require_alike(&[
                ("its version of dkp", crc32fast::hash(env!("CARGO_PKG_VERSION").as_bytes())),
                ("its data", checksum(problem.data) ^ fingerprint(problem.data).rotate_left(1)),
                ("its checkpoint", summary.steps as u32),
                ("its options", crc32fast::hash(&options)),
            ])?;
        }
        let run = inference.start(&problem)?;
        let step_limit = settings.step_limit(run.steps_per_epoch(), inference.default_steps());
        let run_loop = Self {
            run,
            summary,
            view: view.map(|view| view.own),
            step_limit,
            company,
            state,
            refuge: Refuge::default(),
        };
        if run_loop.state.engine.settings.device.is_card()
            && let Ok(memory) = run_loop.memory()
        {
            run_loop.refuge.keep(&memory, &run_loop.state);
        }
        Ok(run_loop)
    }

    /// Makes the run's model, and that of its checkpoints, a mixture with some finished ones. It changes no step.
    pub fn set_company(&mut self, company: Company) -> Result<()> {
        let company = company.by_name();
        company.around(self.run.fitted()?)?;
        (self.state.company, self.company) = (Some(company.weights()), Some(company));
        if self.state.engine.settings.device.is_card()
            && let Ok(memory) = self.memory()
        {
            self.refuge.keep(&memory, &self.state);
        }
        Ok(())
    }

    /// The engine of the run.
    pub fn engine(&self) -> &Engine {
        &self.state.engine
    }

    /// The inference at work.
    pub fn inference_run(&self) -> &dyn Run {
        &*self.run
    }

    /// How the run has gone so far.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The same, to add to. The model and the checkpoints take it up.
    pub fn summary_mut(&mut self) -> &mut Summary {
        &mut self.summary
    }

    /// The parameters as they stand. The first call after a step copies them out of the step's program. If its GPU has
    /// failed, they are those of the last checkpoint.
    pub fn parameters(&self) -> &Parameters {
        if self.run.fetch().is_ok() { self.run.parameters() } else { self.refuge.parameters() }
    }

    /// The parameters, to set or freeze. If that changes which are frozen, the next step records its program again.
    pub fn parameters_mut(&mut self) -> &mut Parameters {
        if self.run.fetch().is_ok() { self.run.parameters_mut() } else { self.refuge.parameters_mut() }
    }

    /// Whether the run has reached one of its limits, or converged. Further steps can still be taken.
    pub fn is_finished(&self) -> bool {
        self.done() >= 1.0 || self.run.has_converged()
    }

    /// Whether it is finished, and the work that follows its last step is done too.
    pub fn is_complete(&self) -> bool {
        self.is_finished() && !self.run.needs_concluding()
    }

    /// The number of the last step, if work follows it that can take as long as all the steps did.
    pub fn concluding_step(&self) -> Option<usize> {
        let has_last_work = self.run.needs_concluding() || self.run.description().has_large_table();
        (has_last_work && self.step_limit > 0).then_some(self.step_limit)
    }

    /// Takes one step on the data that the run began with. If its objective, gradient or update is not finite, it goes back to the
    /// last parameters at which they were, lowers the learning rate for a while, and returns [`Error::Numerical`].
    pub fn step_on(&mut self, data: &dyn BatchSource) -> Result<Progress> {
        let (was_finished, started) = (self.is_finished(), Instant::now());
        let LoopState { caution, elapsed, .. } = self.state;
        let step = Step { index: self.summary.steps, done: self.done(), caution, elapsed };
        let result = seen(&self.view, data, |data| self.run.step(data, step));
        // After any other error no step was taken, and the ranks meet no more.
        if !matches!(result, Ok(_) | Err(Error::Numerical(_))) {
            return result.map(|estimate| self.progress(estimate));
        }
        self.count_time_since(started)?;
        self.summary.steps += 1;
        self.summary.record_jitter(self.run.runner().map(Runner::jitter).unwrap_or_default());
        if result.is_ok() {
            (self.state.failures, self.state.caution) = (0, (self.state.caution * RATE_RECOVERY).min(1.0));
        } else {
            (self.state.failures, self.state.caution) = (self.state.failures + 1, self.state.caution * RATE_CUT);
            self.summary.rolled_back += 1;
        }
        let progress = result.map(|estimate| self.progress(estimate));
        if self.is_finished() && !was_finished {
            self.conclude_on(data)?;
        }
        progress
    }

    fn progress(&mut self, Estimate { fit, objective }: Estimate) -> Progress {
        let (step, elapsed) = (self.summary.steps, self.state.elapsed);
        let share = if self.run.is_noisy() { (2.0 / step as f64).clamp(SMOOTHING, 1.0) } else { 1.0 };
        Progress {
            step,
            done: self.done().min(1.0),
            objective,
            smoothed: self.summary.record(objective, share),
            fit,
            elapsed,
        }
    }

    /// Does the work that follows the last step, such as fitting the sites of the rows that a model keeps.
    pub fn conclude_on(&mut self, data: &dyn BatchSource) -> Result<()> {
        let started = Instant::now();
        seen(&self.view, data, |data| self.run.conclude(data))?;
        self.state.elapsed += started.elapsed();
        self.prepare_predictions_on(data)
    }

    /// Does what is left of the [work for predictions](Run::prepare_predictions), if the run is finished.
    pub(super) fn prepare_predictions_on(&mut self, data: &dyn BatchSource) -> Result<()> {
        let started = Instant::now();
        if self.is_finished() {
            seen(&self.view, data, |data| self.run.prepare_predictions(data))?;
            self.state.elapsed += started.elapsed();
        }
        Ok(())
    }

    /// The objective over all training rows, from at least `draws` draws with the noise of `seed`.
    pub fn objective_on(&self, data: &dyn BatchSource, draws: usize, seed: u64) -> Result<Objective> {
        seen(&self.view, data, |data| self.run.objective(data, checked_draws(draws)?, seed))
    }

    /// Whether there is a good state to go back to after a failed step, and going back has not been tried too often.
    pub fn may_recover(&self) -> bool {
        self.summary.objective.is_some() && self.state.failures < MOST_FAILURES
    }

    /// Ranks all go by the first one's clock, since a time limit sets the learning rate and ends the run.
    fn count_time_since(&mut self, started: Instant) -> Result<()> {
        let spent = started.elapsed();
        self.state.elapsed += self.ranks().map_or(Ok(spent), |ranks| ranks.first_time(spent))?;
        Ok(())
    }

    /// The processes that share the run, if any do.
    pub fn ranks(&self) -> Option<&Ranks> {
        self.state.engine.settings.ranks.as_ref()
    }

    /// Whether it holds here or on another rank, which must be asking too.
    pub fn on_any_rank(&self, holds: bool) -> Result<bool> {
        self.ranks().map_or(Ok(holds), |ranks| ranks.any(holds))
    }

    /// The gradient that the last step followed, laid out like [`Parameters::raw`]. Among ranks, it is this one's estimate.
    pub fn gradient(&self) -> Result<Vec<f64>> {
        self.run.gradient()
    }

    /// The cost of each op in a step. Times need [`Engine::profile`].
    pub fn profile(&self) -> Vec<OpProfile> {
        self.run.runner().map(Runner::profile).unwrap_or_default()
    }

    /// A step's work and its critical path, whose ratio bounds the gain from more threads. Both are zero without
    /// [`Engine::profile`].
    pub fn parallelism(&self) -> Parallelism {
        self.run.runner().map(Runner::parallelism).unwrap_or_default()
    }

    /// About how much memory a step takes beside the data: its buffers, the parameters and the optimiser's state. A step
    /// that needs more than the machine has is refused before any of it is taken.
    pub fn bytes(&self) -> usize {
        self.run.bytes()
    }

    /// The model as it stands, or the failure of the GPU that holds its parameters.
    pub fn try_fitted(&self) -> Result<Fitted> {
        self.summarised(self.run.fitted()?)
    }

    /// What the run remembers, but for its [live matrices](Run::live_matrices).
    pub(crate) fn memory(&self) -> Result<Memory> {
        let memory = self.run.memory()?;
        Ok(Memory { fitted: self.summarised(memory.fitted)?, ..memory })
    }

    /// The run's own model on the run's hardware, with this summary and whatever the run has found out about itself.
    fn summarised(&self, own: Fitted) -> Result<Fitted> {
        let fitted = self.company.iter().try_fold(own, |own, company| company.around(own))?;
        let mut fitted = fitted.with_options(&self.state.engine.settings.hardware());
        let Summary { check, convergence, .. } = std::mem::replace(&mut fitted.summary, self.summary.clone());
        fitted.summary.check = fitted.summary.check.take().or(check);
        fitted.summary.convergence = convergence;
        fitted.summary.is_unfinished |= !self.is_complete();
        Ok(fitted)
    }

    /// The training rows that the model keeps; zero if its read-out needs none.
    pub fn kept_rows(&self) -> usize {
        self.run.description().kept_rows().map_or(0, |kept| kept.count())
    }

    /// The steps in one pass over the rows.
    pub fn steps_per_epoch(&self) -> usize {
        self.run.steps_per_epoch()
    }

    /// The time spent in steps, those before a checkpoint included.
    pub fn elapsed(&self) -> Duration {
        self.state.elapsed
    }

    /// The share of the run that is done, by whichever of its limits is the nearest.
    pub fn done(&self) -> f64 {
        let (steps, elapsed) = (self.summary.steps, self.state.elapsed);
        let of_steps = if steps < self.step_limit { steps as f64 / self.step_limit as f64 } else { 1.0 };
        let of_time = |time: Duration| if elapsed < time { elapsed.div_duration_f64(time) } else { 1.0 };
        self.run.done().unwrap_or_else(|| of_steps.max(self.state.engine.settings.time.map_or(0.0, of_time)))
    }
}

/// Does `work` on `data` as a run with this `view` sees them.
fn seen<T>(view: &Option<Arc<Selection>>, data: &dyn BatchSource, work: impl FnOnce(&dyn BatchSource) -> T) -> T {
    match view {
        Some(view) => work(&Subset::with(data, view.clone())),
        None => work(data),
    }
}

impl std::fmt::Debug for RunLoop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RunLoop").field("summary", &self.summary).finish_non_exhaustive()
    }
}
