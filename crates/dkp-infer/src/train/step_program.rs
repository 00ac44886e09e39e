//! A training step as one program: the objective, its gradient and the optimiser's update.
//!
//! Each learned parameter is a state of the program, and so are its last good value and whatever the optimiser declares.

use super::checkpoint::{LAST_GOOD, Matrices, last_good_name, misfit};
use super::loader::{Selection, augmentation_noise};
use super::method::{Estimate, Step};
use super::objective::{Draft, Purpose};
use super::objective_program::{ObjectiveProgram, PlannedObjective};
use super::optimiser::{OptimiserStep, StepScalars};
use super::setup::Setup;
use dkp_core::{BatchSource, Parameters, Result, Var};
use std::collections::HashSet;

/// The two states that hold a learned parameter.
struct Versions {
    value: Var,
    /// The value from which the last good step began.
    last_good: Var,
    last_good_name: String,
}

/// A step, planned but with no memory taken yet.
pub(super) struct PlannedStep {
    objective: PlannedObjective,
    scalars: StepScalars,
    learned: Vec<Versions>,
    /// The memory that it needs, with room for one copy of the parameters on the host.
    pub bytes: usize,
}

impl PlannedStep {
    /// Plans a step that leaves the parameters at `frozen` alone, and refuses it if it cannot fit in memory.
    pub fn new(setup: &Setup, data: &dyn BatchSource, frozen: &[String]) -> Result<Self> {
        let settings = &setup.settings;
        let draft = Draft::new(setup, data.adjacency(), settings.draws, Purpose::Update { frozen })?;
        let scalars = StepScalars::record();

        let mut learned = Vec::new();
        dkp_tensor::labelled("optimiser", || {
            for parameter in draft.trace.learned() {
                let (path, value) = (parameter.path, parameter.raw);
                let gradient = draft.terms.gradients[parameter.position];
                let starting_rate = settings.learning_rate_of(path);
                let step = OptimiserStep { path, starting_rate, precision: settings.precision, scalars: &scalars };
                let new_value = step.updated(settings.optimiser.get(), value, gradient);
                match draft.trace.step_scale(path) {
                    Some(scale) => value.replace_with(value + (new_value - value) * scale),
                    None => value.replace_with(new_value),
                };

                let last_good_name = last_good_name(path);
                let last_good = Var::state(&last_good_name, value.shape());
                last_good.replace_with(value);
                learned.push(Versions { value, last_good, last_good_name });
            }
        });

        let objective = draft.finish(setup)?;
        let host_bytes = objective.plan.trace.parameter_count().saturating_mul(size_of::<f64>());
        let bytes = objective.plan.check_memory(&settings.options(), host_bytes)?;
        Ok(Self { objective, scalars, learned, bytes })
    }

    /// Takes the program's memory, and moves the optimiser's states into it from `saved`. Those not saved start at zero.
    pub fn allocate(self, setup: &Setup, saved: &mut Matrices) -> Result<StepProgram> {
        let objective = self.objective.allocate(setup, &setup.settings.options())?;
        let mut program = StepProgram { objective, scalars: self.scalars, learned: self.learned };
        for (name, state) in program.optimiser_states() {
            if let Some(values) = saved.get(&name) {
                program.objective.session.runner.set(state, 0, values.view()).map_err(|_| misfit(&name))?;
            }
        }
        // They leave `saved` only now, so that an error loses none.
        for (name, _) in program.optimiser_states() {
            saved.remove(&name);
        }
        Ok(program)
    }
}

/// A step, ready to run.
pub(super) struct StepProgram {
    pub objective: ObjectiveProgram,
    scalars: StepScalars,
    learned: Vec<Versions>,
}

impl StepProgram {
    /// Sets all parameters. Last good values are moved in from `saved`; a parameter with none there is its own.
    pub fn set_parameters(&mut self, parameters: &Parameters, saved: &mut Matrices) -> Result<()> {
        self.objective.session.set_parameters(parameters)?;
        let runner = &mut self.objective.session.runner;
        for Versions { value, last_good, last_good_name } in &self.learned {
            let values = match saved.get(last_good_name) {
                Some(values) => values,
                None => &runner.array(*value, 0, 0)?,
            };
            runner.set(*last_good, 0, values.view()).map_err(|_| misfit(last_good_name))?;
        }
        saved.retain(|name, _| !name.starts_with(LAST_GOOD));
        Ok(())
    }

    /// Makes the update numbered `count`, from one. After an error every state is as it was.
    pub fn run(&mut self, setup: &Setup, data: &dyn BatchSource, step: &Step<'_>, count: usize) -> Result<Estimate> {
        if !(step.is_batch_constant && self.objective.has_batch()) {
            let noise = Some(augmentation_noise(setup.settings.seed, step.index));
            self.objective.load(&setup.description, Selection { data, rows: step.rows, noise }, |_, _| Ok(()))?;
        }
        self.scalars.set(&mut self.objective.session.runner, step.rate_factor, count)?;
        self.objective.run(step.kl_weight, step.noise_key(&setup.settings))
    }

    /// Gives each learned parameter its last good value.
    pub fn roll_back(&mut self) -> Result<()> {
        let runner = &mut self.objective.session.runner;
        for versions in &self.learned {
            let last_good = runner.array(versions.last_good, 0, 0)?;
            runner.set(versions.value, 0, last_good.view())?;
        }
        Ok(())
    }

    /// Copies the optimiser's states into `saved`.
    pub fn save_optimiser(&self, saved: &mut Matrices) -> Result<()> {
        for (name, state) in self.optimiser_states() {
            saved.insert(name, self.objective.session.runner.array(state, 0, 0)?);
        }
        Ok(())
    }

    /// The last good values, with their names.
    pub fn last_good_states(&self) -> impl Iterator<Item = (String, Var)> {
        self.learned.iter().map(|versions| (versions.last_good_name.clone(), versions.last_good))
    }

    /// Every state but the parameters and their last good values, with its name.
    pub fn optimiser_states(&self) -> Vec<(String, Var)> {
        let own: HashSet<Var> = self.learned.iter().flat_map(|versions| [versions.value, versions.last_good]).collect();
        let states = self.objective.session.runner.program().states();
        states.filter(|(_, state)| !own.contains(state)).map(|(name, state)| (name.to_owned(), state)).collect()
    }
}
