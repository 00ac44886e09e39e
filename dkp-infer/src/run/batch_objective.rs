//! A model's objective and its gradient on minibatches, for an inference that takes its steps on the host.

use super::problem::Problem;
use crate::description::described::Description;
use crate::rows::batches::Batches;
use crate::settings::ascent::Ascent;
use crate::step::draft::{Draft, Purpose};
use crate::step::evaluation::{Objective, evaluate};
use crate::step::loader::{Selection, augmentation_noise};
use crate::step::program::{Estimate, ObjectiveProgram};
use crate::step::setup::Setup;
use dkp_core::{BatchSource, Parameters, Result};
use dkp_tensor::{NoiseKey, Runner};

/// (log p(Y | f) − the model's penalties) / N for N training rows, with the first term estimated from one batch.
///
/// The penalties are the KL terms, and minus the log priors of point estimates. So where nothing is random, this is the log joint
/// density of a row.
pub struct BatchObjective {
    setup: Setup,
    batches: Batches,
    with_gradient: ObjectiveProgram,
    value_only: ObjectiveProgram,
    /// The step whose batch is loaded, and the batch's checksum.
    loaded: Option<(usize, u32)>,
    bytes: usize,
}

impl BatchObjective {
    /// The objective of a problem, with the batch, the draws and the objective that `ascent` gives. It is refused if it does not
    /// fit in memory beside this many `vectors` as long as the parameters.
    pub fn new(problem: &Problem<'_>, ascent: Ascent, vectors: usize) -> Result<Self> {
        let setup = Setup::new(problem.settings.clone(), ascent, problem.description()?, problem.data)?;
        let plan =
            |purpose| Draft::new(&setup, problem.data.adjacency(), setup.ascent.draws(), purpose)?.finish(&setup);
        let (with_gradient, value_only, options) =
            (plan(Purpose::Gradient)?, plan(Purpose::Value)?, setup.settings.options());
        let host_bytes = with_gradient.plan.trace.parameter_count().saturating_mul(vectors * size_of::<f64>());
        let bytes = value_only.plan.check_memory(&options, with_gradient.plan.check_memory(&options, host_bytes)?)?;
        let (with_gradient, value_only) =
            (with_gradient.allocate(&setup, &options)?, value_only.allocate(&setup, &options)?);
        Ok(Self { batches: setup.batches(), setup, with_gradient, value_only, loaded: None, bytes })
    }

    /// The model on its data.
    pub fn description(&self) -> &Description {
        &self.setup.description
    }

    /// Whether a layer or the likelihood adds noise, which is fresh for each step.
    pub fn is_random(&self) -> bool {
        self.runner().program().is_random()
    }

    /// The steps in one pass over the rows.
    pub fn steps_per_epoch(&self) -> usize {
        self.batches.per_pass()
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The runner that gives the gradient.
    pub fn runner(&self) -> &Runner {
        &self.with_gradient.session.runner
    }

    /// Takes up the batch and the noise of the step with this index, and says whether its rows differ from the last batch's.
    pub fn load(&mut self, data: &dyn BatchSource, step: usize) -> Result<bool> {
        if let Some((loaded, _)) = self.loaded.as_mut().filter(|_| self.batches.are_all_alike() && data.is_constant()) {
            *loaded = step;
            return Ok(false);
        }
        let (noise, mut hasher) = (Some(augmentation_noise(self.setup.settings.seed, step)), crc32fast::Hasher::new());
        let selection = Selection { data, rows: self.batches.rows(step), noise };
        self.with_gradient.load(&self.setup.description, selection, |index, chunk| {
            chunk.arrays().flatten().for_each(|value| hasher.update(&value.to_le_bytes()));
            self.value_only.set_chunk(index, chunk)
        })?;
        let checksum = hasher.finalize();
        Ok(self.loaded.replace((step, checksum)).is_some_and(|(_, last)| last != checksum))
    }

    /// The objective on the batch that is loaded. Where it is not finite, the error is [`Numerical`](dkp_core::Error::Numerical).
    pub fn value(&mut self, parameters: &Parameters) -> Result<Estimate> {
        self.value_only.session.set_parameters(parameters)?;
        self.value_only.run(1.0, self.noise())
    }

    /// The [`value`](Self::value), with its gradient, which is laid out like [`Parameters::raw`].
    pub fn with_gradient(&mut self, parameters: &Parameters) -> Result<(Estimate, Vec<f64>)> {
        self.with_gradient.session.set_parameters(parameters)?;
        Ok((self.with_gradient.run(1.0, self.noise())?, self.last_gradient(parameters)?))
    }

    /// The gradient that was last worked out.
    pub fn last_gradient(&self, parameters: &Parameters) -> Result<Vec<f64>> {
        self.with_gradient.gradient(parameters)
    }

    /// The objective over all training rows, from at least this many draws with the noise of `seed`.
    pub fn on_all_rows(
        &self,
        data: &dyn BatchSource,
        parameters: &Parameters,
        draws: usize,
        seed: u64,
    ) -> Result<Objective> {
        evaluate(&self.setup, data, parameters, draws, seed)
    }

    fn noise(&self) -> NoiseKey {
        NoiseKey::new(self.setup.settings.seed, self.loaded.map_or(0, |(step, _)| step as u64))
    }
}
