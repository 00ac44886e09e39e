//! Steps by an [`Optimiser`](super::Optimiser), with the parameters living in the step's program.
//!
//! They come to the host only when the caller asks for them. If the caller changes them they go back before the next step,
//! and if that freezes or frees any, the step is recorded again.

use super::blocks::NEIGHBOURHOODS;
use super::checkpoint::{LAST_GOOD, Matrices, misfit, state_name};
use super::method::{Estimate, Memory, Method, READABLE, Step};
use super::objective_program::ObjectiveProgram;
use super::setup::Setup;
use super::start::Start;
use super::step_program::{PlannedStep, StepProgram};
use dkp_core::engine::Remainder;
use dkp_core::{BatchSource, Error, Parameters, Result};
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

pub(super) struct FirstOrder {
    holder: Holder,
    /// `None` only while the host holds the parameters, after there was no memory for a new program.
    program: Option<StepProgram>,
    /// What is in no program: the optimiser's states for frozen parameters, and a checkpoint's last good values.
    saved: Matrices,
    updates: usize,
}

impl FirstOrder {
    /// Returns the bytes that it needs too.
    pub fn new(setup: &Setup, data: &dyn BatchSource, start: Start<'_>) -> Result<(Self, usize)> {
        let checkpoint = start.checkpoint();
        let frozen = checkpoint.map_or(&[][..], |checkpoint| &checkpoint.state.frozen);
        let planned = PlannedStep::new(setup, data, frozen)?;
        let bytes = planned.bytes;

        let holder = Holder::Host(start.parameters(&setup.description, data)?);
        let mut saved = checkpoint.map(|checkpoint| checkpoint.matrices.clone()).unwrap_or_default();
        saved.remove(NEIGHBOURHOODS);
        saved.remove(super::members::FINISHED);
        let program = Some(planned.allocate(setup, &mut saved)?);

        // A state that the optimiser no longer declares must not be dropped in silence.
        let waits_for = |name: &str, path: &String| name.starts_with(&state_name(path, ""));
        let has_place = |name: &str| name.starts_with(LAST_GOOD) || frozen.iter().any(|path| waits_for(name, path));
        if let Some(name) = saved.keys().find(|name| !has_place(name)) {
            return Err(misfit(name));
        }
        let updates = checkpoint.map_or(0, |checkpoint| checkpoint.state.updates);
        Ok((Self { holder, program, saved, updates }, bytes))
    }

    fn read_back(&self, remainder: &Remainder) -> Result<Parameters> {
        let program = self.program.as_ref().expect("the host holds the parameters while there is no program");
        remainder.complete(&program.objective.session.runner)
    }

    fn program_mut(&mut self) -> Result<&mut StepProgram> {
        self.program.as_mut().ok_or_else(|| Error::Setting("the training step has not been prepared".into()))
    }
}

impl Method for FirstOrder {
    fn parameters(&self) -> &Parameters {
        match &self.holder {
            Holder::Host(parameters) => parameters,
            Holder::Program { remainder, copy } => copy.get_or_init(|| self.read_back(remainder).expect(READABLE)),
        }
    }

    fn copy_parameters(&self) -> Result<Parameters> {
        match &self.holder {
            Holder::Host(parameters) => Ok(parameters.clone()),
            Holder::Program { remainder, .. } => self.read_back(remainder),
        }
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        self.saved.retain(|name, _| !name.starts_with(LAST_GOOD));
        if let Holder::Program { remainder, .. } = &self.holder {
            self.holder = Holder::Host(self.read_back(remainder).expect(READABLE));
        }
        match &mut self.holder {
            Holder::Host(parameters) => parameters,
            Holder::Program { .. } => unreachable!("the host has just taken the parameters"),
        }
    }

    fn prepare(&mut self, setup: &Setup, data: &dyn BatchSource) -> Result<()> {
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
                let planned = PlannedStep::new(setup, data, &parameters.frozen_paths())?;
                if let Some(old) = slot.as_ref().filter(|_| self.updates > 0) {
                    old.save_optimiser(&mut self.saved)?;
                }
                // The old program goes first, since there may not be memory for both.
                *slot = None;
                slot.insert(planned.allocate(setup, &mut self.saved)?)
            }
        };
        program.set_parameters(parameters, &mut self.saved)?;
        let remainder = Remainder::new(parameters, &program.objective.session.trace);
        self.holder = Holder::Program { remainder, copy: OnceCell::new() };
        Ok(())
    }

    fn step(&mut self, setup: &Setup, data: &dyn BatchSource, step: &Step<'_>) -> Result<Estimate> {
        let count = self.updates.saturating_add(1);
        let estimate = self.program_mut()?.run(setup, data, step, count)?;
        self.updates = count;
        Ok(estimate)
    }

    fn roll_back(&mut self) -> Result<()> {
        self.program_mut()?.roll_back()
    }

    fn program(&self) -> Option<&ObjectiveProgram> {
        self.program.as_ref().map(|program| &program.objective)
    }

    fn keeper(&self) -> Option<&dkp_tensor::Runner> {
        self.program.as_ref().map(StepProgram::keeper)
    }

    fn busy_ranks(&self) -> usize {
        self.program.as_ref().map_or(1, |program| program.busy_ranks)
    }

    fn has_converged(&self) -> bool {
        false
    }

    fn memory(&self) -> Memory {
        let mut states = Vec::new();
        if let Some(program) = &self.program {
            states = program.optimiser_states();
            if matches!(self.holder, Holder::Program { .. }) {
                states.extend(program.last_good_states());
            }
        }
        let mut matrices = self.saved.clone();
        for (name, _) in &states {
            matrices.remove(name);
        }
        Memory { updates: self.updates, matrices, states, ..Memory::default() }
    }
}
