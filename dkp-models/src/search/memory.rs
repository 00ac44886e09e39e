//! The most memory that a search holds at once, which is known before its first trial.

use super::candidates::Candidate;
use super::design::Design;
use super::effort::Stage;
use super::held_out::Folds;
use super::trials::{TRIAL_ROWS, linear_model};
use super::{Search, evidence};
use crate::prelude::*;
use dkp_infer::{Footprint, Subset};

/// A model's programs are planned on this many rows, which stand for all of them.
const SAMPLE_ROWS: usize = 200;

impl Search {
    /// The bytes of the largest trial, or of the last run of whichever model they may choose.
    ///
    /// `step` is the size of a step of the model that stands in, and `kept_rows` are the rows that it keeps.
    pub fn bytes(&self, data: &dyn BatchSource, step: usize, kept_rows: usize) -> usize {
        let data = &evidence(data, self.copies.as_ref(), &self.wild);
        let folds = Folds::new(data, self.options.seed.unwrap_or(0));
        let rows = &folds.scored[..folds.scored.len().min(SAMPLE_ROWS)];
        let sample = Subset::new(&folds.sample, rows.to_vec());
        // A model that cannot be planned will lose its trial, or say what is wrong when it is fitted.
        let footprint = |model: &Model, stage, rows: usize| {
            let engine = self.engine_on(model, stage, data.schema(), rows);
            engine.footprint(model, &sample, rows).unwrap_or_default()
        };
        let of_run = |footprint: Footprint| footprint.kept + step + footprint.settling;
        let of_trial = |model: &Model, stage, most_rows: usize| {
            if folds.len() == 0 {
                return 0;
            }
            let footprint =
                footprint(model, stage, folds.training(0, most_rows.min(kept_rows)).rows_with_targets().len());
            // The first fold's fit is held while the others are scored.
            let held = if folds.len() > 1 { footprint.kept + footprint.predicting } else { 0 };
            held + of_run(footprint).max(footprint.kept + footprint.predicting)
        };

        let linear = linear_model(&self.candidates[0], data.schema());
        let mut most = linear.map_or(0, |(model, most_rows)| of_trial(&model, Stage::Glance, most_rows));
        for likelihood in self.unlike_candidates() {
            let Ok(model) = Design { likelihood: likelihood.clone(), ..self.design.clone() }.model() else { continue };
            let last_run = of_run(footprint(&model, Stage::Finish, kept_rows));
            most = most.max(of_trial(&model, Stage::Deep, TRIAL_ROWS)).max(last_run);
        }
        most
    }

    /// The run of `model` on this many rows.
    fn engine_on(&self, model: &Model, stage: Stage, schema: &Schema, rows: usize) -> Vi {
        self.options.configure(super::Effort::new(model, schema, rows).engine(stage))
    }

    /// One of each set of likelihoods whose programs are of about one size.
    fn unlike_candidates(&self) -> Vec<&Candidate> {
        let mut candidates = Vec::from_iter(&self.candidates);
        candidates.dedup_by_key(|candidate| (candidate.functions, candidate.is_gaussian, candidate.has_local_scale));
        candidates
    }
}
