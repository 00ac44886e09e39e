//! What a run's programs are recorded from.

use crate::description::described::Description;
use crate::description::kept::KeptRows;
use crate::rows::batches::Batches;
use crate::rows::packing::Packing;
use crate::rows::terms::{self, censoring};
use crate::settings::ascent::Ascent;
use crate::settings::run::RunSettings;
use dkp_core::wording::option;
use dkp_core::{BatchSource, Error, Layout, Result, limits, message};
use ndarray::Array1;
use std::sync::Arc;

/// The settings and the model of a run, known to suit each other and the data.
pub(crate) struct Setup {
    pub settings: RunSettings,
    pub ascent: Ascent,
    pub description: Description,
    /// The rows from which batches are drawn: those of the data, or those that the model keeps.
    pub rows: usize,
    /// How much each of the data's rows counts, unless each counts once.
    pub weights: Option<Arc<Array1<f64>>>,
    /// The rows in a step.
    pub batch_rows: usize,
    /// How the rows fill a batch's chunks, if they are sequences.
    pub packing: Option<Arc<Packing>>,
    /// The most inducing points in any layer.
    pub inducing: usize,
    /// Whether any row is censored.
    pub is_censored: bool,
    /// Whether any is censored on both sides.
    pub has_intervals: bool,
}

impl Setup {
    pub fn new(
        settings: RunSettings,
        ascent: Ascent,
        description: Description,
        data: &dyn BatchSource,
    ) -> Result<Self> {
        ascent.check()?;
        ascent.objective().check(&description.model)?;
        if ascent.entropy_weight > 0.0 && description.schema.classes().is_none() {
            return Err(Error::Setting("an entropy weight needs a target of classes; set it to 0".into()));
        }
        let trace = description.model.trace(&description.signature)?;
        for (pattern, _) in &ascent.learning_rates {
            trace.check_pattern(pattern).map_err(|error| Error::Setting(format!("in the learning rates, {error}")))?;
        }
        let bounds = || (0..data.rows()).filter_map(|row| censoring(data, row));
        let is_censored = bounds().next().is_some();
        let has_intervals = bounds().any(|(lower, upper)| lower.is_finite() && upper.is_finite());
        let weights = row_weights(&description, data).map(Arc::new);
        if trace.stores_targets() && (is_censored || weights.is_some()) {
            return Err(Error::Data(
                "the exact read-out takes neither weights nor censored targets; use a sparse model".into(),
            ));
        }

        let weighs_draws = ascent.objective().joint_draws().is_some();
        if weighs_draws {
            check_weighing(&description, data.rows())?;
        }
        let is_sampled = description.signature.sampled().is_some();
        let needs_all_rows = weighs_draws || is_sampled || !description.signature.layout().can_split_rows();
        let rows = if is_sampled { description.signature.rows() } else { data.rows() };
        let rows = description.kept.as_ref().map_or(rows, KeptRows::count);
        let batch_rows = if needs_all_rows { rows } else { ascent.batch.min(rows) };
        if description.kept.is_some() {
            check_conditioning(&ascent, batch_rows)?;
        }
        let packing =
            Packing::new(data, batch_rows, settings.device.is_card() && settings.rank_count() == 1)?.map(Arc::new);
        if packing.is_some() && trace.stores_targets() {
            return Err(Error::Setting("sequences need a read-out with inducing points of its own".into()));
        }
        Ok(Self {
            settings,
            ascent,
            description,
            rows,
            weights,
            batch_rows,
            packing,
            inducing: trace.inducing(),
            is_censored,
            has_intervals,
        })
    }

    /// The batches of a run.
    pub fn batches(&self) -> Batches {
        // Images are loaded afresh for each step in any case, with new crops and flips.
        let always_shuffles = self.description.signature.layout().positions().is_some();
        Batches::new(self.rows, self.batch_rows, self.settings.seed, always_shuffles).packed(self.packing.clone())
    }
}

/// How much each row counts, in the units that the model was described in. A run that is resumed keeps its own.
fn row_weights(description: &Description, data: &dyn BatchSource) -> Option<Array1<f64>> {
    let totals = terms::totals(data);
    let (rows, total_weight) = (data.rows_with_targets(), description.signature.total_weight());
    let totals =
        totals.or_else(|| (total_weight != description.signature.rows() as f64).then(|| Array1::ones(data.rows())))?;
    let sum: f64 = rows.into_iter().map(|row| totals[row]).sum();
    Some(totals * (total_weight / sum))
}

/// Refuses a model whose draws cannot be weighed.
fn check_weighing(description: &Description, rows: usize) -> Result<()> {
    let fault = if description.kept.is_some()
        || description.signature.sampled().is_some()
        || description.signature.is_calibrated()
    {
        message!("needs a model with one approximate posterior; name a preset such as `dwp` with {}", option("model"))
    } else if description.signature.layout() != Layout::Points {
        "is for tables; use the ELBO".into()
    } else if rows > limits::JOINT_ROWS {
        message!("draws all rows together, so it takes at most {}, not {rows}; use the ELBO", limits::JOINT_ROWS)
    } else {
        return Ok(());
    };
    Err(Error::setting(message!("importance weighting {fault}")))
}

/// Refuses the settings that a read-out which conditions on rows cannot follow.
fn check_conditioning(ascent: &Ascent, batch_rows: usize) -> Result<()> {
    let fault = if ascent.entropy_weight > 0.0 {
        "entropy weight, since it keeps no row without a label; set that to 0".to_owned()
    } else if batch_rows > limits::INDUCING {
        format!("batch of more than {} rows, since it factorises each; use a smaller one", limits::INDUCING)
    } else {
        return Ok(());
    };
    Err(Error::Setting(format!("this read-out takes no {fault}")))
}
