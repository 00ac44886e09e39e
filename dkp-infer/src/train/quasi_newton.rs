//! Steps by L-BFGS. Its line search branches on values, so it runs on the host, where the parameters then stay.

use super::checkpoint::{Matrices, last_good_name, misfit};
use super::line_search::Lbfgs;
use super::loader::{Selection, augmentation_noise};
use super::method::{Estimate, Memory, Method, Step};
use super::objective::{Draft, Purpose};
use super::objective_program::ObjectiveProgram;
use super::setup::Setup;
use super::start::Start;
use dkp_core::{BatchSource, Error, Parameters, Result};

/// The vectors as long as the parameters that a run holds: nearly all are the history, which is kept twice.
const VECTORS: usize = 90;

pub(super) struct QuasiNewton {
    parameters: Parameters,
    /// `None` while the parameters themselves are the last good ones.
    last_good: Option<Parameters>,
    with_gradient: ObjectiveProgram,
    /// For the line search, which needs no gradient.
    value_only: ObjectiveProgram,
    search: Lbfgs,
    /// That of the last batch, if the source may change.
    batch_checksum: Option<u32>,
}

impl QuasiNewton {
    /// Returns the bytes that it needs too.
    pub fn new(setup: &Setup, data: &dyn BatchSource, start: Start<'_>) -> Result<(Self, usize)> {
        let options = setup.settings.options();
        let plan = |draws, purpose| Draft::new(setup, data.adjacency(), draws, purpose)?.finish(setup);
        let with_gradient = plan(setup.settings.draws, Purpose::Gradient)?;
        if with_gradient.plan.program.is_random() {
            return Err(Error::Model(
                "a layer or the likelihood adds noise to the objective, which L-BFGS cannot work with; use Adam".into(),
            ));
        }
        let value_only = plan(1, Purpose::Value)?;
        let host_bytes = with_gradient.plan.trace.parameter_count().saturating_mul(VECTORS * size_of::<f64>());
        let bytes = with_gradient.plan.check_memory(&options, host_bytes)?;
        let bytes = value_only.plan.check_memory(&options, bytes)?;

        let parameters = start.parameters(&setup.description, data)?;
        let nothing = Matrices::new();
        let saved = start.checkpoint().map_or(&nothing, |checkpoint| &checkpoint.matrices);
        let stalls = start.checkpoint().map_or(0, |checkpoint| checkpoint.state.stalls);
        let method = Self {
            last_good: Some(saved_last_good(&parameters, saved)?),
            with_gradient: with_gradient.allocate(setup, &options)?,
            value_only: value_only.allocate(setup, &options)?,
            search: Lbfgs::new(parameters.raw().len(), saved, stalls)?,
            batch_checksum: None,
            parameters,
        };
        Ok((method, bytes))
    }

    /// Asks the source once, and gives both programs what it said, so that a line search has one objective.
    fn load(&mut self, setup: &Setup, data: &dyn BatchSource, rows: &[usize]) -> Result<()> {
        // The noise never changes, so neither does a random augmentation.
        let noise = Some(augmentation_noise(setup.settings.seed, 0));
        let mut hasher = crc32fast::Hasher::new();
        self.with_gradient.load(&setup.description, Selection { data, rows, noise }, |index, chunk| {
            for value in chunk.arrays().flatten() {
                hasher.update(&value.to_le_bytes());
            }
            self.value_only.set_chunk(index, chunk)
        })?;

        // Gradients on other data would give a false curvature.
        let checksum = hasher.finalize();
        if self.batch_checksum.is_some_and(|last| last != checksum) {
            self.search.restart();
        }
        self.batch_checksum = Some(checksum);
        Ok(())
    }
}

/// `parameters`, with the last good values that `saved` has for them.
fn saved_last_good(parameters: &Parameters, saved: &Matrices) -> Result<Parameters> {
    let mut last_good = parameters.clone();
    for (path, present) in parameters.learned_matrices() {
        let name = last_good_name(path);
        let Some(values) = saved.get(&name) else { continue };
        if values.dim() != present.dim() {
            return Err(misfit(&name));
        }
        let (range, _) = parameters.locate(path)?;
        for (raw, &value) in last_good.raw_mut()[range].iter_mut().zip(values.t()) {
            *raw = value;
        }
    }
    Ok(last_good)
}

impl Method for QuasiNewton {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn copy_parameters(&self) -> Result<Parameters> {
        Ok(self.parameters.clone())
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        self.last_good = None;
        &mut self.parameters
    }

    fn prepare(&mut self, _: &Setup, _: &dyn BatchSource) -> Result<()> {
        self.with_gradient.session.set_parameters(&self.parameters)
    }

    fn step(&mut self, setup: &Setup, data: &dyn BatchSource, step: &Step<'_>) -> Result<Estimate> {
        if !(step.is_batch_constant && self.with_gradient.has_batch()) {
            self.load(setup, data, step.rows)?;
        }
        let key = step.noise_key(&setup.settings);
        let estimate = self.with_gradient.run(1.0, key)?;
        self.last_good = Some(self.parameters.clone());

        let gradient = self.with_gradient.gradient(&self.parameters)?;
        let evaluate = |trial: &Parameters| {
            self.value_only.session.set_parameters(trial)?;
            Ok(self.value_only.run(1.0, key)?.objective)
        };
        self.search.step(&mut self.parameters, estimate.objective, &gradient, evaluate)?;
        Ok(estimate)
    }

    fn roll_back(&mut self) -> Result<()> {
        if let Some(last_good) = self.last_good.take() {
            self.parameters = last_good;
        }
        Ok(())
    }

    fn program(&self) -> Option<&ObjectiveProgram> {
        Some(&self.with_gradient)
    }

    fn has_converged(&self) -> bool {
        self.search.has_converged()
    }

    fn memory(&self) -> Memory {
        let mut matrices = Matrices::new();
        for (path, values) in self.last_good.iter().flat_map(Parameters::learned_matrices) {
            matrices.insert(last_good_name(path), values.to_owned());
        }
        self.search.save(&mut matrices);
        Memory { stalls: self.search.stalls, matrices, ..Memory::default() }
    }
}
