//! The training loop that all engines share.

use super::batches::Batches;
use super::blocks::Neighbourhoods;
use super::checkpoint::{checksum, fingerprint};
use super::evaluation::evaluate;
use super::first_order::FirstOrder;
use super::footprint::Footprint;
use super::members::{Members, Mixing};
use super::method::{Estimate, Memory, Method, READABLE, Step};
use super::nuts::NutsMethod;
use super::quasi_newton::QuasiNewton;
use super::settings::Settings;
use super::settling::{prepare_sites, settle_sites};
use super::setup::Setup;
use super::start::{Start, starts};
use super::{Chains, Checkpoint, Engine, LiveCheckpoint, LiveMatrix, Objective, TrainingState, checked_draws};
use crate::{Description, Fitted, OpProfile, Parallelism, Ranks, SelfCheck, Subset};
use dkp_core::{BatchSource, Error, Model, Parameters, Result};
use dkp_tensor::Runner;
use std::marker::PhantomData;
use std::ops::{ControlFlow, Deref};
use std::sync::OnceLock;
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

/// A fit in progress: step it in a loop of your own, or [`run`](Self::run) it to the end.
///
/// After a failed step it still holds the last parameters that gave a finite objective and gradient.
///
/// It usually borrows its data. A `Trainer<'static, OwnedData>`, from [`trainer_owning`](super::Engine::trainer_owning),
/// keeps them alive instead, and is `Send`.
pub struct Trainer<'a, Data = &'a dyn BatchSource> {
    data: Data,
    /// Worked out for the first checkpoint.
    inputs_checksum: OnceLock<u32>,
    setup: Setup,
    method: Box<dyn Method>,
    batches: Batches,
    neighbourhoods: Neighbourhoods,
    members: Option<Members>,
    /// What failed steps have left of the learning rate.
    learning_rate_scale: f64,
    /// The failed steps since the last good one.
    failures: usize,
    step_limit: usize,
    bytes: usize,
    elapsed: Duration,
    /// Whether its model only stands in for one that was never chosen.
    is_stand_in: bool,
    lifetime: PhantomData<&'a ()>,
}

impl<'a, Data: Deref<Target = dyn BatchSource + 'a>> Trainer<'a, Data> {
    pub(super) fn new(mut settings: Settings, start: Start<'_>, data: Data) -> Result<Self> {
        if let Start::Warm(fitted) = start {
            // Its members have seen the old rows, so none is held out, and the calibration stands.
            settings.members = fitted.signature().members().map(|count| Mixing { count, held_out: Some(Vec::new()) });
        }
        // A checkpoint has the rows that its model keeps, and is checked against the data as they were given.
        let hides = (!settings.set_aside.is_empty() || settings.counts.is_some()) && start.checkpoint().is_none();
        let shown = hides.then(|| Subset::all(&*data).hiding(&settings.set_aside).counting(settings.counts.as_deref()));
        let source: &dyn BatchSource = match &shown {
            Some(shown) => shown,
            None => &*data,
        };
        let setup = Setup::new(settings, start, source)?;
        let settings = &setup.settings;
        if let Some(ranks) = &settings.ranks {
            super::sharing::check(ranks, &setup, source)?;
        }
        let (mut method, bytes): (Box<dyn Method>, usize) = if let Some(sampling) = settings.sampling {
            let (method, bytes) = NutsMethod::new(&setup, sampling, source)?;
            (Box::new(method), bytes)
        } else if settings.quasi_newton {
            let (method, bytes) = QuasiNewton::new(&setup, source, start)?;
            (Box::new(method), bytes)
        } else {
            let (method, bytes) = FirstOrder::new(&setup, source, start)?;
            (Box::new(method), bytes)
        };
        let saved = start.checkpoint().map(|saved| &saved.matrices);
        let mut members =
            settings.members.as_ref().map(|mixing| Members::new(mixing, &setup, source, saved)).transpose()?;
        if let (Some(members), Start::Warm(fitted)) = (&mut members, start) {
            members.earlier = Some(fitted.parameters().clone());
            method.parameters_mut().set(Model::CALIBRATION, fitted.parameters().get(Model::CALIBRATION)?.view())?;
        }
        drop(shown);

        // Images are loaded afresh for each step in any case, with new crops and flips.
        let always_shuffles = setup.description.signature.layout().positions().is_some() && !settings.quasi_newton;
        let batches =
            Batches::new(setup.rows, setup.batch_rows, settings.seed, always_shuffles).packed(setup.packing.clone());
        let state = start.checkpoint().map(|checkpoint| &checkpoint.state);
        Ok(Self {
            learning_rate_scale: state.map_or(1.0, |state| state.learning_rate_scale),
            failures: state.map_or(0, |state| state.failures),
            elapsed: state.map_or(Duration::ZERO, |state| state.elapsed),
            step_limit: settings.step_limit(batches.per_pass()),
            inputs_checksum: OnceLock::new(),
            neighbourhoods: Neighbourhoods::restore(&setup, saved)?,
            members,
            data,
            setup,
            method,
            batches,
            bytes,
            is_stand_in: false,
            lifetime: PhantomData,
        })
    }

    /// The data.
    #[doc(hidden)]
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Begins a run of another model on the same data, from those parameters of `earlier` that it shares. The time that
    /// has `elapsed` counts towards its limit.
    #[doc(hidden)]
    pub fn restart<Kind>(
        &mut self,
        engine: &Engine<Kind>,
        model: &Model,
        earlier: Option<&Parameters>,
        elapsed: Duration,
    ) -> Result<()> {
        let mut new = Trainer::new(engine.settings.clone(), Start::Fresh(model), &*self.data)?;
        if let Some(earlier) = earlier {
            new.parameters_mut().borrow_from(earlier);
        }
        (self.setup, self.method, self.batches, self.neighbourhoods) =
            (new.setup, new.method, new.batches, new.neighbourhoods);
        (self.step_limit, self.bytes, self.members) = (new.step_limit, new.bytes, new.members);
        (self.learning_rate_scale, self.failures, self.elapsed) = (1.0, 0, elapsed);
        self.is_stand_in = false;
        Ok(())
    }

    /// Says that the choice of a model was cut short, so that this one is unfinished even if its time is up.
    #[doc(hidden)]
    pub fn mark_as_stand_in(&mut self) {
        self.is_stand_in = true;
    }

    /// Adds what the fit found out about itself to the model's summary.
    #[doc(hidden)]
    pub fn set_check(&mut self, check: SelfCheck) {
        let summary = &mut self.setup.description.summary;
        (summary.check, summary.is_default) = (Some(check), true);
    }

    /// Makes a fresh run the successor of an `earlier` fit of the same model, whose inputs were others.
    #[doc(hidden)]
    pub fn succeed(&mut self, earlier: &Fitted) {
        self.setup.description.summary.is_default = earlier.summary().is_default;
        // A posterior at inducing points is of no use once those begin again.
        if self.setup.description.kept.is_some() {
            self.parameters_mut().borrow_from(earlier.parameters());
        }
    }

    /// Does what the last step of a run does: judges a sampler's chains, or fits each kept row's sites among the rows that
    /// its predictions condition on.
    #[doc(hidden)]
    pub fn settle(&mut self) -> Result<()> {
        self.method.conclude(&mut self.setup.description);
        if self.setup.description.kept.is_some() {
            let started = Instant::now();
            settle_sites(&mut self.setup, self.method.parameters())?;
            self.elapsed += started.elapsed();
        }
        Ok(())
    }

    /// The parameters as they stand. The first call after a step copies them out of the step's program.
    pub fn parameters(&self) -> &Parameters {
        self.method.parameters()
    }

    /// The parameters, to set or freeze. If that changes which are frozen, the next step records its program again.
    pub fn parameters_mut(&mut self) -> &mut Parameters {
        self.method.parameters_mut()
    }

    /// Whether the run has reached one of its limits, or converged. Further steps can still be taken.
    pub fn is_finished(&self) -> bool {
        self.done() >= 1.0 || self.method.has_converged()
    }

    /// Whether it is finished, and any sites have settled.
    #[doc(hidden)]
    pub fn is_complete(&self) -> bool {
        self.is_finished() && !self.setup.description.has_unsettled_sites()
    }

    /// The number of the last step, if it ends by fitting the kept rows' sites. That can take as long as all the steps did.
    #[doc(hidden)]
    pub fn settling_step(&self) -> Option<usize> {
        let has_sites = self.setup.description.kept.as_ref().is_some_and(|kept| !kept.sites.is_empty());
        (has_sites && self.step_limit > 0).then_some(self.step_limit)
    }

    /// The training rows that the model keeps; zero if its read-out needs none.
    #[doc(hidden)]
    pub fn kept_rows(&self) -> usize {
        self.setup.description.kept.as_ref().map_or(0, |kept| kept.len())
    }

    /// Takes one step. If its objective, gradient or update is not finite, it goes back to the last parameters at which
    /// they were, lowers the learning rate for a while, and returns [`Error::Numerical`].
    pub fn step(&mut self) -> Result<Progress> {
        let was_finished = self.is_finished();
        let result = self.take_step();
        if !was_finished && self.members.as_ref().is_some_and(|members| members.own_share(self.done()) >= 1.0) {
            self.end_member()?;
        }
        if self.is_finished() && !was_finished {
            self.settle()?;
        }
        result
    }

    /// Calibrates the mixture if that is due, and begins the next member unless the run is over.
    fn end_member(&mut self) -> Result<()> {
        let (started, is_over) = (Instant::now(), self.is_finished());
        let Some(members) = &mut self.members else { return Ok(()) };
        let mut parameters = self.method.copy_parameters()?;
        if let Some(check) = members.calibrate(&self.setup, &mut parameters, &*self.data)? {
            self.setup.description.summary.check = Some(check);
        }
        if !is_over && !members.is_last() {
            members.finish(&parameters);
            let description = &self.setup.description;
            let seed = description.seed ^ (members.current() as u64).rotate_right(16);
            let next = match &members.earlier {
                Some(earlier) => earlier.in_draw(members.current()),
                None => starts(&Description { seed, ..description.clone() }, &*self.data)?,
            };
            parameters.for_each_learned(|range, raw| raw.copy_from_slice(&next.raw()[range]));
            self.method = Box::new(FirstOrder::new(&self.setup, &*self.data, Start::Fresh(&description.model))?.0);
            self.learning_rate_scale = 1.0;
        }
        *self.method.parameters_mut() = parameters;
        self.count_time_since(started)
    }

    /// Ranks all go by the first one's clock, since a time limit sets the learning rate and ends the run.
    fn count_time_since(&mut self, started: Instant) -> Result<()> {
        let spent = started.elapsed();
        self.elapsed += self.ranks().map_or(Ok(spent), |ranks| ranks.first_time(spent))?;
        Ok(())
    }

    fn take_step(&mut self) -> Result<Progress> {
        let started = Instant::now();
        prepare_sites(&mut self.setup, || self.method.copy_parameters())?;
        self.method.prepare(&self.setup, &*self.data)?;
        let result = self.try_step();
        // After any other error, the ranks meet no more.
        if self.ranks().is_none() || matches!(result, Ok(_) | Err(Error::Numerical(_))) {
            self.count_time_since(started)?;
        }

        let jitter = self.runner().map(Runner::jitter).unwrap_or_default();
        let summary = &mut self.setup.description.summary;
        summary.steps += 1;
        summary.record_jitter(jitter);
        let Estimate { fit, objective } = match result {
            Ok(estimate) => estimate,
            Err(error) => {
                summary.rolled_back += 1;
                self.failures += 1;
                self.learning_rate_scale *= RATE_CUT;
                self.method.roll_back()?;
                return Err(error);
            }
        };
        self.failures = 0;
        self.learning_rate_scale = (self.learning_rate_scale * RATE_RECOVERY).min(1.0);

        let step = summary.steps;
        // The objective of L-BFGS has no noise to smooth away.
        let share = if self.setup.settings.quasi_newton { 1.0 } else { (2.0 / step as f64).clamp(SMOOTHING, 1.0) };
        let smoothed = summary.record(objective, share);
        Ok(Progress { step, done: self.done().min(1.0), objective, smoothed, fit, elapsed: self.elapsed })
    }

    /// Steps until the run [is finished](Self::is_finished) or `observer` breaks, on any rank. Failed steps are rolled back, and
    /// only ten in a row end the run.
    pub fn run(&mut self, mut observer: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<()> {
        while !self.is_finished() {
            match self.step() {
                Ok(progress) if self.on_any_rank(observer(&progress).is_break())? => break,
                Ok(_) => {}
                Err(Error::Numerical(_)) if self.may_recover() => {}
                Err(error) => return Err(error),
            }
        }
        // A run of no steps has no last step to do this, and if that step failed at it, no rolling back makes up for that.
        if self.is_finished() && !self.is_complete() {
            self.settle()?;
        }
        Ok(())
    }

    /// The processes that share the run, if any do.
    pub fn ranks(&self) -> Option<&Ranks> {
        self.setup.settings.ranks.as_ref()
    }

    /// How many ranks are left over, since a step has too few draws and chunks.
    #[doc(hidden)]
    pub fn idle_ranks(&self) -> usize {
        self.setup.settings.rank_count() - self.method.busy_ranks()
    }

    /// Whether it holds here or on another rank, which must be asking too.
    #[doc(hidden)]
    pub fn on_any_rank(&self, holds: bool) -> Result<bool> {
        self.ranks().map_or(Ok(holds), |ranks| ranks.any(holds))
    }

    /// The objective over all training rows, split into its parts, from at least `draws` draws.
    ///
    /// Every call uses the same noise, so that two values can be compared closely. For other draws, use
    /// [`objective_with_seed`](Self::objective_with_seed).
    pub fn objective(&self, draws: usize) -> Result<Objective> {
        self.objective_with_seed(draws, self.setup.settings.seed)
    }

    /// The [`objective`](Self::objective), from the draws of `seed`. Different seeds give independent estimates.
    pub fn objective_with_seed(&self, draws: usize, seed: u64) -> Result<Objective> {
        evaluate(&self.setup, &*self.data, self.parameters(), checked_draws(draws)?, seed)
    }

    /// The gradient that the last step followed, laid out like [`Parameters::raw`]. Among ranks, it is this one's estimate.
    pub fn gradient(&self) -> Result<Vec<f64>> {
        let no_step = || Error::Setting("the last step could not be started, so it has no gradient".into());
        self.method.program().ok_or_else(no_step)?.gradient(self.parameters())
    }

    /// The draws so far, if the engine is [`Nuts`](super::Nuts).
    pub fn chains(&self) -> Option<&Chains> {
        self.method.chains()
    }

    /// The cost of each op in a step. Times need [`Engine::profile`](super::Engine::profile).
    pub fn profile(&self) -> Vec<OpProfile> {
        self.runner().map(Runner::profile).unwrap_or_default()
    }

    /// A step's work and its critical path, whose ratio bounds the gain from more threads. Both are zero without
    /// [`Engine::profile`](super::Engine::profile).
    pub fn parallelism(&self) -> Parallelism {
        self.runner().map(Runner::parallelism).unwrap_or_default()
    }

    /// About how much memory a step takes beside the data: its buffers, the parameters and the optimiser's state. A step
    /// that needs more than the machine has is refused before any of it is taken.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The memory that its model takes outside the steps.
    #[doc(hidden)]
    pub fn footprint(&self) -> Result<Footprint> {
        Footprint::new(&self.setup.description, self.kept_rows(), &self.setup.settings.hardware())
    }

    /// The threads that each of its programs may use.
    #[doc(hidden)]
    pub fn threads(&self) -> usize {
        self.setup.settings.hardware().thread_count()
    }

    /// The model as it stands.
    ///
    /// # Panics
    /// If the card that holds the parameters has failed, which the last step will have reported. The same goes for
    /// [`parameters`](Self::parameters) and [`checkpoint`](Self::checkpoint).
    pub fn fitted(&self) -> Fitted {
        self.try_fitted().expect(READABLE)
    }

    /// [`fitted`](Self::fitted), or the failure of the card that holds the parameters.
    #[doc(hidden)]
    pub fn try_fitted(&self) -> Result<Fitted> {
        match &self.members {
            Some(members) => {
                let is_done = members.own_share(self.done()) >= 1.0;
                Ok(self.marked(members.mixture(&self.setup, self.method.copy_parameters()?, is_done)?))
            }
            None => self.as_trained(),
        }
    }

    /// The model with the parameters that are being trained, which are those of one member if it has any.
    fn as_trained(&self) -> Result<Fitted> {
        let Setup { description, settings, .. } = &self.setup;
        Ok(self.marked(Fitted::new(description.clone(), self.method.copy_parameters()?, settings.hardware())))
    }

    /// `fitted`, with a summary that says whether the run has come to its end.
    fn marked(&self, mut fitted: Fitted) -> Fitted {
        fitted.description.summary.is_unfinished = self.is_stand_in || !self.is_complete();
        fitted
    }

    /// The run as it stands, to save and [resume](super::Engine::resume).
    pub fn checkpoint(&self) -> Checkpoint {
        self.live_checkpoint().and_then(LiveCheckpoint::copied).expect(READABLE)
    }

    /// The run as it stands, with no copy of the optimiser's state.
    #[doc(hidden)]
    pub fn live_checkpoint(&self) -> Result<LiveCheckpoint<'_>> {
        let fitted = self.as_trained()?;
        let Memory { updates, stalls, mut matrices, states } = self.method.memory();
        self.neighbourhoods.save(&mut matrices);
        self.members.iter().for_each(|members| members.save(&mut matrices));
        let state = TrainingState {
            settings: self.setup.settings.clone(),
            fingerprint: fingerprint(&*self.data),
            inputs_checksum: Some(*self.inputs_checksum.get_or_init(|| checksum(&*self.data))),
            frozen: fitted.parameters().frozen_paths(),
            elapsed: self.elapsed,
            learning_rate_scale: self.learning_rate_scale,
            failures: self.failures,
            updates,
            stalls,
        };
        let live = self.method.keeper().into_iter().flat_map(|runner| LiveMatrix::all(runner, &states)).collect();
        Ok(LiveCheckpoint { rest: Checkpoint { fitted, state, matrices }, live })
    }

    /// The steps in one pass over the rows.
    pub fn steps_per_epoch(&self) -> usize {
        self.batches.per_pass()
    }

    /// The time spent in steps, those before a checkpoint included.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The share of the run that is done, by whichever of its limits is the nearest.
    fn done(&self) -> f64 {
        let steps = self.setup.description.summary.steps;
        let of_steps = if steps < self.step_limit { steps as f64 / self.step_limit as f64 } else { 1.0 };
        let of_time = |time: Duration| if self.elapsed < time { self.elapsed.div_duration_f64(time) } else { 1.0 };
        of_steps.max(self.setup.settings.time.map_or(0.0, of_time))
    }

    /// Whether there is a good state to go back to, and going back has not been tried too often.
    fn may_recover(&self) -> bool {
        self.setup.description.summary.objective.is_some() && self.failures < MOST_FAILURES
    }

    fn runner(&self) -> Option<&Runner> {
        self.method.program().map(|program| &program.session.runner)
    }

    fn try_step(&mut self) -> Result<Estimate> {
        let done = self.members.as_ref().map_or(self.done(), |members| members.own_share(self.done()));
        let settings = &self.setup.settings;
        let index = self.setup.description.summary.steps;
        let is_batch_constant = self.batches.are_all_alike() && self.data.is_constant() && self.members.is_none();
        let random = self.batches.rows(index);
        let random = self.members.as_mut().map_or(random, |members| members.shown(random));
        let neighbours = self.neighbourhoods.rows(&self.setup, index, random, || self.method.copy_parameters())?;
        let step = Step {
            index,
            is_batch_constant,
            rows: neighbours.unwrap_or(random),
            kl_weight: if done < settings.warm_up { done / settings.warm_up } else { 1.0 },
            rate_factor: settings.schedule.factor(done) * self.learning_rate_scale,
        };
        let estimate = self.method.step(&self.setup, &*self.data, &step)?;
        if let Some((program, kept)) = self.method.program().zip(self.setup.description.kept.as_mut())
            && let Some(sites) = program.terms.sites
        {
            kept.set_sites(step.rows, &program.session.runner.array(sites, 0, 0)?, |_| true);
        }
        Ok(estimate)
    }
}

impl<Data> std::fmt::Debug for Trainer<'_, Data> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Trainer").field("summary", &self.setup.description.summary).finish_non_exhaustive()
    }
}
