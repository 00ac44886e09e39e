//! Variational inference, and its limit for point estimates.

use crate::objectives::elbo::{DkmObjective, Elbo};
use crate::run::demands::Demand;
use crate::run::engine::Engine;
use crate::run::inference::{Inference, Run};
use crate::run::problem::Problem;
use crate::settings::ascent::Ascent;
use dkp_core::Result;
use serde::{Deserialize, Serialize};

const DEFAULT_STEPS: usize = 5_000;

/// Variational inference: maximises the ELBO, E\[log p(Y | f)\] + Σₗ E\[log p(Gₗ) − log q(Gₗ)\] − KL(u), per row.
///
/// It takes any model, mixed stacks included. By default: 5,000 Adam steps at 0.01, a tenth of that from half way,
/// with ten draws, batches of at most 1,024 rows, and a KL weight that rises over the first 5% of the run.
pub type Vi = Engine<Variational>;

/// The deep kernel machine's objective, log p(Y | G_L) − Σₗ νₗ KL(N(0, Gₗ) ‖ N(0, Kₗ)), per row.
///
/// It takes models whose Gram matrices are not random. The defaults are those of [`Vi`], with one draw and no warm-up.
pub type Dkm = Engine<Machine>;

/// The inference of [`Vi`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Variational(pub Ascent);

/// The inference of [`Dkm`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Machine(pub Ascent);

#[typetag::serde(name = "dkp.vi")]
impl Inference for Variational {
    fn start(&self, problem: &Problem<'_>) -> Result<Box<dyn Run>> {
        self.0.or(Elbo::new(), 10, 0.05).start(problem)
    }

    fn default_steps(&self) -> usize {
        DEFAULT_STEPS
    }

    fn refusal(&self, _: Demand) -> Option<&'static str> {
        None
    }

    fn ascent_mut(&mut self) -> Option<&mut Ascent> {
        Some(&mut self.0)
    }
}

#[typetag::serde(name = "dkp.dkm")]
impl Inference for Machine {
    fn start(&self, problem: &Problem<'_>) -> Result<Box<dyn Run>> {
        self.0.or(DkmObjective::new(), 1, 0.0).start(problem)
    }

    fn default_steps(&self) -> usize {
        DEFAULT_STEPS
    }

    fn refusal(&self, _: Demand) -> Option<&'static str> {
        None
    }

    fn ascent_mut(&mut self) -> Option<&mut Ascent> {
        Some(&mut self.0)
    }
}
