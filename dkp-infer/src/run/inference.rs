//! The traits for a way of inferring a posterior, and for one run of it.

use super::demands::Demand;
use super::memory::{LiveMatrix, Memory};
use super::problem::Problem;
use crate::description::described::Description;
use crate::fitted::mixture::Fitted;
use crate::settings::ascent::Ascent;
use crate::step::evaluation::Objective;
use crate::step::program::Estimate;
use dkp_core::{BatchSource, Error, Parameters, Result};
use dkp_tensor::Runner;
use dyn_clone::DynClone;
use std::any::Any;
use std::fmt::Debug;

/// A way to get from a model and its data to a [`Posterior`](crate::Posterior). It holds only its own settings, and starts a
/// [`Run`]. An [`Engine`](crate::Engine) gives it limits, a seed and hardware.
///
/// The example `sgld` is a whole one.
#[typetag::serde(tag = "type")]
pub trait Inference: Any + Debug + DynClone + Send + Sync + Boxed {
    /// A run that has taken no step, or that stands where the problem's memory says.
    fn start(&self, problem: &Problem<'_>) -> Result<Box<dyn Run>>;

    /// The steps of a run that is given no limit.
    fn default_steps(&self) -> usize;

    /// Why it cannot meet a demand, as the end of "… cannot be resumed, since …". By default it takes any kind of data on any
    /// device, but no kept rows, ranks or checkpoints.
    fn refusal(&self, demand: Demand) -> Option<&'static str> {
        matches!(demand, Demand::KeptRows | Demand::Ranks | Demand::Resume).then_some("it is not made for that")
    }

    /// Its settings for following a gradient, if it has any, so that options such as the learning rate can reach them.
    fn ascent_mut(&mut self) -> Option<&mut Ascent> {
        None
    }

    /// Whether its runs hold rows out, and leave a [check](crate::Summary::check) of their own.
    fn checks_itself(&self) -> bool {
        false
    }
}

dyn_clone::clone_trait_object!(Inference);

/// Puts any [`Inference`] in a box. Each that is `Clone` has this already.
pub trait Boxed {
    /// A copy, whose type is known only at run time.
    fn boxed(&self) -> Box<dyn Inference>;
}

impl<T: Inference + Clone> Boxed for T {
    fn boxed(&self) -> Box<dyn Inference> {
        Box::new(self.clone())
    }
}

/// Where the loop stands as a step begins.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step {
    /// The steps before it, failed ones included.
    pub index: usize,
    /// The share of the run that is done, from 0 up.
    pub done: f64,
    /// What failed steps have left of the learning rate, from 1 down.
    pub caution: f64,
    /// The time that the run has used.
    pub elapsed: std::time::Duration,
}

/// An inference at work. The loop around it keeps the limits, the time and the training curve.
///
/// Only the first four methods are needed. A run that wraps another names it as its [`inner`](Self::inner) one, which then
/// answers for its size and its diagnostics.
pub trait Run: Any + Send {
    /// The model on its data, from [`Problem::description`].
    fn description(&self) -> &Description;

    /// The parameters as they stand. If a GPU holds them, [`fetch`](Self::fetch) says whether they can be had.
    fn parameters(&self) -> &Parameters;

    /// The same, for the user to set or freeze between steps.
    fn parameters_mut(&mut self) -> &mut Parameters;

    /// Takes a step, and gives the objective from which it stepped. After [`Error::Numerical`] the run must stand at its last
    /// good state, and the loop tries again with more [caution](Step::caution).
    fn step(&mut self, data: &dyn BatchSource, step: Step) -> Result<Estimate>;

    /// The model with the posterior so far, which by default is the parameters as they stand.
    fn fitted(&self) -> Result<Fitted> {
        Fitted::with_parameters(self.description().clone(), self.parameters().clone())
    }

    /// Whether it has nothing more to gain, so that the run ends before its limits.
    fn has_converged(&self) -> bool {
        false
    }

    /// The share of it that is done, if it keeps the limits itself.
    fn done(&self) -> Option<f64> {
        None
    }

    /// Does any work that follows the last step. It is called on a run that is stopped early too.
    fn conclude(&mut self, _data: &dyn BatchSource) -> Result<()> {
        Ok(())
    }

    /// Does any work that its model would otherwise do on its first prediction. It follows [`conclude`](Self::conclude), unless
    /// the run was stopped early, and may be called again.
    fn prepare_predictions(&mut self, _data: &dyn BatchSource) -> Result<()> {
        Ok(())
    }

    /// Whether its model is unfinished until [`conclude`](Self::conclude) has been called.
    fn needs_concluding(&self) -> bool {
        false
    }

    /// What it needs to be [resumed](Demand::Resume), but for its [live matrices](Self::live_matrices).
    fn memory(&self) -> Result<Memory> {
        Ok(Memory { fitted: self.fitted()?, notes: Default::default(), matrices: Default::default() })
    }

    /// The run that it wraps.
    fn inner(&self) -> Option<&dyn Run> {
        None
    }

    /// Brings the parameters to the host until the next step, or gives the failure of the GPU that holds them.
    fn fetch(&self) -> Result<()> {
        self.inner().map_or(Ok(()), Run::fetch)
    }

    /// The matrices of its memory that are still in a program.
    fn live_matrices(&self) -> Vec<LiveMatrix<'_>> {
        self.inner().map(Run::live_matrices).unwrap_or_default()
    }

    /// Whether its estimates have noise, which the training curve then smooths away.
    fn is_noisy(&self) -> bool {
        self.inner().is_none_or(Run::is_noisy)
    }

    /// The steps in one pass over the rows.
    fn steps_per_epoch(&self) -> usize {
        self.inner().map_or(1, Run::steps_per_epoch)
    }

    /// About how much memory a step takes.
    fn bytes(&self) -> usize {
        self.inner().map_or(0, Run::bytes)
    }

    /// How many ranks have a part in a step.
    fn busy_ranks(&self) -> usize {
        self.inner().map_or(1, Run::busy_ranks)
    }

    /// The runner of its last step, for its profile and its jitter.
    fn runner(&self) -> Option<&Runner> {
        self.inner()?.runner()
    }

    /// The gradient that its last step followed.
    fn gradient(&self) -> Result<Vec<f64>> {
        self.inner().ok_or_else(|| Error::Setting("this engine keeps no gradient".into()))?.gradient()
    }

    /// Its objective over all rows, from at least this many draws with the noise of `seed`.
    fn objective(&self, data: &dyn BatchSource, draws: usize, seed: u64) -> Result<Objective> {
        let none =
            || Error::Setting("this engine has no objective; judge a sampler by its summary's `convergence`".into());
        self.inner().ok_or_else(none)?.objective(data, draws, seed)
    }
}
