//! The companions of a refit.

use crate::plan::Procedure;
use crate::screening::screened::Screened;
use crate::side_runs::{Adjust, Observer, SideRuns};
use crate::tuning::time::SHARE_OF_COMPANIONS;
use dkp_core::{BatchSource, Result};
use dkp_infer::{Company, Fitted, Start, Trainer};
use std::ops::{ControlFlow, Deref};

/// Fits an earlier mixture's companions again, as its plan says and with the weights that they had.
///
/// Those that condition on rows go on from where they ended. The others start afresh, unless the refit is to take no steps.
pub struct Renewal {
    procedure: Procedure,
    earlier: Company,
    screened: Screened,
    adjust: Box<Adjust>,
}

impl Renewal {
    /// That of the `earlier` company, which `procedure` planned, on data in which the screening has found this.
    pub fn new(procedure: Procedure, earlier: Company, screened: Screened, adjust: Box<Adjust>) -> Self {
        Self { procedure, earlier, screened, adjust }
    }

    /// Fits them to the trainer's data, and makes them its company, unless `observer` stops that.
    pub fn run<'a, Data>(&self, trainer: &mut Trainer<'a, Data>, observer: Observer<'_>) -> Result<ControlFlow<()>>
    where
        Data: Deref<Target = dyn BatchSource + 'a> + Clone,
    {
        let (data, mut runs) = (trainer.data().clone(), SideRuns::new(&*self.adjust, observer));
        let (evidence, mut companions) = (self.screened.evidence(&*data), Vec::new());
        let share_of_time = SHARE_OF_COMPANIONS / self.procedure.companions.len().max(1) as f64;
        for companion in &self.procedure.companions {
            let is_it = |(_, fitted): &&(f64, Fitted)| fitted.description().companion() == Some(&companion.name);
            let earlier = self.earlier.companions.iter().find(is_it).map(|(_, fitted)| fitted);
            let (keeps_rows, mut companion) = (companion.model.conditioning().is_some(), companion.clone());
            let start = match earlier.filter(|fitted| fitted.schema().has_inputs_of(data.schema())) {
                Some(fitted) if keeps_rows => Start::Warm(fitted),
                Some(fitted) if trainer.engine().settings.steps == Some(0) => {
                    companions.push((companion.weight, fitted.clone()));
                    continue;
                }
                _ => {
                    companion.engine = companion.plan().engine_from_scratch().clone();
                    Start::Fresh(&companion.model, earlier.filter(|_| keeps_rows).map(Fitted::parameters))
                }
            };
            companions.extend(runs.fit_companion(&companion, start, &evidence, share_of_time)?);
        }
        if runs.was_stopped {
            trainer.summary_mut().is_unfinished = true;
            return Ok(ControlFlow::Break(()));
        }
        trainer.summary_mut().is_unfinished = false;
        trainer.set_company(Company { companions, ..self.earlier.clone() }).map(ControlFlow::Continue)
    }
}
