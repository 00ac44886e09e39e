//! The trait for whatever plans a fit.

use crate::plan::Plan;
use crate::scores::Trial;
use crate::screening::screened::Screening;
use crate::trials::{Choice, Trials};
use dkp_core::{BatchSource, Result};
use std::fmt::Debug;

/// Looks at data, may try models on held-out rows, and plans a fit. The example `kernel_search` is a whole one.
///
/// Only [`candidates`](Self::candidates) is needed: the one that does best on the held-out rows is then fitted. Whatever a recipe
/// chooses is checked, can be stopped and resumed, and is saved with its plan.
pub trait Recipe: Debug + Send + Sync {
    /// The plans worth trying, of which there is at least one. The first stands in until the trials have ended, and the largest
    /// tells how much memory they need. `data` have been [screened](Self::screening).
    fn candidates(&self, data: &dyn BatchSource) -> Result<Vec<Plan>>;

    /// The rows and cells that are not taken as evidence. By default, copied rows count once.
    fn screening(&self) -> Screening {
        Screening::COPIES
    }

    /// Whether it chooses the likelihood for the user, as the default for tables does. Its models are then marked as
    /// [defaults](dkp_infer::Summary::is_default), and refuse no value that their training rows happened to lack.
    fn chooses_the_likelihood(&self) -> bool {
        false
    }

    /// Decides on a plan, which need not be among the `candidates`.
    fn choose(&self, candidates: &[Plan], trials: &mut Trials<'_>) -> Result<Choice> {
        if let [plan] = candidates
            && !plan.has_rehearsals()
        {
            return Ok(Choice::untried(plan.clone()));
        }
        let mut best: (&Plan, Option<Trial>) = (&candidates[0], None);
        for (number, plan) in (1..).zip(candidates) {
            let Some(trial) = trials.rehearse(&format!("model {number} of {}", candidates.len()), plan)? else {
                continue;
            };
            if best.1.as_ref().is_none_or(|best| trial.lead(best, |row| row.loss) > 0.0) {
                best = (plan, Some(trial));
            }
        }
        Ok(trials.choice(best.0.clone(), best.1))
    }
}

/// A plan is the recipe that has no choice to make.
impl Recipe for Plan {
    fn candidates(&self, _: &dyn BatchSource) -> Result<Vec<Plan>> {
        Ok(vec![self.clone()])
    }

    fn screening(&self) -> Screening {
        self.procedure.screening
    }
}
