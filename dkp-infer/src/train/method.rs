//! What the training loop needs from a way of taking steps.

use super::checkpoint::Matrices;
use super::objective_program::ObjectiveProgram;
use super::settings::Settings;
use super::setup::Setup;
use crate::{Chains, Description};
use dkp_core::{BatchSource, Parameters, Result, Var};
use dkp_tensor::{NoiseKey, Runner};

pub(super) const READABLE: &str = "a program's own states can be read unless its card has failed";

/// One step, as the loop has settled it.
pub(super) struct Step<'a> {
    /// The steps before it, failed ones included.
    pub index: usize,
    pub rows: &'a [usize],
    /// Whether every step has this very batch, so that a program needs it only once.
    pub is_batch_constant: bool,
    pub kl_weight: f64,
    /// The multiple of each starting learning rate.
    pub rate_factor: f64,
}

impl Step<'_> {
    pub fn noise_key(&self, settings: &Settings) -> NoiseKey {
        NoiseKey::new(settings.seed, self.index as u64)
    }
}

/// One run's estimate of the objective per row.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    /// The mean expected log-likelihood.
    pub fit: f64,
    /// The fit minus the KL terms, at their full weight.
    pub objective: f64,
}

/// What a method remembers beside the parameters; see [`TrainingState`](super::TrainingState) for the counters.
#[derive(Default)]
pub(super) struct Memory {
    pub updates: usize,
    pub stalls: usize,
    pub matrices: Matrices,
    /// More matrices, by name, which are states of the method's program.
    pub states: Vec<(String, Var)>,
}

/// A way of taking steps. It holds the parameters, wherever suits it.
pub(super) trait Method: Send {
    fn parameters(&self) -> &Parameters;

    /// A copy of the parameters that leaves no other behind.
    fn copy_parameters(&self) -> Result<Parameters>;

    /// The parameters, to set or freeze. They then count as the last good ones, so that no failed step undoes a change.
    fn parameters_mut(&mut self) -> &mut Parameters;

    /// Takes in the caller's changes to the parameters. It comes before each step.
    fn prepare(&mut self, setup: &Setup, data: &dyn BatchSource) -> Result<()>;

    /// Takes a step, and returns the objective at the parameters from which it stepped.
    fn step(&mut self, setup: &Setup, data: &dyn BatchSource, step: &Step<'_>) -> Result<Estimate>;

    /// Goes back to the last parameters at which the objective and its gradient were finite.
    fn roll_back(&mut self) -> Result<()>;

    /// The program that gave the last gradient; `None` if there was no memory for it.
    fn program(&self) -> Option<&ObjectiveProgram>;

    /// The runner that has the [states](Memory::states).
    fn keeper(&self) -> Option<&Runner> {
        self.program().map(|program| &program.session.runner)
    }

    /// How many ranks have a part in a step.
    fn busy_ranks(&self) -> usize {
        1
    }

    fn has_converged(&self) -> bool;

    /// Ends the run, and adds what it found to the model's description.
    fn conclude(&mut self, _description: &mut Description) {}

    /// What it has drawn, if it is a sampler.
    fn chains(&self) -> Option<&Chains> {
        None
    }

    fn memory(&self) -> Memory;
}
