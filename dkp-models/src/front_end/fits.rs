//! What front ends ask of a fit's options, and of a fit that has failed.

use crate::defaults::Defaults;
use crate::fit::options::FitOptions;
use crate::fit::run::Fit;
use crate::preset::Family;
use dkp_auto::TableRecipe;
use dkp_core::{Error, Model, Result};
use dkp_infer::Fitted;
use std::path::Path;

/// Runs a fit, under a title, in the way that a front end shows its progress.
pub type Train<'a> = &'a mut dyn FnMut(&mut Fit<'_>, &str) -> Result<()>;

/// The model for a table of a thousand rows and a few columns.
pub fn typical_model(options: &FitOptions) -> Result<Model> {
    options.refuse_contradictions()?;
    match options.table_recipe().filter(|recipe| recipe.objection().is_none()) {
        Some(recipe) => recipe.typical_model(),
        None => options.model_with(&Defaults::for_shape(1_000, 8)),
    }
}

/// The greatest depth that a table's default model may have, if that is the model that the options ask for.
pub fn default_depth(options: &FitOptions) -> Option<usize> {
    options
        .table_recipe()
        .filter(|recipe| recipe.objection().is_none())
        .map(|recipe| recipe.depth.unwrap_or(TableRecipe::DEPTH))
}

/// Whether a model's latent functions are numbered in the names of columns, as in `mean_f1`.
///
/// A default model of numbers always numbers them, so that a script need not know which likelihood the fit chose.
pub fn numbers_its_functions(fitted: &Fitted) -> bool {
    let schema = fitted.schema();
    let was_free_to_choose = fitted.summary().is_default && schema.classes().is_none() && schema.side().is_empty();
    was_free_to_choose || fitted.model().likelihood().latent_width(fitted.signature().targets()) > 1
}

/// Refuses an impossible model, or a device that cannot be used, before any data are read.
pub fn check(options: &FitOptions) -> Result<()> {
    options.device.unwrap_or_default().open()?;
    let Err(for_a_table) = typical_model(options) else { return Ok(()) };
    // With no family named, the data will choose one, so the options need only suit some kind of data.
    let suits = |family| typical_model(&options.clone().model(family)).is_ok();
    if options.model.is_none() && [Family::ConvDkm, Family::GraphDkm].into_iter().any(suits) {
        return Ok(());
    }
    // Stages are a sign of images.
    if options.model.is_none() && options.stages.is_some() {
        return options.refuse_contradictions();
    }
    Err(for_a_table)
}

/// Whether a fit that failed has taken a good step, and can predict.
pub fn has_good_state(fit: &Fit<'_>) -> bool {
    let fitted = fit.check_usable().and_then(|()| fit.trainer().try_fitted());
    fitted.is_ok_and(|fitted| fitted.summary().objective.is_some())
}

/// Saves the last good state of a fit that failed with `error`, if it took a good step, and gives the error to show.
pub fn salvage(fit: Fit<'_>, error: Error, path: &Path) -> Error {
    let Some(Ok(fitted)) = (has_good_state(&fit) && fit.writes()).then(|| fit.trainer().try_fitted()) else {
        return error;
    };
    match fit.write(&fitted, path) {
        Ok(()) => Error::Numerical(format!("{error} (the last good state is saved in {})", path.display())),
        Err(unwritable) => unwritable,
    }
}
