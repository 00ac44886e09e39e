//! How long a model that conditions on rows is trained. Every quantity changes gradually with the size of the table.

use crate::plan::Plan;
use crate::tuning::effort::{
    BATCH, BATCH_GROWS_UNTIL, BATCH_POWER, BETAS, DEEP, DISCRETE_EFFORT, FEW_ROWS, FEWEST_DRAWS, FINISH, GLANCE,
    GLANCE_BATCH, MOST_DRAWS, Run, SHALLOW, STEPS_GROW_UNTIL, USUAL_ROWS, WHOLE, WORK_OF_DRAWS,
};
use dkp_core::engine::Conditioning;
use dkp_core::{Likelihood, Model, Schema, TargetKind};
use dkp_infer::{Schedule, Vi};

/// The purpose of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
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
    fn run(self) -> Run {
        match self {
            Self::Glance => GLANCE,
            Self::Shallow => SHALLOW,
            Self::Deep => DEEP,
            Self::Finish => FINISH,
            Self::Whole => WHOLE,
        }
    }
}

/// The sizes that decide the runs of a model which conditions on rows.
#[derive(Debug)]
pub struct Effort {
    rows: usize,
    functions: f64,
    is_discrete: bool,
    /// The sum of the cubes of the sizes of the matrices that one draw of a prediction factorises. A large table has no draws.
    cost_of_draw: f64,
}

impl Effort {
    /// That of `model` on this many rows.
    pub fn new(model: &Model, schema: &Schema, rows: usize) -> Self {
        let functions = functions(model.likelihood(), schema) as f64;
        let of_function = |conditioning: Conditioning| {
            if rows > conditioning.most_rows { f64::INFINITY } else { (rows as f64).powi(3) }
        };
        Self {
            rows,
            functions,
            is_discrete: matches!(
                model.likelihood().targets(),
                TargetKind::Binary | TargetKind::Class | TargetKind::Count
            ),
            cost_of_draw: functions * model.conditioning().map_or(1.0, of_function),
        }
    }

    /// The plan that trains `model` without the held-out rows, and finishes it on all of them.
    pub fn plan(&self, model: Model) -> Plan {
        Plan::new(model, &self.engine(Stage::Finish))
            .rehearsed_by(&self.engine(Stage::Whole).prediction_draws(self.draws(Stage::Deep)))
    }

    /// The engine of a stage.
    pub fn engine(&self, stage: Stage) -> Vi {
        let rate = stage.run().rate;
        let engine = Vi::new().default_steps(self.steps(stage)).batch(self.batch(stage)).samples(1).warm_up(0.0);
        engine
            .learning_rate(rate)
            .schedule(Schedule::Cosine)
            .betas(BETAS.0, BETAS.1)
            .prediction_draws(self.draws(stage))
    }

    fn steps(&self, stage: Stage) -> usize {
        let Run { steps, power, .. } = stage.run();
        (steps
            * self.growth(STEPS_GROW_UNTIL, power)
            * (FEW_ROWS / self.rows.max(1) as f64).clamp(1.0, 2.0)
            * self.extra()) as usize
    }

    fn batch(&self, stage: Stage) -> usize {
        let wanted = if stage == Stage::Glance {
            GLANCE_BATCH
        } else {
            BATCH * self.growth(BATCH_GROWS_UNTIL, BATCH_POWER) * self.extra()
        };
        // Equal batches leave no rows over at the end of a pass.
        let batches = (self.rows as f64 * self.functions.powf(0.25) / wanted).round().max(1.0);
        // The folds of a small table differ by a row, and each is one batch.
        (self.rows / batches as usize).max(1) + usize::from(batches == 1.0)
    }

    /// Draws matter most where the rows are few, which is also where they cost least.
    fn draws(&self, stage: Stage) -> usize {
        let affordable = match stage {
            Stage::Glance => 0.0,
            Stage::Shallow | Stage::Deep => WORK_OF_DRAWS.0,
            Stage::Finish | Stage::Whole => WORK_OF_DRAWS.1,
        };
        let draws = ((affordable / self.cost_of_draw) as usize).min(MOST_DRAWS);
        if draws < FEWEST_DRAWS { 1 } else { draws }
    }

    /// A power of how many times the usual size the table is, up to `most` times.
    fn growth(&self, most: f64, power: f64) -> f64 {
        (self.rows as f64 / USUAL_ROWS).clamp(1.0, most).powf(power)
    }

    /// It fades in with the rows, since a small table is settled in any case.
    fn extra(&self) -> f64 {
        if self.is_discrete { DISCRETE_EFFORT.min(self.growth(BATCH_GROWS_UNTIL, BATCH_POWER)) } else { 1.0 }
    }
}

/// The latent functions that a read-out must fit. Those beside a real target's own follow from its errors.
pub(crate) fn functions(likelihood: &dyn Likelihood, schema: &Schema) -> usize {
    match likelihood.targets() {
        TargetKind::Real => schema.targets().len(),
        // A model that is described without data stands for one of several classes.
        TargetKind::Class => likelihood.latent_width(schema.classes().map_or(3, <[String]>::len)),
        _ => likelihood.latent_width(schema.targets().len()),
    }
    .max(1)
}
