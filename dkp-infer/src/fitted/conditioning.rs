//! What a fitted model says given other rows, with no training.

use super::mixture::{Fitted, Part, Specialist};
use crate::predict::member::Member;
use crate::predict::other_rows::OwnRows;
use crate::predict::prediction::Prediction;
use crate::predict::predictor::Predictors;
use crate::rows::subset::Subset;
use dkp_core::wording::Phrase;
use dkp_core::{BatchSource, Error, Experiment, Result, Status, message};

impl Fitted {
    /// The model given these further rows too. Its parameters stay as they are, so it predicts as a fit to all the rows would if that
    /// were held at those parameters.
    ///
    /// It needs the `exact` or the `sites` read-out in [every member](Self::only_exact_members), and refuses any other. Read a
    /// table for it with `Table::dataset_extending`, so that new groups are known by their names afterwards.
    pub fn condition(&self, data: &dyn BatchSource) -> Result<Self> {
        self.require_rows("take further rows", "refit it to all the rows")?;
        let part = |Part { weight, member, .. }: &Part| {
            Ok(Part { weight: *weight, member: member.given(data, OwnRows::Kept)?, predictors: Predictors::default() })
        };
        let specialist = |&Specialist { target, share, ref fitted }: &Specialist| {
            let own = Subset::all(data).only_target(target);
            if own.counted_rows().is_empty() {
                let mut fitted = fitted.clone();
                // Its codes must still stand for the same categories as the others'.
                fitted.parts.iter_mut().try_for_each(|part| part.member.learn_codes(&own))?;
                return Ok(Specialist { target, share, fitted });
            }
            Ok(Specialist { target, share, fitted: fitted.condition(&own)? })
        };
        let parts = self.parts.iter().map(part).collect::<Result<_>>()?;
        let specialists = self.specialists.iter().map(specialist).collect::<Result<_>>()?;
        let (mut summary, further) = (self.summary.clone(), Experiment::all(data, Experiment::most_noted(data)));
        // A pending experiment is replaced by its result. A model without its rows has no note to add to.
        if !summary.experiments.is_empty() {
            let is_further = |earlier: &Experiment| further.iter().any(|later| later.cells == earlier.cells);
            summary.experiments.retain(|earlier| earlier.status != Status::Pending || !is_further(earlier));
            summary.experiments.extend(further);
        }
        Ok(Self { parts, specialists, summary })
    }

    /// The distribution of each row's targets given all the other rows of `data`, which are usually the training rows. The
    /// parameters stay as they are, so they have seen every row. It needs the read-outs that [`condition`](Self::condition) does.
    pub fn leave_one_out(&self, data: &dyn BatchSource) -> Result<Prediction> {
        self.require_rows("leave a row out", "use folds")?;
        if data.counted_rows().len() != data.rows()
            || data.rows() < 2
            || !self.specialists.is_empty() && data.targets().iter().any(|y| y.is_nan())
        {
            return Err(Error::Data(
                "leaving one out needs at least two rows, each with its targets and a weight".into(),
            ));
        }
        let of_part = |part: &Part| Ok((part.weight, part.member.left_out(data)?));
        let mut all = Prediction::mixture(self.parts.iter().map(of_part).collect::<Result<_>>()?)?;
        for &Specialist { target, share, ref fitted } in &self.specialists {
            all = all.with_column(target, share, fitted.leave_one_out(&Subset::all(data).only_target(target))?)?;
        }
        Ok(all)
    }

    /// The mixture of only the members that can [`condition`](Self::condition) on rows, if its leading one can. Where that
    /// leaves any out it is another model, which has no plan and no check.
    pub fn only_exact_members(&self) -> Option<Self> {
        if self.first_objection().is_none() {
            return Some(self.clone());
        }
        if self.leader().objection_to_other_rows().is_some() {
            return None;
        }
        let mut parts =
            Vec::from_iter(self.parts.iter().filter(|part| part.member.objection_to_other_rows().is_none()).cloned());
        let total: f64 = parts.iter().map(|part| part.weight).sum();
        parts.iter_mut().for_each(|part| part.weight /= total);
        let of_target = |own: &Specialist| Some(Specialist { fitted: own.fitted.only_exact_members()?, ..*own });
        let mut summary = self.summary.clone();
        (summary.procedure, summary.check) = (None, None);
        Some(Self { parts, specialists: self.specialists.iter().filter_map(of_target).collect(), summary })
    }

    fn first_objection(&self) -> Option<(&Member, &'static str)> {
        let own = self.parts.iter().find_map(|Part { member, .. }| Some((member, member.objection_to_other_rows()?)));
        own.or_else(|| self.specialists.iter().find_map(|specialist| specialist.fitted.first_objection()))
    }

    fn require_rows(&self, task: &str, remedy: &str) -> Result<()> {
        let Some((member, objection)) = self.first_objection() else { return Ok(()) };
        Err(Error::model(match self.leader().objection_to_other_rows() {
            Some(_) => message!("this model cannot {task}, since {objection}; {remedy}"),
            None => {
                let name = member.description.companion().map_or("one".to_owned(), |name| format!("`{name}`"));
                message!(
                    "{name} of this model's members cannot {task}, since {objection}; {remedy}, or {}",
                    Phrase::KeepExactMembers
                )
            }
        }))
    }
}
