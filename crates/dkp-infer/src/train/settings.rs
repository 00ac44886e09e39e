//! The settings of a fit, as the trainer reads them and a checkpoint keeps them.

use super::{Checkpoint, Schedule, checked_draws};
use crate::Description;
use dkp_core::{Error, Precision, Result};
use dkp_tensor::{InstructionSet, Options};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    pub steps: Option<usize>,
    pub epochs: Option<usize>,
    pub time: Option<Duration>,
    pub default_steps: usize,
    pub batch: usize,
    pub draws: usize,
    pub prediction_draws: usize,
    pub seed: u64,
    pub precision: Precision,
    pub learning_rate: f64,
    pub schedule: Schedule,
    pub betas: (f64, f64),
    pub warm_up: f64,
    #[serde(default)]
    pub entropy_weight: f64,
    pub point_estimates_only: bool,
    pub quasi_newton: bool,
    #[serde(skip)]
    pub threads: usize,
    #[serde(skip)]
    pub instructions: InstructionSet,
    #[serde(skip)]
    pub profile: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            steps: None,
            epochs: None,
            time: None,
            default_steps: 5_000,
            batch: 1024,
            draws: 10,
            prediction_draws: Description::DEFAULT_DRAWS,
            seed: 0,
            precision: Precision::F64,
            learning_rate: 1e-2,
            schedule: Schedule::DropsAt(vec![0.5]),
            betas: (0.9, 0.999),
            warm_up: 0.05,
            entropy_weight: 0.0,
            point_estimates_only: false,
            quasi_newton: false,
            threads: 0,
            instructions: InstructionSet::Widest,
            profile: false,
        }
    }
}

impl Settings {
    pub fn options(&self) -> Options {
        Options::new()
            .threads(self.threads)
            .precision(self.precision)
            .instructions(self.instructions)
            .profile(self.profile)
    }

    /// Its value, its last good value, and Adam's two moments or the history of L-BFGS.
    pub fn bytes_a_parameter(&self) -> usize {
        match self.precision {
            _ if self.quasi_newton => 8 * 90,
            Precision::F32 => 8 + 3 * 4,
            _ => 4 * 8,
        }
    }

    /// The checkpoint's settings, on this machine.
    pub fn running(&self, checkpoint: &Checkpoint) -> Self {
        let Self { threads, instructions, profile, .. } = *self;
        Self { threads, instructions, profile, ..checkpoint.state.settings.clone() }
    }

    pub fn check(&self) -> Result<()> {
        checked_draws(self.draws)?;
        checked_draws(self.prediction_draws)?;
        let rules = [
            (self.batch > 0, "a batch needs at least one row"),
            (
                self.learning_rate > 0.0 && self.learning_rate.is_finite(),
                "the learning rate must be positive and finite",
            ),
            (
                (0.0..1.0).contains(&self.betas.0) && (0.0..1.0).contains(&self.betas.1),
                "Adam's betas must be from 0 to below 1",
            ),
            ((0.0..=1.0).contains(&self.warm_up), "the warm-up is a share of the run, from 0 to 1"),
            ((0.0..f64::INFINITY).contains(&self.entropy_weight), "the entropy weight must be finite and at least 0"),
            (!self.quasi_newton || self.warm_up == 0.0, "L-BFGS needs a fixed objective, so it takes no warm-up"),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::Setting((*rule).into())))
    }
}
