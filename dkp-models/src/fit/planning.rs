//! The recipe that the options ask for.

use super::options::FitOptions;
use super::preset_recipe::PresetRecipe;
use super::sized_recipe::SizedRecipe;
use dkp_auto::Recipe;
use dkp_core::{BatchSource, Layout, Model, Result};
use std::sync::Arc;

impl FitOptions {
    /// What plans the fit of these options to `data`. With no options, that is the default for their kind.
    pub fn recipe_for(&self, data: &dyn BatchSource) -> Result<Arc<dyn Recipe>> {
        self.refuse_contradictions()?;
        let schema = data.schema();
        let for_table = self
            .table_recipe()
            .filter(|recipe| schema.layout() == Layout::Points && recipe.objection(Some(schema)).is_none());
        Ok(match (&self.recipe, for_table) {
            (Some(recipe), _) => recipe.clone(),
            (None, Some(recipe)) => Arc::new(recipe),
            (None, None) => match SizedRecipe::new(self, data) {
                Some(recipe) => Arc::new(recipe),
                None => Arc::new(PresetRecipe(self.clone())),
            },
        })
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
