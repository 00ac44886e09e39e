//! How long a model that conditions on rows is trained. Every quantity changes gradually with the size of the table.

use super::candidates::functions;
use super::knob;
use crate::prelude::*;

const MOST_DRAWS: usize = 16;
/// Fewer draws than this would be noisier than the centre of the posterior is biased.
const FEWEST_DRAWS: usize = 4;

/// The purpose of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    /// A rough fit, to choose a likelihood or to compare with.
    Glance,
    /// The fit of a shallow model, less the held-out rows.
    Shallow,
    /// That of a deep one, from where the shallow one ended.
    Deep,
    /// A run on all rows, from where another ended.
    Finish,
    /// A run on all rows, from the start.
    Whole,
}

impl Stage {
    /// The steps for a table of this many rows.
    pub fn steps(self, rows: usize) -> usize {
        let growth = (rows as f64 / 1_000.0).clamp(1.0, 30.0).powf(knob("growth", 0.3));
        let steps = match self {
            Self::Glance => knob("s0", 40.0),
            Self::Shallow => knob("s1", 80.0) * growth.sqrt(),
            Self::Deep => knob("s2", 80.0) * growth,
            Self::Finish => knob("s3", 40.0) * growth * growth,
            Self::Whole => 200.0 * growth,
        };
        // A small table's steps cost next to nothing, and its parameters are the least certain.
        (steps * (knob("small", 300.0) / rows.max(1) as f64).clamp(1.0, knob("smallmost", 2.0))) as usize
    }

    /// The run of `model`, which must condition on rows, for a table of this many.
    pub fn engine(self, model: &Model, schema: &Schema, rows: usize) -> Vi {
        let functions = functions(model.likelihood(), schema) as f64;
        let batch = match self {
            Self::Glance => knob("b0", 200.0),
            _ => knob("b", 350.0) * (rows as f64 / 1_000.0).clamp(1.0, 10.0).powf(knob("bgrowth", 0.2)),
        };
        // Equal batches leave no rows over at the end of a pass.
        let batches = (rows as f64 * functions.powf(knob("bfun", 0.25)) / batch).round().max(1.0);
        let rate = match self {
            Self::Glance | Self::Shallow | Self::Whole => knob("lr1", 0.15),
            Self::Deep => knob("lr2", 0.1),
            Self::Finish => knob("lr3", 0.05),
        };
        Vi::new()
            .default_steps(self.steps(rows))
            .batch(((rows as f64 / batches) as usize).max(1))
            .samples(knob("samples", 1.0) as usize)
            .prediction_draws(self.prediction_draws(model, functions, rows))
            .learning_rate(rate)
            .schedule(Schedule::Cosine)
            .betas(knob("beta1", 0.85), knob("beta2", 0.99))
            .warm_up(0.0)
    }

    /// Each draw needs a factorisation for each function. They matter most where the rows are few, and so cost least.
    fn prediction_draws(self, model: &Model, functions: f64, rows: usize) -> usize {
        let affordable = match self {
            Self::Glance => return 1,
            Self::Shallow | Self::Deep => knob("tflops", 1e9),
            Self::Finish | Self::Whole => knob("pflops", 3e10),
        };
        let is_one_region = model.conditioning().is_none_or(|conditioning| conditioning.regions(rows) == 1);
        let draws = ((affordable / functions / (rows as f64).powi(3)) as usize).min(knob("draws", MOST_DRAWS as f64) as usize);
        if draws < FEWEST_DRAWS || !is_one_region { 1 } else { draws }
    }
}
