//! The trials of mixtures, and the runs of their companions.

use crate::plan::Plan;
use crate::scores::Trial;
use crate::trials::{Choice, Trials};
use crate::tuning::time::SHARE_OF_COMPANIONS;
use crate::weighing::Share;
use dkp_core::Result;
use dkp_infer::{Company, Prediction, Start};

impl Trials<'_> {
    /// Runs a plan's rehearsals, or if it has none, its own model and engine; and then the same for each of its companions.
    pub fn rehearse(&mut self, title: &str, plan: &Plan) -> Result<Option<Trial>> {
        let own = self.rehearse_alone(title, plan)?;
        let Some(own) = own.as_ref().filter(|_| plan.procedure.is_mixture()) else { return Ok(own) };
        let mut mixed = self.joined(own, plan.procedure.sharpness, plan, None)?;
        let names = self.data().schema().targets();
        for (target, name) in names.iter().enumerate().filter(|_| names.len() > 1) {
            let Some(joint) = &mixed else { break };
            let own =
                self.for_target(target, |own| own.joined(&own.column_of(joint, target)?, 1.0, plan, Some(name)))?;
            if let Some(own) = own {
                mixed = own.map(|own| self.with_target(joint, target, &own)).transpose()?;
            }
        }
        Ok(mixed)
    }

    /// The mixture of a trial with those of the plan's companions for one `target`, or else for all.
    fn joined(&mut self, own: &Trial, sharpness: f64, plan: &Plan, target: Option<&String>) -> Result<Option<Trial>> {
        let (weight, mut others) = (plan.procedure.weight_left(target)?, Vec::new());
        for companion in plan.procedure.companions.iter().filter(|it| it.target.as_ref() == target) {
            let Some(trial) = self.rehearse_companion(companion)? else { return Ok(None) };
            others.push((companion, trial));
        }
        let shares = others.iter().map(|(companion, trial)| (companion.weight, trial, companion.sharpness));
        let mut mixed = self.mixed((weight, own, sharpness), &Vec::from_iter(shares))?;
        others.iter().for_each(|(companion, trial)| mixed.note_companion(&companion.name, trial));
        Ok(Some(mixed))
    }

    /// The trial of a mixture of a plan's `own` model and some `others`.
    pub(crate) fn mixed(&self, own: Share<'_>, others: &[Share<'_>]) -> Result<Trial> {
        self.rescored(own.1, |fold| {
            let prediction = |&(weight, trial, sharpness): &Share<'_>| {
                (weight, trial.predictions[fold].clone().sharpened(sharpness))
            };
            Prediction::mixture([own].iter().chain(others).map(prediction).collect())
        })
    }

    /// The `joint` trial of several targets, as these trials of one of them score it.
    pub(crate) fn column_of(&self, joint: &Trial, target: usize) -> Result<Trial> {
        self.rescored(joint, |fold| joint.predictions[fold].clone().of_column(target))
    }

    /// The `joint` trial of several targets, with the predictions of one of them from its `own`.
    pub(crate) fn with_target(&self, joint: &Trial, target: usize, own: &Trial) -> Result<Trial> {
        let mut all = self.rescored(joint, |fold| {
            joint.predictions[fold].clone().with_column(target, 1.0, own.predictions[fold].clone())
        })?;
        all.companions.extend(own.companions.clone());
        Ok(all)
    }

    /// Fits the companions of a choice to all rows, and leaves only those in its plan that could be fitted.
    pub(crate) fn company(&mut self, choice: &mut Choice) -> Result<Option<Company>> {
        let (procedure, data) = (&mut choice.plan.procedure, self.data());
        procedure.companions.iter().try_for_each(|it| procedure.weight_left(it.target.as_ref()).map(drop))?;
        let (planned, mut companions) = (std::mem::take(&mut procedure.companions), Vec::new());
        // Most of them need far less than an equal share.
        let share_of_time = SHARE_OF_COMPANIONS / (planned.len() as f64).sqrt();
        for mut companion in planned {
            let start = choice.companions.get(&companion.name).filter(|_| !companion.rehearsals.is_empty());
            if start.is_none() {
                (companion.engine, companion.rehearsals) = (companion.plan().engine_from_scratch().clone(), Vec::new());
            }
            companion.engine = self.runs.in_its_own_way(companion.engine);
            if let Some(fitted) =
                self.runs.fit_companion(&companion, Start::Fresh(&companion.model, start), data, share_of_time)?
            {
                companions.push(fitted);
                procedure.companions.push(companion);
            }
        }
        let company = Company { weight: procedure.weight_left(None)?, sharpness: procedure.sharpness, companions };
        Ok(procedure.is_mixture().then_some(company))
    }
}
