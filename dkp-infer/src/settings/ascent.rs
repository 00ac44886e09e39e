//! The settings of a run that follows its objective's gradient on minibatches.

use super::run::is_default;
use crate::description::described::checked_draws;
use crate::objectives::elbo::Elbo;
use crate::objectives::training_objective::TrainingObjective;
use crate::optimiser::adam::Adam;
use crate::optimiser::rule::Optimiser;
use crate::optimiser::schedule::Schedule;
use dkp_core::engine::covers;
use dkp_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// Each is a recording of the whole model.
const MOST_JOINT_DRAWS: usize = 256;

/// Stochastic gradient ascent. The setters of an [`Engine`](crate::Engine) say more of each setting. One that is `None` is left to
/// the inference.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Ascent {
    /// The most rows in a step.
    pub batch: usize,
    /// The Monte Carlo draws in a step.
    #[serde(skip_serializing_if = "is_default")]
    pub samples: Option<usize>,
    /// The learning rate at the start.
    pub learning_rate: f64,
    /// Patterns of paths, each with the rate that its parameters have in place of `learning_rate`. The last match counts.
    #[serde(skip_serializing_if = "is_default")]
    pub learning_rates: Vec<(String, f64)>,
    /// How the learning rate changes.
    pub schedule: Schedule,
    /// What turns a gradient into a step.
    pub optimiser: Box<dyn Optimiser>,
    /// The share of the run over which the weight of the KL terms rises from zero to one.
    #[serde(skip_serializing_if = "is_default")]
    pub warm_up: Option<f64>,
    /// How strongly the rows with no label are pushed to a confident class.
    #[serde(skip_serializing_if = "is_default")]
    pub entropy_weight: f64,
    /// What is maximised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<Box<dyn TrainingObjective>>,
}

impl Default for Ascent {
    fn default() -> Self {
        Self {
            batch: 1024,
            samples: None,
            learning_rate: 1e-2,
            learning_rates: Vec::new(),
            schedule: Schedule::DropsAt(vec![0.5]),
            optimiser: Adam::new().into(),
            warm_up: None,
            entropy_weight: 0.0,
            objective: None,
        }
    }
}

impl Ascent {
    /// A batch that takes all rows, and that a spec can hold.
    pub const ALL_ROWS: usize = u32::MAX as usize;

    /// These settings, with an inference's own choices wherever they leave one open.
    #[must_use]
    pub fn or(&self, objective: impl Into<Box<dyn TrainingObjective>>, samples: usize, warm_up: f64) -> Self {
        let objective = self.objective.clone().or(Some(objective.into()));
        Self {
            objective,
            samples: self.samples.or(Some(samples)),
            warm_up: self.warm_up.or(Some(warm_up)),
            ..self.clone()
        }
    }

    /// One draw on all rows, with no warm-up.
    pub fn on_all_rows(objective: Option<Box<dyn TrainingObjective>>) -> Self {
        Self { batch: Self::ALL_ROWS, objective, ..Self::default() }
    }

    pub(crate) fn objective(&self) -> &dyn TrainingObjective {
        self.objective.as_deref().unwrap_or(&Elbo {})
    }

    pub(crate) fn draws(&self) -> usize {
        self.samples.unwrap_or(1)
    }

    /// The weight of the KL terms, once `done` of the run is.
    pub(crate) fn kl_weight(&self, done: f64) -> f64 {
        self.warm_up.filter(|&warm_up| done < warm_up).map_or(1.0, |warm_up| done / warm_up)
    }

    /// The learning rate of the parameter at `path`, at the start of the run.
    pub(crate) fn learning_rate_of(&self, path: &str) -> f64 {
        let own = self.learning_rates.iter().rfind(|(pattern, _)| covers(pattern, path));
        own.map_or(self.learning_rate, |&(_, rate)| rate)
    }

    pub(crate) fn check(&self) -> Result<()> {
        checked_draws(self.draws())?;
        self.optimiser.validate()?;
        let is_rate = |rate: f64| rate > 0.0 && rate.is_finite();
        if let Some((pattern, rate)) = self.learning_rates.iter().find(|&&(_, rate)| !is_rate(rate)) {
            return Err(Error::Setting(format!(
                "the learning rate of `{pattern}` must be positive and finite, not {rate}; freeze what is not to change"
            )));
        }
        require(self.batch > 0, "a batch needs at least one row")?;
        require(is_rate(self.learning_rate), "the learning rate must be positive and finite")?;
        require((0.0..=1.0).contains(&self.warm_up.unwrap_or(0.0)), "the warm-up is a share of the run, from 0 to 1")?;
        require(
            (0.0..f64::INFINITY).contains(&self.entropy_weight),
            "the entropy weight must be finite and at least 0",
        )?;
        if let Some(draws) = self.objective().joint_draws() {
            let rule = format!("an objective weighs 1 to {MOST_JOINT_DRAWS} draws against each other, not {draws}");
            require((1..=MOST_JOINT_DRAWS).contains(&draws), &rule)?;
            require(self.entropy_weight == 0.0, "an objective that weighs its draws takes no entropy weight")?;
        }
        Ok(())
    }
}

fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Setting(rule.into())) }
}
