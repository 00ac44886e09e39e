//! The recipe that the options ask for.

use super::options::FitOptions;
use super::preset_recipe::PresetRecipe;
use super::sized_recipe::SizedRecipe;
use crate::model_file::ModelFile;
use dkp_auto::Recipe;
use dkp_core::{BatchSource, Layout, Model, Result};
use dkp_data::Dataset;
use dkp_infer::Checkpoint;
use std::sync::Arc;

impl FitOptions {
    /// What plans the fit of these options to `data`. With no options, that is the default for their kind.
    pub fn recipe_for(&self, data: &dyn BatchSource) -> Result<Arc<dyn Recipe>> {
        self.refuse_contradictions()?;
        let schema = data.schema();
        let for_table =
            self.table_recipe().filter(|recipe| schema.layout() == Layout::Points && recipe.objection().is_none());
        Ok(match (&self.recipe, for_table) {
            (Some(recipe), _) => recipe.clone(),
            (None, Some(recipe)) => Arc::new(recipe),
            (None, None) => match SizedRecipe::new(self, data) {
                Some(recipe) => Arc::new(recipe),
                None => Arc::new(PresetRecipe(self.clone())),
            },
        })
    }

    /// `data`, with [codes](Dataset::with_codes) for the columns of many categories wherever the model of these options takes them.
    /// The command and Python read every table so.
    pub fn suited(&self, data: Dataset) -> Dataset {
        // A run goes on with the inputs that it began with.
        let begun = self.checkpoint.as_deref().filter(|_| self.resume).and_then(|path| Checkpoint::load(path).ok());
        if let Some(fields) = begun.as_ref().map(|checkpoint| checkpoint.fitted().schema().fields()) {
            return data.with_codes_in(|column| fields.iter().any(|field| field.is_coded() && field.name() == column));
        }
        let is_default = self.table_recipe().is_some_and(|recipe| recipe.objection().is_none());
        data.with_codes_in(|column| is_default || self.spec.as_ref().is_some_and(|model| model.takes_codes_in(column)))
    }

    /// The model that a fit to `data` would train. Where trials choose the model, it is the one that stands in until they have.
    pub fn model_for(&self, data: &dyn BatchSource) -> Result<Model> {
        Ok(self.planner(self.recipe_for(data)?, data)?.first().model.clone())
    }

    /// The planner that takes `recipe` through a fit with these options.
    pub(crate) fn planner(&self, recipe: Arc<dyn Recipe>, data: &dyn BatchSource) -> Result<dkp_auto::Planner> {
        let options = self.clone();
        dkp_auto::Planner::new(
            recipe,
            data,
            Box::new(move |engine, model| options.adjust(engine, model)),
            !self.no_check,
        )
    }
}
