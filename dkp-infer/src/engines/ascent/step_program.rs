//! A training step as one program: the objective, its gradient and the optimiser's update.
//!
//! Each learned parameter is a state of the program, and so are its last good value and whatever the optimiser declares.
//! Where ranks share the step, the update is a second program.

use super::shared_update::{Link, SharedUpdate};
use crate::optimiser::rule::{OptimiserStep, StepScalars};
use crate::ranks::meeting::Ranks;
use crate::run::inference::Step;
use crate::run::memory::{LAST_GOOD, Matrices, last_good_name, misfit};
use crate::step::draft::{Draft, PlannedObjective, Purpose};
use crate::step::loader::{Selection, augmentation_noise};
use crate::step::program::{Estimate, ObjectiveProgram};
use crate::step::setup::Setup;
use crate::step::sharing::Part;
use dkp_core::engine::Learned;
use dkp_core::{BatchSource, Parameters, Result, Var};
use dkp_tensor::{Axes, NoiseKey, Program, Recording, Runner};
use std::collections::HashSet;

/// The two states that hold a learned parameter.
struct Versions {
    value: Var,
    /// The value from which the last good step began.
    last_good: Var,
    last_good_name: String,
}

/// The optimiser's part in a recording.
struct Update {
    scalars: StepScalars,
    learned: Vec<Versions>,
}

impl Update {
    fn new() -> Self {
        Self { scalars: StepScalars::record(), learned: Vec::new() }
    }

    /// Records the update of the state `value`, whose steps are multiplied by any `scale`.
    fn add(&mut self, setup: &Setup, path: &str, value: Var, gradient: Var, scale: Option<Var>) {
        dkp_tensor::labelled("optimiser", || {
            let starting_rate = setup.ascent.learning_rate_of(path);
            let step =
                OptimiserStep { path, starting_rate, precision: setup.settings.precision, scalars: &self.scalars };
            let new_value = step.updated(&*setup.ascent.optimiser, value, gradient);
            value.replace_with(scale.map_or(new_value, |scale| value + (new_value - value) * scale));

            let last_good_name = last_good_name(path);
            let last_good = Var::state(&last_good_name, value.shape());
            last_good.replace_with(value);
            self.learned.push(Versions { value, last_good, last_good_name });
        });
    }
}

/// A [`SharedUpdate`] with no memory taken yet.
struct PlannedSharing {
    program: Program,
    ranks: Ranks,
    part: Part,
    summed: Vec<Link>,
    parameters: Vec<Link>,
}

/// A step, planned but with no memory taken yet.
pub(super) struct PlannedStep {
    objective: PlannedObjective,
    update: Update,
    sharing: Option<PlannedSharing>,
    /// The memory that it needs, with room for one copy of the parameters on the host.
    pub bytes: usize,
}

impl PlannedStep {
    /// Plans a step that leaves the parameters at `frozen` alone, and refuses it if it cannot fit in memory.
    pub fn new(setup: &Setup, data: &dyn BatchSource, frozen: &[String]) -> Result<Self> {
        let (settings, purpose) = (&setup.settings, Purpose::Update { frozen });
        let draft = Draft::new(setup, data.adjacency(), setup.ascent.draws(), purpose)?;
        if let Some(ranks) = &settings.ranks {
            // A read-out that conditions on rows takes a whole batch at once. The ranks share its summary.
            let part = match setup.description.kept {
                Some(_) => Part::whole(ranks, draft.draws, draft.chunks()),
                None => Part::of(ranks, draft.draws, draft.chunks())?,
            };
            drop(draft);
            return Self::shared(setup, Draft::of_part(setup, data.adjacency(), &part, purpose)?, ranks, part);
        }

        let mut update = Update::new();
        for Learned { position, path, raw, .. } in draft.trace.learned() {
            update.add(setup, path, raw, draft.terms.gradients[position], draft.trace.step_scale(path));
        }
        let objective = draft.finish(setup)?;
        let bytes = objective.plan.check_memory(&settings.options(), host_bytes(&objective))?;
        Ok(Self { objective, update, sharing: None, bytes })
    }

    /// Plans the update apart from the objective, since the ranks' gradients are summed between the two.
    fn shared(setup: &Setup, mut draft: Draft, ranks: &Ranks, part: Part) -> Result<Self> {
        let with_shape = |var: Var| (var, var.shape());
        let learned = Vec::from_iter(draft.trace.learned().map(|Learned { position, path, raw, .. }| {
            let scale = draft.trace.step_scale(path).map(with_shape);
            (path.to_owned(), with_shape(raw), with_shape(draft.terms.gradients[position]), scale)
        }));
        draft.more_outputs.extend(learned.iter().filter_map(|&(.., scale)| Some(scale?.0)));
        let objective = draft.finish(setup)?;

        let recording = Recording::new();
        let (mut update, mut summed, mut parameters) = (Update::new(), Vec::new(), Vec::new());
        let mut sum_of = |(in_objective, shape)| {
            let in_update = Var::input(shape, Axes::NONE);
            summed.push(Link { in_objective, in_update, shape });
            in_update
        };
        for (path, (in_objective, shape), gradient, scale) in learned {
            let value = Var::state(&path, shape);
            update.add(setup, &path, value, sum_of(gradient), scale.map(&mut sum_of));
            parameters.push(Link { in_objective, in_update: value, shape });
        }
        let program = recording.finish(&[])?;

        let options = setup.settings.options();
        let of_update = Runner::bytes_needed(&program, &options);
        options
            .chosen_device()
            .check_memory(of_update.saturating_add(Runner::bytes_needed(&objective.plan.program, &options)))?;
        // The message is as large as the parameters.
        let bytes = objective
            .plan
            .check_memory(&options, host_bytes(&objective).saturating_mul(2).saturating_add(of_update))?;
        let sharing = Some(PlannedSharing { program, ranks: ranks.clone(), part, summed, parameters });
        Ok(Self { objective, update, sharing, bytes })
    }

    /// Takes the program's memory, and moves the optimiser's states into it from `saved`. Those not saved start at zero.
    pub fn allocate(self, setup: &Setup, saved: &mut Matrices) -> Result<StepProgram> {
        let objective = self.objective.allocate(setup, &setup.settings.options())?;
        let (Update { scalars, learned }, mut shared, mut busy_ranks) = (self.update, None, 1);
        if let Some(PlannedSharing { program, ranks, part, summed, parameters }) = self.sharing {
            let runner = Runner::new(program, &setup.settings.options())?;
            (shared, busy_ranks) = (Some(SharedUpdate::new(runner, ranks, part.weight, summed, parameters)), part.busy);
        }
        let mut program = StepProgram { objective, scalars, learned, shared, busy_ranks };
        for (name, state) in program.optimiser_states() {
            if let Some(values) = saved.get(&name) {
                keeper(&mut program.objective, &mut program.shared)
                    .set(state, 0, values.view())
                    .map_err(|_| misfit(&name))?;
            }
        }
        // They leave `saved` only now, so that an error loses none.
        for (name, _) in program.optimiser_states() {
            saved.remove(&name);
        }
        Ok(program)
    }
}

fn host_bytes(objective: &PlannedObjective) -> usize {
    objective.plan.trace.parameter_count().saturating_mul(size_of::<f64>())
}

/// The rows that a step reads.
#[derive(Clone, Copy)]
pub(super) struct StepRows<'a> {
    /// `None` to keep those of the last step.
    pub own: Option<&'a [usize]>,
    /// Those of the next step, if they are to be read while this one runs.
    pub next: Option<&'a [usize]>,
}

/// A step, ready to run.
pub(super) struct StepProgram {
    pub objective: ObjectiveProgram,
    scalars: StepScalars,
    learned: Vec<Versions>,
    shared: Option<SharedUpdate>,
    /// How many ranks have a part in it.
    pub busy_ranks: usize,
}

/// The runner that has the update, and so the optimiser's states.
fn keeper<'a>(objective: &'a mut ObjectiveProgram, shared: &'a mut Option<SharedUpdate>) -> &'a mut Runner {
    shared.as_mut().map_or(&mut objective.session.runner, |shared| &mut shared.runner)
}

impl StepProgram {
    /// The runner that has the optimiser's states.
    pub fn keeper(&self) -> &Runner {
        self.shared.as_ref().map_or(&self.objective.session.runner, |shared| &shared.runner)
    }

    /// Sets all parameters. Last good values are moved in from `saved`; a parameter with none there is its own.
    pub fn set_parameters(&mut self, parameters: &Parameters, saved: &mut Matrices) -> Result<()> {
        self.objective.session.set_parameters(parameters)?;
        self.shared.as_mut().map(|shared| shared.take_over(&self.objective)).transpose()?;
        let runner = keeper(&mut self.objective, &mut self.shared);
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
    pub fn run(
        &mut self,
        setup: &Setup,
        data: &dyn BatchSource,
        rows: StepRows<'_>,
        step: Step,
        count: usize,
    ) -> Result<Estimate> {
        let Setup { settings, ascent, description, .. } = setup;
        let key = NoiseKey::new(settings.seed, step.index as u64);
        let selection = |rows, index| Selection { data, rows, noise: Some(augmentation_noise(settings.seed, index)) };
        // Unless the step is shared, the objective's program makes the update too.
        let mut run_objective = || {
            if let Some(rows) = rows.own {
                self.objective.load(description, selection(rows, step.index), |_, _| Ok(()))?;
            }
            let rate_factor = ascent.schedule.factor(step.done) * step.caution;
            self.scalars.set(keeper(&mut self.objective, &mut self.shared), rate_factor, count)?;
            let next = rows.next.map(|rows| (description, selection(rows, step.index + 1)));
            self.objective.run_reading(ascent.kl_weight(step.done), key, next)
        };
        let own = run_objective();
        match &mut self.shared {
            Some(shared) => shared.run(own, &mut self.objective, key),
            None => own,
        }
    }

    /// Gives each learned parameter its last good value.
    pub fn roll_back(&mut self) -> Result<()> {
        let runner = keeper(&mut self.objective, &mut self.shared);
        for versions in &self.learned {
            let last_good = runner.array(versions.last_good, 0, 0)?;
            runner.set(versions.value, 0, last_good.view())?;
        }
        self.shared.as_mut().map_or(Ok(()), |shared| shared.hand_over(&mut self.objective))
    }

    /// Copies the optimiser's states into `saved`.
    pub fn save_optimiser(&self, saved: &mut Matrices) -> Result<()> {
        for (name, state) in self.optimiser_states() {
            saved.insert(name, self.keeper().array(state, 0, 0)?);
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
        let states = self.keeper().program().states();
        states.filter(|(_, state)| !own.contains(state)).map(|(name, state)| (name.to_owned(), state)).collect()
    }
}
