//! A fit as data.

use crate::screening::screened::Screening;
use dkp_core::{Error, Model, Result, Schema};
use dkp_infer::{Engine, Inference};
use serde::{Deserialize, Serialize};

/// A model, and all that decides how it is fitted. Fitting a plan to the same rows again gives the same model.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plan {
    /// The model.
    pub model: Model,
    /// How it is fitted.
    pub procedure: Procedure,
}

/// How a model is fitted. A spec holds it as the table `fit`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Procedure {
    /// The run on all rows.
    pub engine: Engine,
    /// The rows and cells that are not taken as evidence.
    #[serde(default)]
    pub screening: Screening,
    /// Runs without the held-out rows, each from where the one before ended. The last gives the self-check, and the starting
    /// values of the run on all rows. With none, that run starts afresh, and a run of its own checks the model afterwards.
    ///
    /// They stand for the starting values themselves, which would belong to one table only and could give its rows away.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rehearsals: Vec<Rehearsal>,
    /// The power by which the model's predictions are [sharpened](dkp_infer::Prediction::sharpened).
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub sharpness: f64,
    /// Other models with which it is mixed. It has the weight that they leave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<Companion>,
}

/// A further member of a plan's mixture. It is fitted before the plan's own model, which speaks for the whole.
///
/// It takes the user's seed, hardware and limits, which only ever shorten its runs, but keeps its own way of fitting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Companion {
    /// What it is, in a few words. No two have the same.
    pub name: String,
    /// The only one of several targets that it is a model of, if it is not of all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Its share of the mixture, or of that target's.
    pub weight: f64,
    /// The power by which its predictions are sharpened.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub sharpness: f64,
    /// Its model.
    pub model: Model,
    /// Its run on all rows.
    pub engine: Engine,
    /// As [those of a plan](Procedure::rehearsals).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rehearsals: Vec<Rehearsal>,
}

impl Companion {
    /// The place of its [`target`](#structfield.target) in `schema`, if it has one.
    pub(crate) fn place_in(&self, schema: &Schema) -> Result<Option<usize>> {
        let place = |target: &String| {
            let fault = || {
                Error::Setting(format!(
                    "fit: `{}` is for `{target}`, which is not one of several targets; remove it",
                    self.name
                ))
            };
            schema
                .targets()
                .iter()
                .position(|name| name == target)
                .filter(|_| schema.targets().len() > 1)
                .ok_or_else(fault)
        };
        self.target.as_ref().map(place).transpose()
    }

    /// The plan that fits it by itself.
    pub fn plan(&self) -> Plan {
        let mut plan = Plan::new(self.model.clone(), &self.engine);
        (plan.procedure.rehearsals, plan.procedure.sharpness) = (self.rehearsals.clone(), self.sharpness);
        plan
    }
}

impl Procedure {
    /// Whether its model's predictions are mixed with any others, or sharpened.
    pub fn is_mixture(&self) -> bool {
        !self.companions.is_empty() || self.sharpness != 1.0
    }

    /// The weight that the companions of one `target`, or else those of all, leave to the rest; or why there can be no such mixture.
    pub(crate) fn weight_left(&self, target: Option<&String>) -> Result<f64> {
        let all = &self.companions;
        let left = 1.0 - all.iter().filter(|it| it.target.as_ref() == target).map(|it| it.weight).sum::<f64>();
        let is_positive = |value: f64| value > 0.0 && value.is_finite();
        if !all.iter().flat_map(|it| [it.weight, it.sharpness]).chain([left, self.sharpness]).all(is_positive) {
            return Err(Error::Setting(
                "fit: each `weight` and `sharpness` must be above zero, and the weights must add up to less than one"
                    .into(),
            ));
        }
        match (1..all.len()).find(|&place| all[..place].iter().any(|earlier| earlier.name == all[place].name)) {
            Some(place) => {
                Err(Error::Setting(format!("fit: two companions are named `{}`; rename one", all[place].name)))
            }
            None => Ok(left),
        }
    }
}

fn one() -> f64 {
    1.0
}

fn is_one(value: &f64) -> bool {
    *value == 1.0
}

/// One run without the held-out rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rehearsal {
    /// The run.
    pub engine: Engine,
    /// The most rows that it trains on.
    #[serde(default = "trial_rows")]
    pub most_rows: usize,
    /// Its model, unless that is the next rehearsal's, or after the last one the plan's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Model>,
}

fn trial_rows() -> usize {
    Plan::TRIAL_ROWS
}

impl Plan {
    /// The most training rows of a trial that is to say how well a model does.
    pub const TRIAL_ROWS: usize = crate::tuning::holdout::TRIAL_ROWS;

    /// One run of `engine` from the model's own starting values, in which copied rows count once.
    pub fn new(model: Model, engine: &Engine<impl Inference + ?Sized>) -> Self {
        Self {
            model,
            procedure: Procedure {
                engine: engine.erased(),
                screening: Screening::COPIES,
                rehearsals: Vec::new(),
                sharpness: one(),
                companions: Vec::new(),
            },
        }
    }

    /// The plan that starts where a run of `engine` without the held-out rows ends.
    #[must_use]
    pub fn rehearsed_by(mut self, engine: &Engine<impl Inference + ?Sized>) -> Self {
        self.procedure.rehearsals.push(Rehearsal { engine: engine.erased(), most_rows: Self::TRIAL_ROWS, model: None });
        self
    }

    /// The plan with this screening. Among a recipe's candidates, the [recipe's own](crate::Recipe::screening) holds for all.
    #[must_use]
    pub fn screening(mut self, screening: Screening) -> Self {
        self.procedure.screening = screening;
        self
    }

    /// The plan whose model is mixed with that of `other`, which has this name and this share of the weight.
    #[must_use]
    pub fn mixed_with(mut self, name: &str, weight: f64, other: Self) -> Self {
        let Self { model, procedure: Procedure { engine, rehearsals, sharpness, .. } } = other;
        self.procedure.companions.push(Companion {
            name: name.to_owned(),
            target: None,
            weight,
            sharpness,
            model,
            engine,
            rehearsals,
        });
        self
    }

    /// Whether its rehearsals must be run, or those of a companion, before it can be fitted.
    pub(crate) fn has_rehearsals(&self) -> bool {
        !self.procedure.rehearsals.is_empty() || self.procedure.companions.iter().any(|it| !it.rehearsals.is_empty())
    }

    /// The plan that starts where these rehearsals end, each of which names its model.
    pub(crate) fn after(mut self, mut rehearsals: Vec<Rehearsal>) -> Self {
        let mut next = Some(self.model.clone());
        for rehearsal in rehearsals.iter_mut().rev() {
            if rehearsal.model == next { rehearsal.model = None } else { next = rehearsal.model.clone() }
        }
        self.procedure.rehearsals = rehearsals;
        self
    }

    /// Each rehearsal with its model.
    pub(crate) fn rehearsals(&self) -> impl Iterator<Item = (&Rehearsal, &Model)> {
        let all = &self.procedure.rehearsals;
        let model = |place: usize| all[place..].iter().find_map(|later| later.model.as_ref()).unwrap_or(&self.model);
        all.iter().enumerate().map(move |(place, rehearsal)| (rehearsal, model(place)))
    }

    /// The engine that takes the model all the way from its own starting values.
    pub(crate) fn engine_from_scratch(&self) -> &Engine {
        self.procedure.rehearsals.last().map_or(&self.procedure.engine, |rehearsal| &rehearsal.engine)
    }
}
