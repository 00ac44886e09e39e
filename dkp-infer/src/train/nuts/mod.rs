//! Exact sampling, by the No-U-Turn Sampler.

mod chain;
mod chains;
mod convergence;
mod diagnostics;
mod log_joint;
mod method;
mod rows;
mod watch;
mod workers;

pub use chains::Chains;
pub use convergence::Convergence;
pub use log_joint::LogJoint;
pub(super) use method::NutsMethod;
pub(super) use rows::for_sampling;

use super::settings::Settings;
use super::{Trainer, Vi};
use crate::Fitted;
use dkp_core::{BatchSource, Error, Model, Result};
use serde::{Deserialize, Serialize};

const MOST_CHAINS: usize = 64;
/// The transitions in which a chain tunes itself, unless the run is short.
const WARM_UP: usize = 1_000;
/// With no limit of steps, the chains are checked after this many draws, and then after each doubling.
const FIRST_CHECK: usize = 1_000;
const MOST_DRAWS: usize = 8_000;
const PREDICTION_DRAWS: usize = 400;

/// The No-U-Turn Sampler (Hoffman and Gelman, 2014) on a model's [`LogJoint`] density, through the `nuts-rs` crate.
///
/// It samples the hidden layers and every parameter. The model's approximate posteriors and its number of inducing points
/// play no part. By default, four chains tune themselves for 1,000 steps, and then draw until they agree, from 1,000 to 8,000 times.
///
/// ```
/// use dkp_models::prelude::*;
///
/// let data = Dataset::from_slices(&[0.0, 1.0, 2.0, 3.0, 4.0], &[0.0, 0.8, 0.9, 0.1, -0.8])?;
/// let fitted = Nuts::new().fit(&Preset::new(Family::Gp).build()?, &data)?;
/// assert!(fitted.summary().convergence.as_ref().is_some_and(Convergence::has_converged));
/// let lengthscales = fitted.parameters().draws("input.lengthscales")?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Nuts {
    settings: Settings,
    sampling: Sampling,
}

/// The settings that only a sampler has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sampling {
    chains: usize,
    acceptance: f64,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { chains: 4, acceptance: 0.95 }
    }
}

impl Sampling {
    pub fn check(&self) -> Result<()> {
        let Self { chains, acceptance } = *self;
        if !(1..=MOST_CHAINS).contains(&chains) {
            return Err(Error::Setting(format!("NUTS runs 1 to {MOST_CHAINS} chains, not {chains}")));
        }
        if !(acceptance > 0.0 && acceptance < 1.0) {
            return Err(Error::Setting(format!("the acceptance rate lies between 0 and 1, not at {acceptance}")));
        }
        Ok(())
    }
}

impl Default for Nuts {
    fn default() -> Self {
        let settings =
            Settings { default_steps: WARM_UP + MOST_DRAWS, prediction_draws: PREDICTION_DRAWS, ..Settings::default() };
        Self { settings, sampling: Sampling::default() }
    }
}

impl Nuts {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of chains, which run in parallel.
    pub fn chains(mut self, chains: usize) -> Self {
        self.sampling.chains = chains;
        self
    }

    /// Makes each chain take exactly this many steps. The first half of them, up to 1,000, only tune it.
    pub fn steps(mut self, steps: usize) -> Self {
        self.settings.steps = Some(steps);
        self
    }

    /// Sets the acceptance rate that the step size is tuned to. The default is 0.95, and more gives fewer divergences.
    pub fn acceptance(mut self, rate: f64) -> Self {
        self.sampling.acceptance = rate;
        self
    }

    /// Sets the most draws that the fitted model keeps and predicts with. The default is 400.
    pub fn prediction_draws(mut self, draws: usize) -> Self {
        self.settings.prediction_draws = draws;
        self
    }

    /// Sets the seed of the chains and of the fitted model's predictions.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Sets the number of threads, which never changes the result; zero means one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads;
        self
    }

    /// Samples to the end. The model's [summary](crate::Summary::convergence) says whether the chains agree.
    pub fn fit(&self, model: &Model, data: &dyn BatchSource) -> Result<Fitted> {
        Vi::from(self.clone()).fit(model, data)
    }

    /// A run to watch or stop, in which a step moves every chain once. It ends with all its [chains](Trainer::chains).
    pub fn trainer<'a>(&self, model: &Model, data: &'a dyn BatchSource) -> Result<Trainer<'a>> {
        Vi::from(self.clone()).trainer(model, data)
    }

    pub(super) fn settings(self) -> Settings {
        Settings { sampling: Some(self.sampling), ..self.settings }
    }
}
