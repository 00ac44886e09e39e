//! Steps by L-BFGS. Its line search branches on values, so it runs on the host, where the parameters then stay.

pub(super) mod line_search;

use super::variational::Dkm;
use crate::description::described::Description;
use crate::objectives::training_objective::TrainingObjective;
use crate::run::batch_objective::BatchObjective;
use crate::run::demands::Demand;
use crate::run::engine::Engine;
use crate::run::inference::{Inference, Run, Step};
use crate::run::memory::{Matrices, Memory, last_good_name, misfit};
use crate::run::problem::Problem;
use crate::settings::ascent::Ascent;
use crate::step::evaluation::Objective;
use crate::step::program::Estimate;
use dkp_core::{BatchSource, Error, Parameters, Result};
use dkp_tensor::Runner;
use line_search::Search;
use serde::{Deserialize, Serialize};

/// The vectors as long as the parameters that a run holds: nearly all are the history, which is kept twice.
const VECTORS: usize = 90;

/// L-BFGS on all rows at once, for at most 1,000 steps by default. It stops when it has converged.
///
/// The objective must be free of noise. With every row inducing and the exact read-out, this is the full-rank DKM.
pub type Lbfgs = Engine<QuasiNewton>;

/// The inference of [`Lbfgs`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QuasiNewton {
    #[serde(skip_serializing_if = "Option::is_none")]
    objective: Option<Box<dyn TrainingObjective>>,
}

impl Dkm {
    /// The same run and objective under [`Lbfgs`], which takes all rows and finds its own step lengths.
    pub fn full_rank(self) -> Lbfgs {
        self.replacing(Box::new(QuasiNewton { objective: self.inference.0.objective.clone() }))
    }
}

#[typetag::serde(name = "dkp.lbfgs")]
impl Inference for QuasiNewton {
    fn start(&self, problem: &Problem<'_>) -> Result<Box<dyn Run>> {
        let objective = BatchObjective::new(problem, Ascent::on_all_rows(self.objective.clone()), VECTORS)?;
        if objective.is_random() {
            return Err(Error::Model(
                "a layer or the likelihood adds noise to the objective, which L-BFGS cannot work with; use Adam".into(),
            ));
        }
        let (parameters, nothing) = (problem.parameters(objective.description())?, Matrices::new());
        let saved = problem.start.memory().map_or(&nothing, |memory| &memory.matrices);
        let stalls = problem.start.memory().map_or(Ok(0), |memory| memory.note("stalls"))?;
        let (last_good, search) =
            (Some(saved_last_good(&parameters, saved)?), Search::new(parameters.raw().len(), saved, stalls)?);
        Ok(Box::new(QuasiNewtonRun { parameters, last_good, objective, search }))
    }

    fn default_steps(&self) -> usize {
        1_000
    }

    fn refusal(&self, demand: Demand) -> Option<&'static str> {
        matches!(demand, Demand::KeptRows | Demand::Sequences | Demand::Ranks).then_some("it takes all rows at once")
    }
}

struct QuasiNewtonRun {
    parameters: Parameters,
    /// `None` while the parameters themselves are the last good ones.
    last_good: Option<Parameters>,
    objective: BatchObjective,
    search: Search,
}

impl Run for QuasiNewtonRun {
    fn description(&self) -> &Description {
        self.objective.description()
    }

    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        self.last_good = None;
        &mut self.parameters
    }

    fn step(&mut self, data: &dyn BatchSource, _: Step) -> Result<Estimate> {
        // Every step loads the first one's batch, so that no random augmentation changes. If the source does, the gradients so far
        // would give a false curvature.
        let evaluated = self.objective.load(data, 0).and_then(|has_changed| {
            if has_changed {
                self.search.restart();
            }
            self.objective.with_gradient(&self.parameters)
        });
        let (estimate, gradient) = evaluated.inspect_err(|_| {
            self.last_good.take().into_iter().for_each(|last_good| self.parameters = last_good);
        })?;
        self.last_good = Some(self.parameters.clone());
        let evaluate = |trial: &Parameters| Ok(self.objective.value(trial)?.objective);
        self.search.step(&mut self.parameters, estimate.objective, &gradient, evaluate)?;
        Ok(estimate)
    }

    fn has_converged(&self) -> bool {
        self.search.has_converged()
    }

    fn memory(&self) -> Result<Memory> {
        let last_good = self.last_good.iter().flat_map(Parameters::learned_matrices);
        let mut matrices = last_good.map(|(path, values)| (last_good_name(path), values.to_owned())).collect();
        self.search.save(&mut matrices);
        Ok(Memory { fitted: self.fitted()?, notes: serde_json::json!({ "stalls": self.search.stalls }), matrices })
    }

    fn is_noisy(&self) -> bool {
        false
    }

    fn bytes(&self) -> usize {
        self.objective.bytes()
    }

    fn runner(&self) -> Option<&Runner> {
        Some(self.objective.runner())
    }

    fn gradient(&self) -> Result<Vec<f64>> {
        self.objective.last_gradient(&self.parameters)
    }

    fn objective(&self, data: &dyn BatchSource, draws: usize, seed: u64) -> Result<Objective> {
        self.objective.on_all_rows(data, &self.parameters, draws, seed)
    }
}

/// `parameters`, with the last good values that `saved` has for them.
fn saved_last_good(parameters: &Parameters, saved: &Matrices) -> Result<Parameters> {
    let mut last_good = parameters.clone();
    for (path, _) in parameters.learned_matrices() {
        let name = last_good_name(path);
        let Some(values) = saved.get(&name) else { continue };
        last_good.set_raw(path, values.view()).map_err(|_| misfit(&name))?;
    }
    Ok(last_good)
}
