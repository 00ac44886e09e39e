//! Steps by an optimiser, with the parameters living in the step's program.
//!
//! They come to the host only when the caller asks for them. If the caller changes them they go back before the next step,
//! and if that freezes or frees any, the step is recorded again.

use super::step_program::{PlannedStep, StepProgram, StepRows};
use crate::description::described::Description;
use crate::fitted::mixture::Fitted;
use crate::optimiser::rule::state_name;
use crate::rows::batches::Batches;
use crate::run::inference::{Run, Step};
use crate::run::memory::{LAST_GOOD, LiveMatrix, Matrices, Memory, misfit};
use crate::run::problem::Problem;
use crate::run::refuge::READABLE;
use crate::settings::ascent::Ascent;
use crate::step::evaluation::{Objective, evaluate};
use crate::step::program::Estimate;
use crate::step::setup::Setup;
use dkp_core::engine::Remainder;
use dkp_core::{BatchSource, Error, Parameters, Result};
use dkp_tensor::Runner;
use std::cell::OnceCell;

/// Which side has the true values of the parameters.
enum Holder {
    /// The host has, since the run has just begun or the caller may have changed them.
    Host(Parameters),
    /// The program has the learned ones.
    Program {
        remainder: Remainder,
        /// What the caller was last shown, until the next step.
        copy: OnceCell<Parameters>,
    },
}

/// The matrix that a run on kept rows adds to this one's memory.
pub(super) const NEIGHBOURHOODS: &str = "neighbourhoods";

/// The note of a run in mixed precision that has left single.
const NEEDS_DOUBLE: &str = "needs-double";

pub(super) struct AscentRun {
    pub setup: Setup,
    pub batches: Batches,
    bytes: usize,
    holder: Holder,
    /// `None` only while the host holds the parameters, and a new program is still to be made.
    program: Option<StepProgram>,
    /// What is in no program: the optimiser's states for frozen parameters, and a checkpoint's last good values.
    saved: Matrices,
    updates: usize,
    /// Whether a run in mixed precision has come to need double.
    needs_double: bool,
}

impl AscentRun {
    pub fn new(ascent: Ascent, problem: &Problem<'_>) -> Result<Self> {
        let setup = Setup::new(problem.settings.clone(), ascent, problem.description()?, problem.data)?;
        let memory = problem.start.memory();
        let needs_double = memory.is_some_and(|memory| memory.notes[NEEDS_DOUBLE] == true);
        let setup = setup.with_safe_precision(needs_double);
        let frozen = memory.map(|memory| memory.fitted.parameters().frozen_paths()).unwrap_or_default();
        let planned = PlannedStep::new(&setup, problem.data, &frozen)?;
        let bytes = planned.bytes;
        let holder = Holder::Host(problem.parameters(&setup.description)?);
        let mut saved = memory.map(|memory| memory.matrices.clone()).unwrap_or_default();
        saved.remove(NEIGHBOURHOODS);
        let program = Some(planned.allocate(&setup, &mut saved)?);
        // A state that the optimiser no longer declares must not be dropped in silence.
        let waits_for = |name: &str, path: &String| name.starts_with(&state_name(path, ""));
        let has_place = |name: &str| name.starts_with(LAST_GOOD) || frozen.iter().any(|path| waits_for(name, path));
        if let Some(name) = saved.keys().find(|name| !has_place(name)) {
            return Err(misfit(name));
        }
        let updates = memory.map_or(Ok(0), |memory| memory.note("updates"))?;
        Ok(Self { batches: setup.batches(), setup, bytes, holder, program, saved, updates, needs_double })
    }

    /// Takes a step on these rows, or else on the next batch.
    pub fn step_on(&mut self, data: &dyn BatchSource, step: Step, given_rows: Option<&[usize]>) -> Result<Estimate> {
        if self.needs_double && !self.setup.has_double_precision(step.done) {
            self.give_up_program()?;
            self.setup.double_precision(step.done);
        }
        self.prepare(data)?;
        let program = self.program.as_mut().expect("the step has just been prepared");
        let is_loaded = self.batches.are_all_alike() && data.is_constant() && program.objective.has_batch();
        let own: Vec<usize>;
        let rows = if given_rows.is_some() || is_loaded {
            StepRows { own: given_rows, next: None }
        } else if self.setup.settings.device.is_card() {
            // Asking for the next batch may shuffle this one away.
            own = self.batches.rows(step.index).to_vec();
            StepRows { own: Some(&own), next: Some(self.batches.rows(step.index + 1)) }
        } else {
            StepRows { own: Some(self.batches.rows(step.index)), next: None }
        };
        let count = self.updates.saturating_add(1);
        let result = program.run(&self.setup, data, rows, step, count);
        match &result {
            Ok(_) => self.updates = count,
            Err(Error::Numerical(_)) => program.roll_back()?,
            // A GPU that has failed cannot go back either, and its first error says more.
            Err(_) => drop(program.roll_back()),
        }
        let is_too_rough = self.setup.is_too_rough_for(&result);
        self.needs_double |= is_too_rough;
        // A step that has failed in single precision is tried again in double.
        if is_too_rough && result.is_err() { self.step_on(data, step, given_rows) } else { result }
    }

    /// Brings the parameters and the optimiser's states to the host, so that the next step is recorded afresh.
    fn give_up_program(&mut self) -> Result<()> {
        let parameters = self.copy_parameters()?;
        if let Some(program) = self.program.as_ref().filter(|_| self.updates > 0) {
            program.save_optimiser(&mut self.saved)?;
        }
        (self.holder, self.program) = (Holder::Host(parameters), None);
        Ok(())
    }

    /// The next sites of the last step's rows, if the likelihood needs any.
    pub fn next_sites(&self) -> Result<Option<ndarray::Array2<f64>>> {
        let Some(StepProgram { objective, .. }) = &self.program else { return Ok(None) };
        Ok(objective.terms.sites.map(|sites| objective.session.runner.array(sites, 0, 0)).transpose()?)
    }

    /// A copy of the parameters that leaves no other behind.
    pub fn copy_parameters(&self) -> Result<Parameters> {
        match &self.holder {
            Holder::Host(parameters) => Ok(parameters.clone()),
            Holder::Program { remainder, .. } => self.read_back(remainder),
        }
    }

    /// Takes in the caller's changes to the parameters.
    fn prepare(&mut self, data: &dyn BatchSource) -> Result<()> {
        let parameters = match &mut self.holder {
            Holder::Host(parameters) => parameters,
            Holder::Program { copy, .. } => {
                copy.take();
                return Ok(());
            }
        };
        let program = match &mut self.program {
            Some(program) if program.objective.session.trace.learns_as(parameters)? => program,
            slot => {
                let planned = PlannedStep::new(&self.setup, data, &parameters.frozen_paths())?;
                if let Some(old) = slot.as_ref().filter(|_| self.updates > 0) {
                    old.save_optimiser(&mut self.saved)?;
                }
                // The old program goes first, since there may not be memory for both.
                (*slot, self.bytes) = (None, planned.bytes);
                slot.insert(planned.allocate(&self.setup, &mut self.saved)?)
            }
        };
        program.set_parameters(parameters, &mut self.saved)?;
        let remainder = Remainder::new(parameters, &program.objective.session.trace);
        self.holder = Holder::Program { remainder, copy: OnceCell::new() };
        Ok(())
    }

    fn read_back(&self, remainder: &Remainder) -> Result<Parameters> {
        let program = self.program.as_ref().expect("the host holds the parameters while there is no program");
        remainder.complete(&program.objective.session.runner)
    }
}

impl Run for AscentRun {
    fn description(&self) -> &Description {
        &self.setup.description
    }

    fn parameters(&self) -> &Parameters {
        match &self.holder {
            Holder::Host(parameters) => parameters,
            Holder::Program { remainder, copy } => copy.get_or_init(|| self.read_back(remainder).expect(READABLE)),
        }
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        self.saved.retain(|name, _| !name.starts_with(LAST_GOOD));
        self.fetch().expect(READABLE);
        if let Holder::Program { copy, .. } = &mut self.holder {
            self.holder = Holder::Host(copy.take().expect("they have just been fetched"));
        }
        match &mut self.holder {
            Holder::Host(parameters) => parameters,
            Holder::Program { .. } => unreachable!("the host has just taken the parameters"),
        }
    }

    fn fetch(&self) -> Result<()> {
        if let Holder::Program { remainder, copy } = &self.holder
            && copy.get().is_none()
        {
            drop(copy.set(self.read_back(remainder)?));
        }
        Ok(())
    }

    fn step(&mut self, data: &dyn BatchSource, step: Step) -> Result<Estimate> {
        self.step_on(data, step, None)
    }

    fn fitted(&self) -> Result<Fitted> {
        Fitted::with_parameters(self.setup.description.clone(), self.copy_parameters()?)
    }

    fn memory(&self) -> Result<Memory> {
        let mut matrices = self.saved.clone();
        for live in self.live_matrices() {
            matrices.remove(&live.name);
        }
        let mut notes = serde_json::json!({ "updates": self.updates });
        if self.needs_double {
            notes[NEEDS_DOUBLE] = true.into();
        }
        Ok(Memory { fitted: self.fitted()?, notes, matrices })
    }

    fn live_matrices(&self) -> Vec<LiveMatrix<'_>> {
        let Some(program) = &self.program else { return Vec::new() };
        let last_good = program.last_good_states().filter(|_| matches!(self.holder, Holder::Program { .. }));
        let states = program.optimiser_states().into_iter().chain(last_good);
        states.map(|(name, state)| LiveMatrix { name, state, runner: program.keeper() }).collect()
    }

    fn steps_per_epoch(&self) -> usize {
        self.batches.per_pass()
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn busy_ranks(&self) -> usize {
        self.program.as_ref().map_or(1, |program| program.busy_ranks)
    }

    fn runner(&self) -> Option<&Runner> {
        self.program.as_ref().map(|program| &program.objective.session.runner)
    }

    fn gradient(&self) -> Result<Vec<f64>> {
        self.fetch()?;
        let no_step = || Error::Setting("the last step could not be started, so it has no gradient".into());
        self.program.as_ref().ok_or_else(no_step)?.objective.gradient(self.parameters())
    }

    fn objective(&self, data: &dyn BatchSource, draws: usize, seed: u64) -> Result<Objective> {
        self.fetch()?;
        evaluate(&self.setup, data, self.parameters(), draws, seed)
    }
}
