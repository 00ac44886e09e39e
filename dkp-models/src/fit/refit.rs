//! A fit that begins where an earlier model ended.

use super::checks::{bound_warning, passed_bound};
use super::options::FitOptions;
use super::run::Fit;
use crate::defaults::Defaults;
use crate::spec::plan_of;
use dkp_auto::{Renewal, Screening, Stage};
use dkp_core::wording::option;
use dkp_core::{BatchSource, Error, Field, Result, Schema, message};
use dkp_infer::{Company, Fitted, OwnedData, Start};
use std::mem::discriminant;
use std::ops::Deref;
use std::sync::Arc;

impl FitOptions {
    /// [`fit`](Self::fit), from where `earlier` ended: a short run of the same model, usually on the old rows and more.
    ///
    /// The rows may have new categories or missing values, if they were read by [`dataset_extending`](dkp_data::Table::dataset_extending). The run is then a whole one.
    pub fn refit(&self, earlier: &Fitted, data: &dyn BatchSource) -> Result<Fitted> {
        self.run_unwatched(self.start_from(earlier, data)?)
    }

    /// [`start`](Self::start), for a [`refit`](Self::refit). The options may not describe a model.
    pub fn start_from<'a>(&self, earlier: &Fitted, data: &'a dyn BatchSource) -> Result<Fit<'a>> {
        self.start_warm(earlier, data)
    }

    /// [`start_from`](Self::start_from), with a fit that keeps its data alive, and can be sent to another thread.
    pub fn start_from_owning(
        &self,
        earlier: &Fitted,
        data: Arc<dyn BatchSource + Send + Sync>,
    ) -> Result<Fit<'static, OwnedData>> {
        self.start_warm(earlier, OwnedData(data))
    }

    fn start_warm<'a, Data: Deref<Target = dyn BatchSource + 'a> + Clone>(
        &self,
        earlier: &Fitted,
        data: Data,
    ) -> Result<Fit<'a, Data>> {
        self.refuse_contradictions()?;
        self.refuse_model_options()?;
        // Only a plan says how companions are fitted. Without one they are members like any other.
        let procedure = plan_of(earlier)?.map(|plan| plan.procedure);
        let (company, own) = procedure.as_ref().map(|_| Company::of(earlier)).unzip();
        let earlier = own.as_ref().unwrap_or(earlier);
        let (source, model, is_default) = (&*data, earlier.model(), earlier.summary().is_default);
        if let Some(bound) = passed_bound(model, source).filter(|_| is_default) {
            let mut fit = self.start_planned(self.recipe_for(source)?, data.clone())?;
            fit.warnings.push(message!("these rows pass the model's bound of {bound}, so the model is chosen afresh"));
            return Ok(fit);
        }

        // Parameters that have an entry for each input begin again if there are more inputs, which takes a whole run.
        let has_other_inputs = has_other_inputs(earlier.schema(), source.schema());
        if has_other_inputs && self.steps == Some(0) {
            let remedy = option("steps");
            return Err(Error::setting(message!(
                "the rows have new categories or missing values, which take steps to learn; raise {remedy}"
            )));
        }
        let stage = if has_other_inputs { Stage::Whole } else { Stage::Finish };
        let members = Some(earlier.members().len())
            .filter(|&count| count > 1 || has_other_inputs && earlier.signature().is_calibrated());
        let engine = Defaults::new(source).engine_for(model, stage, source.schema()).erased();
        let usual = Screening { copies: !model.is_full_rank(), wild_targets: is_default };
        let screened = procedure.as_ref().map_or(usual, |procedure| procedure.screening).apply(source)?;
        let mut options = self.clone();
        options.members = members;
        let engine = screened.told_to(options.adjust(engine, Some(model)));

        let resumed = self.resumed(|checkpoint| {
            Ok((
                engine.resume_on(checkpoint, data.clone())?,
                checkpoint.fitted().model() != model
                    || options.adjust(checkpoint.engine().clone(), Some(model)) != *checkpoint.engine(),
            ))
        })?;
        let mut fit = match resumed {
            Some(fit) => fit,
            None => {
                // A posterior at inducing points is of no use once those begin again.
                let afresh = Start::Fresh(model, model.conditioning().map(|_| earlier.parameters()));
                let mut trainer =
                    engine.start_on(if has_other_inputs { afresh } else { Start::Warm(earlier) }, data.clone())?;
                trainer.summary_mut().is_default = is_default;
                trainer.summary_mut().procedure.clone_from(&earlier.summary().procedure);
                Fit::new(self, trainer)?
            }
        };
        fit.warnings.extend(screened.sentences(source).into_iter().map(Into::into));
        fit.warnings.extend(bound_warning(model, source));
        let adjust = Box::new(move |engine, model: Option<&_>| options.adjust(engine, model));
        let renewed = procedure.zip(company).filter(|(procedure, _)| procedure.is_mixture());
        Ok(fit.renewed_by(renewed.map(|(procedure, company)| Renewal::new(procedure, company, screened, adjust))))
    }
}

/// Whether the columns are the same but their inputs are not, as when there are new categories or a column now has gaps.
fn has_other_inputs(old: &Schema, new: &Schema) -> bool {
    let column = |field: &Field| (field.name().to_owned(), discriminant(field.kind()));
    let are_same_columns = old.fields().iter().map(column).eq(new.fields().iter().map(column));
    let are_same_targets = (old.targets(), old.classes()) == (new.targets(), new.classes());
    !old.fields().is_empty() && are_same_columns && are_same_targets && !old.has_inputs_of(new)
}
