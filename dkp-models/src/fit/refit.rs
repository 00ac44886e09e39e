//! A fit that begins where an earlier model ended.

use super::Fit;
use super::held::Held;
use crate::copies::{Copies, counts};
use crate::prelude::*;
use crate::search::{Search, Stage, screening_targets};
use dkp_core::wording::option;
use dkp_core::{Result, message};
use std::mem::discriminant;

impl FitOptions {
    pub(super) fn start_warm<'a, H: Held<'a>>(&self, earlier: &Fitted, data: H) -> Result<Fit<'a, H::Data>> {
        self.refuse_contradictions()?;
        self.refuse_model_options()?;
        let (source, model) = (data.source(), earlier.model());
        if let Some(bound) = passed_bound(earlier, source)
            && let Some(search) = Search::new(self, source)
        {
            let mut fit = self.start_search(search, data.clone())?;
            fit.warnings.push(message!("these rows pass the model's bound of {bound}, so the model is chosen afresh"));
            return fit.sparing_checkpoint();
        }

        // Parameters that have an entry for each input begin again if there are more inputs, which takes a whole run.
        let has_other_inputs = has_other_inputs(earlier.schema(), source.schema());
        if has_other_inputs && self.steps == Some(0) {
            let remedy = option("steps");
            return Err(Error::setting(message!(
                "the rows have new categories or gaps, which take steps to learn; raise {remedy}"
            )));
        }
        let stage = if has_other_inputs { Stage::Whole } else { Stage::Finish };
        let mut engine = Defaults::new(source).engine_for(model, stage, source.schema());
        if let Some(members) = earlier.signature().members().filter(|_| has_other_inputs) {
            engine = engine.members(members);
        }
        let (copies, mut warnings) = (self.copies(model, source), Vec::new());
        engine = self.configure(engine).counting(counts(copies.as_ref()));
        if earlier.summary().is_default {
            (engine, warnings) = screening_targets(engine, source, copies.as_ref());
        }
        warnings.extend(copies.iter().map(Copies::sentence));

        let mut fit = match self.checkpoint_to_resume() {
            Some(path) => self.start_resumed(path, &Checkpoint::load(path)?, model, &engine, data.clone())?,
            None if has_other_inputs => {
                let mut trainer = data.clone().trainer(&engine, model)?;
                trainer.succeed(earlier);
                Fit::new(self, trainer, source.schema())
            }
            None => Fit::new(self, data.clone().warm_trainer(&engine, earlier)?, source.schema()),
        };
        fit.warnings = warnings.into_iter().map(Into::into).collect();
        fit.sparing_checkpoint()
    }
}

/// Whether the columns are the same but their inputs are not, as when there are new categories or a column now has gaps.
fn has_other_inputs(old: &Schema, new: &Schema) -> bool {
    let column = |field: &Field| (field.name().to_owned(), discriminant(field.kind()));
    let are_same_columns = old.fields().iter().map(column).eq(new.fields().iter().map(column));
    let are_same_targets = (old.targets(), old.classes()) == (new.targets(), new.classes());
    !old.fields().is_empty() && are_same_columns && are_same_targets && old.inputs() != new.inputs()
}

/// A bound that a default fit took from its rows, and that a target of `data` lies beyond.
fn passed_bound(earlier: &Fitted, data: &dyn BatchSource) -> Option<f64> {
    let (lower, upper) = earlier.model().likelihood().range();
    let targets = data.targets();
    let mut values = targets.iter().filter(|_| earlier.summary().is_default && earlier.schema().classes().is_none());
    values.find_map(|&value| (value < lower).then_some(lower).or((value > upper).then_some(upper)))
}
