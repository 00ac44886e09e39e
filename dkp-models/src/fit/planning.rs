//! The recipe that the options ask for.

use super::options::FitOptions;
use super::preset_recipe::PresetRecipe;
use super::sized_recipe::SizedRecipe;
use crate::model_file::ModelFile;
use dkp_auto::Recipe;
use dkp_core::{BatchSource, Field, Model, Result};
use dkp_data::Dataset;
use dkp_infer::Checkpoint;
use std::sync::Arc;

impl FitOptions {
    /// What plans the fit of these options to `data`. With no options, that is the default for their kind.
    pub fn recipe_for(&self, data: &dyn BatchSource) -> Result<Arc<dyn Recipe>> {
        self.refuse_contradictions()?;
        let schema = data.schema();
        let for_table = self.table_recipe().filter(|recipe| schema.is_plain_table() && recipe.objection().is_none());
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
    /// Its groups become [an input](Dataset::with_group_input) of the default, and of a spec that names their column. The command and Python
    /// read every table so.
    pub fn suited(&self, data: Dataset) -> Dataset {
        // A run goes on with the inputs that it began with.
        if let Some(schema) = self.begun().as_ref().map(|checkpoint| checkpoint.fitted().schema()) {
            let data =
                data.coding(|own| schema.fields().iter().any(|field| field.is_coded() && field.name() == own.name()));
            return if schema.group().is_some() { data.with_group_input() } else { data };
        }
        let takes_codes = |column: &str| self.spec.as_ref().is_some_and(|model| model.takes_codes_in(column));
        let labels_groups = |field: &Field| {
            takes_codes(field.name()) && self.spec.as_ref().is_some_and(|model| model.groups_by(field.name()))
        };
        let data =
            data.with_codes_in(|column| self.is_default_for_tables() || takes_codes(column)).coding(labels_groups);
        // An array's rows must still be predicted from an array of the same width.
        let group = data.schema().row_columns().group.as_deref().filter(|_| !data.schema().fields().is_empty());
        if group.is_some_and(|column| self.takes_group(column)) { data.with_group_input() } else { data }
    }

    /// The run that these options go on with, if there is one.
    pub(crate) fn begun(&self) -> Option<Checkpoint> {
        self.checkpoint.as_deref().filter(|_| self.resume).and_then(|path| Checkpoint::load(path).ok())
    }

    /// Whether the model gives each group in this column an effect, and takes their labels as codes.
    pub(crate) fn takes_group(&self, column: &str) -> bool {
        let of_spec = |model: &Model| model.groups_by(column) && model.takes_codes_in(column);
        self.is_default_for_tables() || self.spec.as_ref().is_some_and(of_spec)
    }

    fn is_default_for_tables(&self) -> bool {
        self.table_recipe().is_some_and(|recipe| recipe.objection().is_none())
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
