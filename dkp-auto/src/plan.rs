//! A fit as data.

use crate::screening::screened::Screening;
use dkp_core::Model;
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
    pub const TRIAL_ROWS: usize = 8_000;

    /// One run of `engine` from the model's own starting values, in which copied rows count once.
    pub fn new(model: Model, engine: &Engine<impl Inference + ?Sized>) -> Self {
        Self {
            model,
            procedure: Procedure { engine: engine.erased(), screening: Screening::COPIES, rehearsals: Vec::new() },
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
