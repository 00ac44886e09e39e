//! What a benchmark trains.

use crate::defaults::Defaults;
use crate::fit::options::FitOptions;
use crate::fit::run::Fit;
use crate::preset::{Family, Preset};
use dkp_auto::{Plan, Screening};
use dkp_core::{BatchSource, Precision, Result};
use dkp_data::Dataset;
use dkp_infer::{Dkm, Engine, Schedule, Vi};
use std::sync::Arc;

/// The length of a published run.
const STEPS: usize = 20_000;
/// In a table of results, a set with more training rows than this takes minibatches.
const LARGE: usize = 2_000;
const MINIBATCH: usize = 512;
/// The length of a quick run.
const QUICK_STEPS: usize = 16_000;

/// Where a benchmark finds whatever its options leave open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// In Ober, Anson, Milsom and Aitchison (2023).
    Published,
    /// The model is the published one, and the run takes a small share of the arithmetic to come near the same ELBO.
    Quick,
    /// In the [`Defaults`], as any fit does.
    Defaults,
}

impl Protocol {
    /// The protocol that a front end's choice of the defaults, or not, stands for.
    pub fn new(uses_defaults: bool) -> Self {
        if uses_defaults { Self::Defaults } else { Self::Published }
    }

    /// The batch that lets a table of results afford a set of this many training rows, if it needs one.
    pub fn affordable_batch(self, rows: usize) -> Option<usize> {
        (self == Self::Published && rows > LARGE).then_some(MINIBATCH)
    }

    /// A fit to a regression set. The benchmark holds its own rows out, so the fit makes no check that it can do without.
    pub(super) fn start<'a>(self, options: &FitOptions, data: &'a Dataset) -> Result<Fit<'a>> {
        // The authors don't divide the first Gram matrix by the number of inputs.
        let lengthscale = 1.0 / (data.x().ncols() as f64).sqrt();
        self.start_with(
            options.clone(),
            Preset::new(options.model.unwrap_or(Family::Dwp)).lengthscale(lengthscale),
            data,
        )
    }

    /// A fit whose first steps are to be timed. They have the schedule and the warm-up of a long run, and the precision of `dkp fit`.
    pub fn start_timing<'a>(self, options: &FitOptions, data: &'a dyn BatchSource) -> Result<Fit<'a>> {
        let (mut options, preset) = (options.clone().steps(STEPS), Preset::new(options.family(&Defaults::new(data))));
        if self == Self::Published && options.suits_mixed_precision(&options.model_from(preset.clone())?, data) {
            options.precision.get_or_insert(Precision::Mixed);
        }
        self.start_with(options, preset, data)
    }

    fn start_with<'a>(self, options: FitOptions, published: Preset, data: &'a dyn BatchSource) -> Result<Fit<'a>> {
        let options = options.no_check(true);
        if self == Self::Defaults {
            return options.start(data);
        }
        let model = options.model_from(published)?;
        let engine = if model.random_layer()?.is_some() { Vi::new().erased() } else { Dkm::new().erased() };
        let engine =
            if self == Self::Quick { quickened(engine, data.rows()) } else { engine.full_batch().default_steps(STEPS) };
        let engine = options.unless_full_rank(engine, &model)?;
        options.start_planned(Arc::new(Plan::new(model, &engine).screening(Screening::default())), data)
    }
}

/// Many cheap steps: two draws on a minibatch in mixed precision, with a rate that falls along a cosine.
fn quickened(engine: Engine, rows: usize) -> Engine {
    // Equal batches leave no rows over at the end of a pass.
    let batch = rows / rows.div_ceil(MINIBATCH).max(1);
    let engine = engine.default_steps(QUICK_STEPS).batch(batch).samples(2).precision(Precision::Mixed);
    engine.learning_rate(0.015).schedule(Schedule::Cosine).betas(0.9, 0.99)
}
