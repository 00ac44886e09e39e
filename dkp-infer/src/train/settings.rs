//! The settings of a fit, as the trainer reads them and a checkpoint keeps them.

use super::chosen::Chosen;
use super::members::Mixing;
use super::nuts::Sampling;
use super::optimiser::ChosenOptimiser;
use super::{Adam, Checkpoint, Schedule, checked_draws};
use crate::{Description, DkmObjective, Elbo, Ranks, TrainingObjective};
use dkp_core::engine::{RowCounts, covers};
use dkp_core::{Device, Error, Precision, Result, limits};
use dkp_tensor::{InstructionSet, Options};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// Each is a recording of the whole model.
const MOST_JOINT_DRAWS: usize = 256;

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
    /// Patterns of paths, each with the rate that its parameters have in place of `learning_rate`. The last match counts.
    pub learning_rates: Vec<(String, f64)>,
    pub schedule: Schedule,
    pub optimiser: ChosenOptimiser,
    pub warm_up: f64,
    #[serde(default)]
    pub entropy_weight: f64,
    /// The objective, if it is not the engine's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objective: Option<Chosen<Box<dyn TrainingObjective>>>,
    /// Whether the engine's own objective is the DKM's, and not the ELBO.
    pub point_estimates_only: bool,
    /// Set if the model is sampled, and not optimised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampling: Option<Sampling>,
    /// Set if the model is a mixture of several fits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub members: Option<Mixing>,
    pub quasi_newton: bool,
    /// The (row, column) of each target that is taken as missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<(usize, usize)>,
    /// How much each row counts, if not as the data say.
    #[serde(skip)]
    pub counts: Option<Arc<RowCounts>>,
    #[serde(skip)]
    pub device: Device,
    /// What runs the device's programs in its place, if anything does.
    #[serde(skip)]
    pub understudy: Option<Options>,
    #[serde(skip)]
    pub ranks: Option<Ranks>,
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
            learning_rates: Vec::new(),
            schedule: Schedule::DropsAt(vec![0.5]),
            optimiser: ChosenOptimiser::new(Adam::new()),
            warm_up: 0.05,
            entropy_weight: 0.0,
            objective: None,
            point_estimates_only: false,
            sampling: None,
            members: None,
            quasi_newton: false,
            set_aside: Vec::new(),
            counts: None,
            device: Device::Cpu,
            understudy: None,
            ranks: None,
            threads: 0,
            instructions: InstructionSet::Widest,
            profile: false,
        }
    }
}

impl Settings {
    pub fn objective(&self) -> &dyn TrainingObjective {
        match &self.objective {
            Some(chosen) => &*chosen.0,
            None if self.point_estimates_only => &DkmObjective {},
            None => &Elbo {},
        }
    }

    /// How a step runs.
    pub fn options(&self) -> Options {
        self.hardware().precision(self.precision).instructions(self.instructions).profile(self.profile)
    }

    /// Where the run's programs run, and those of its fitted model.
    pub fn hardware(&self) -> Options {
        let threads = self.ranks.as_ref().filter(|_| self.threads == 0).map_or(self.threads, Ranks::threads);
        self.understudy.clone().unwrap_or_else(|| Options::new().device(self.device)).threads(threads)
    }

    pub fn rank_count(&self) -> usize {
        self.ranks.as_ref().map_or(1, Ranks::count)
    }

    /// The learning rate of the parameter at `path`, at the start of the run.
    pub fn learning_rate_of(&self, path: &str) -> f64 {
        let own = self.learning_rates.iter().rfind(|(pattern, _)| covers(pattern, path));
        own.map_or(self.learning_rate, |&(_, rate)| rate)
    }

    /// The steps after which the run ends, if its time has not run out before.
    pub fn step_limit(&self, steps_per_epoch: usize) -> usize {
        let of_epochs = self.epochs.map(|epochs| epochs.saturating_mul(steps_per_epoch));
        let members = self.members.as_ref().map_or(1, |members| members.count);
        let otherwise = if self.time.is_some() { usize::MAX } else { self.default_steps.saturating_mul(members) };
        [self.steps, of_epochs].into_iter().flatten().min().unwrap_or(otherwise)
    }

    /// The checkpoint's settings, on this machine.
    pub fn running(&self, checkpoint: &Checkpoint) -> Self {
        let Self { counts, device, understudy, ranks, threads, instructions, profile, .. } = self.clone();
        Self { counts, device, understudy, ranks, threads, instructions, profile, ..checkpoint.state.settings.clone() }
    }

    pub fn check(&self) -> Result<()> {
        checked_draws(self.draws)?;
        checked_draws(self.prediction_draws)?;
        self.optimiser.get().validate()?;

        let is_rate = |rate: f64| rate > 0.0 && rate.is_finite();
        if let Some((pattern, rate)) = self.learning_rates.iter().find(|&&(_, rate)| !is_rate(rate)) {
            return Err(Error::Setting(format!(
                "the learning rate of `{pattern}` must be positive and finite, not {rate}; freeze what is not to change"
            )));
        }
        require(self.batch > 0, "a batch needs at least one row")?;
        require(is_rate(self.learning_rate), "the learning rate must be positive and finite")?;
        require((0.0..=1.0).contains(&self.warm_up), "the warm-up is a share of the run, from 0 to 1")?;
        require(
            (0.0..f64::INFINITY).contains(&self.entropy_weight),
            "the entropy weight must be finite and at least 0",
        )?;
        if let Some(draws) = self.objective().joint_draws() {
            let rule = format!("an objective weighs 1 to {MOST_JOINT_DRAWS} draws against each other, not {draws}");
            require((1..=MOST_JOINT_DRAWS).contains(&draws), &rule)?;
            require(self.entropy_weight == 0.0, "an objective that weighs its draws takes no entropy weight")?;
        }
        if let Some(Mixing { count, .. }) = self.members {
            require(
                (1..=limits::MEMBERS).contains(&count),
                &format!("a model has 1 to {} members, not {count}", limits::MEMBERS),
            )?;
        }
        if let Some(sampling) = &self.sampling {
            sampling.check()?;
            require(self.precision.is_double(), "NUTS needs double precision; leave the precision out")?;
            require(!self.device.is_card(), "NUTS runs on the processor; leave the device out")?;
        }
        if self.quasi_newton {
            require(self.warm_up == 0.0, "L-BFGS needs a fixed objective, so it takes no warm-up")?;
            require(self.learning_rates.is_empty(), "L-BFGS finds its own step lengths, so it takes no rates by path")?;
            require(self.optimiser.is_adam(), "`full_rank` optimises by L-BFGS, so it takes no other optimiser")?;
        }
        Ok(())
    }
}

fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Setting(rule.into())) }
}
