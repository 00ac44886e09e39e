//! What a benchmark trains.

use crate::Fit;
use crate::prelude::*;
use dkp_core::Result;

/// The length of a published run.
const STEPS: usize = 20_000;
/// In a table of results, a set with more training rows than this takes minibatches.
const LARGE: usize = 2_000;
const MINIBATCH: usize = 512;

/// Where a benchmark finds whatever its options leave open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// In Ober, Anson, Milsom and Aitchison (2023).
    Published,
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

    /// A fit to a regression set.
    pub(super) fn start<'a>(self, options: &FitOptions, data: &'a Dataset) -> Result<Fit<'a>> {
        if self == Self::Defaults {
            return options.start(data);
        }
        // The authors don't divide the first Gram matrix by the number of inputs.
        let lengthscale = 1.0 / (data.x().ncols() as f64).sqrt();
        let family = options.model.unwrap_or(Family::Dwp);
        let model = options.model_from(Preset::new(family).lengthscale(lengthscale))?;

        let mut engine = options.engine_from(papers_engine(&model)?, &model)?;
        if options.samples_exactly() {
            return options.start_with(&model, &engine, data as &dyn BatchSource);
        }
        if options.batch.is_none() {
            engine = engine.full_batch();
        }
        if !options.full_rank {
            engine = engine.default_steps(STEPS);
        }
        options.start_with(&model, &engine, data as &dyn BatchSource)
    }

    /// A fit whose first steps are to be timed. They have the schedule and the warm-up of a long run.
    pub fn start_timing<'a>(self, options: &FitOptions, data: &'a dyn BatchSource) -> Result<Fit<'a>> {
        let mut options = options.clone().steps(STEPS);
        if self == Self::Defaults {
            return options.start(data);
        }
        options.batch.get_or_insert(usize::MAX);
        let family = options.family(&Defaults::new(data));
        let model = options.model_from(Preset::new(family))?;
        let engine = options.engine_from(papers_engine(&model)?, &model)?;
        options.start_with(&model, &engine, data)
    }
}

fn papers_engine(model: &Model) -> Result<Vi> {
    Ok(if model.random_layer()?.is_some() { Vi::new() } else { Dkm::new().into() })
}
