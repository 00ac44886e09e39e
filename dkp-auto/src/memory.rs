//! The most memory that a fit holds at once, which is known before its first trial.

use crate::linear::linear_model;
use crate::plan::Plan;
use crate::side_runs::Adjust;
use crate::trials::Trials;
use dkp_core::{BatchSource, Model};
use dkp_infer::{Engine, Footprint, Subset};
use std::ops::ControlFlow;

/// A model's programs are planned on this many rows, which stand for all of them.
const SAMPLE_ROWS: usize = 200;

/// The bytes of the largest trial among `candidates`, or of the last run of any of them.
///
/// `step` is the size of a step of the model that stands in, and `kept_rows` are the rows that it keeps.
pub(crate) fn peak_bytes(
    data: &dyn BatchSource,
    candidates: &[Plan],
    adjust: &Adjust,
    step: usize,
    kept_rows: usize,
) -> usize {
    if !data.schema().is_plain_table() {
        return step;
    }
    let mut unwatched = |_: &str, _: &_| ControlFlow::Continue(());
    let trials = Trials::new(data, candidates, None, adjust, &mut unwatched);
    let (sample, rows) = trials.sample();
    let sample = Subset::new(sample, rows[..rows.len().min(SAMPLE_ROWS)].to_vec());
    // A model that cannot be planned will lose its trial, or say what is wrong when it is fitted.
    let footprint = |model: &Model, engine: &Engine, rows: usize| {
        adjust(engine.clone(), None).footprint(model, &sample, rows).unwrap_or_default()
    };
    let of_run = |footprint: Footprint| (footprint.kept + footprint.settling).saturating_add(step);
    let of_trial = |model: &Model, engine: &Engine, most_rows: usize| {
        let footprint = footprint(model, engine, trials.training_rows(most_rows));
        let predicting = footprint.kept + footprint.predicting;
        // The first fold's fit is held while the others are scored.
        of_run(footprint).max(predicting) + if trials.fold_count() > 1 { predicting } else { 0 }
    };
    let of_plan = |plan: &Plan| {
        let last_run = of_run(footprint(&plan.model, &plan.procedure.engine, kept_rows));
        // A companion may keep the rows too, as may one for each of several targets.
        let companions = data.schema().targets().len() * footprint(&plan.model, &plan.procedure.engine, kept_rows).kept;
        let last_run = last_run.saturating_add(companions);
        last_run.max(of_trial(&plan.model, plan.engine_from_scratch(), Plan::TRIAL_ROWS))
    };
    // An engine's own check is set beside no linear model.
    let needs_baseline = !candidates.iter().all(|plan| plan.procedure.engine.inference.checks_itself());
    let linear = linear_model(candidates[0].model.boxed_likelihood(), data.schema()).filter(|_| needs_baseline);
    let of_linear = linear
        .map(|(model, most_rows)| of_trial(&model, &dkp_infer::Vi::new().prediction_draws(1).erased(), most_rows));
    candidates.iter().map(of_plan).chain(of_linear).fold(step, usize::max)
}
