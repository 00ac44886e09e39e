//! What an inference is asked to do: a model or an earlier fit, the rows, and the settings of the run.

use super::memory::Memory;
use crate::description::described::Description;
use crate::fitted::mixture::Fitted;
use crate::nearby::settling::first_sites;
use crate::rows::terms;
use crate::settings::run::RunSettings;
use dkp_core::wording::option;
use dkp_core::{BatchSource, Error, Model, Parameters, Result, Task, message};
use std::sync::Arc;

/// What a run starts from.
#[derive(Clone, Copy, Debug)]
pub enum Start<'a> {
    /// The model's own starting values. Any parameters that are given replace those with the same path and shape.
    Fresh(&'a Model, Option<&'a Parameters>),
    /// An earlier fit, with its preprocessing and scales, usually on the old rows and some more.
    Warm(&'a Fitted),
    /// The middle of a run.
    Resume(&'a Memory),
}

impl<'a> Start<'a> {
    /// The model that is to be fitted.
    pub fn model(self) -> &'a Model {
        match self {
            Self::Fresh(model, _) => model,
            Self::Warm(fitted) | Self::Resume(Memory { fitted, .. }) => fitted.model(),
        }
    }

    /// What the run remembered, if it is resumed.
    pub fn memory(self) -> Option<&'a Memory> {
        if let Self::Resume(memory) = self { Some(memory) } else { None }
    }
}

/// All that an [`Inference`](crate::Inference) starts a run from.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Problem<'a> {
    /// The model, or the state to go on from.
    pub start: Start<'a>,
    /// The training rows, less any that the settings leave out. Each step gets the same.
    pub data: &'a dyn BatchSource,
    /// The limits, the seed and the hardware.
    pub settings: &'a RunSettings,
}

impl Problem<'_> {
    /// The model on its data, or the reason why they don't suit each other.
    pub fn description(&self) -> Result<Description> {
        let Self { start, data, settings } = *self;
        let (mut description, earlier) = match start {
            Start::Resume(memory) => {
                let saved = memory.fitted.description().clone();
                return Ok(Description { signature: saved.signature.clone().with_draws(false), ..saved });
            }
            Start::Fresh(model, _) => (Description::new(model, data, settings.precision, settings.seed)?, None),
            Start::Warm(fitted) => (self.warm(fitted)?, fitted.description().kept.as_ref()),
        };
        if let Start::Fresh(..) = start {
            description.draws = settings.prediction_draws.unwrap_or(description.draws);
        }
        let sites = first_sites(&description)?;
        match description.kept.as_mut().zip(sites) {
            Some((kept, sites)) => {
                kept.sites = Arc::new(sites);
                earlier.inspect(|earlier| kept.inherit_sites(earlier));
            }
            None => description.rows_digest = settings.rows_digest,
        }
        Ok(description)
    }

    /// The first values of the parameters. They can take much memory, so ask only once the run is known to fit.
    pub fn parameters(&self, description: &Description) -> Result<Parameters> {
        if let Start::Resume(memory) = self.start {
            // A run that left draws goes on from its last.
            let saved = memory.fitted.parameters();
            return Ok(saved.in_draw(saved.raw_draws().next().map_or(0, |(_, draws)| draws.nrows() - 1)));
        }
        let mut parameters = description.starts(self.data)?;
        match self.start {
            Start::Fresh(_, Some(given)) => parameters.borrow_from(given),
            Start::Warm(fitted) => {
                parameters.carry_over(&regrouped(fitted, description)?)?;
                // No step changes a calibration, so it would otherwise begin again at none.
                if fitted.signature().is_calibrated() {
                    parameters.fill(Model::CALIBRATION, fitted.parameters().get(Model::CALIBRATION)?[[0, 0]])?;
                }
            }
            _ => {}
        }
        Ok(parameters)
    }

    fn warm(&self, fitted: &Fitted) -> Result<Description> {
        let Self { data, settings, .. } = *self;
        if fitted.signature().has_draws() {
            return Err(Error::Setting("a sampled model gives no warm start; fit the model afresh".into()));
        }
        let (description, model) = (fitted.description().moved_to(data)?, fitted.model());
        let whole_run = RunSettings { turn: None, ..settings.clone() };
        let takes_steps = whole_run.step_limit(1, 1) > 0 && !settings.time.is_some_and(|time| time.is_zero());
        if takes_steps || model.conditioning().is_some() || model.trace(fitted.signature())?.stores_targets() {
            return Ok(description);
        }
        if fitted.leader().was_trained_on(data, settings.rows_digest)? {
            // A member that never saw some of the rows has learned nothing of them yet, so it keeps its own ranges.
            let (old, new) = (fitted.description(), description.signature);
            let signature = old.signature.clone().with_rows(new.rows()).with_total_weight(terms::total_weight(data));
            return Ok(Description { signature, ..old.clone() });
        }
        Err(Error::setting(message!(
            "these are not the rows that the model was trained on, and its read-out learns from rows only in steps, so a refit \
             of no steps would ignore them; raise {}",
            option("steps")
        )))
    }
}

impl std::fmt::Debug for Problem<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Problem").field("start", &self.start).field("settings", self.settings).finish_non_exhaustive()
    }
}

/// The parameters of `fitted`, for the groups of targets that `description` has. Each new group starts with those of the one that
/// it has left.
fn regrouped(fitted: &Fitted, description: &Description) -> Result<Parameters> {
    let old = fitted.signature();
    let part = |group: usize| Task::group_scope(group).map_or(".".into(), |scope| format!(".{scope}."));
    let new_groups = Vec::from_iter((1..old.targets()).filter(|&group| old.group_of(group) != group));
    let source = |path: &str| match new_groups.iter().find(|&&group| path.contains(&part(group))) {
        Some(&group) => path.replace(&part(group), &part(old.group_of(group))),
        None => path.to_owned(),
    };
    let mut parameters =
        fitted.model().trace(&description.signature.clone().with_rows(old.rows()))?.zeroed_parameters();
    parameters.copy_from(fitted.parameters(), source);
    Ok(parameters)
}
