//! The recipe for a spec or a preset, and so the default for images, for graphs and for sequences.

use super::options::FitOptions;
use crate::defaults::Defaults;
use crate::preset::Reading;
use dkp_auto::{Choice, Effort, Plan, Recipe, RowScore, Screening, Trials};
use dkp_core::{BatchSource, Layout, Model, Precision, Result, TargetKind};
use dkp_infer::{Engine, Lbfgs, inputs_of};

/// With fewer sequences, too few are held out to tell two readings apart.
const FEWEST_SEQUENCES: usize = 140;
/// The most embeddings that tokens may have for their places.
const MOST_PLACED: usize = 20_000;

impl FitOptions {
    /// Whether a run can tell from its fit when single precision would begin to lose. It can for a sparse preset of a table with one
    /// standardised target, or with classes. A spec may read raw columns, such as times, that need more digits from the start.
    pub(crate) fn suits_mixed_precision(&self, model: &Model, data: &dyn BatchSource) -> bool {
        let is_sparse_preset = self.spec.is_none() && !self.full_rank && self.objective.is_none();
        let kind = model.likelihood().targets();
        let has_known_scale = matches!(kind, TargetKind::Real | TargetKind::Binary | TargetKind::Class);
        is_sparse_preset && has_known_scale && data.schema().is_plain_table() && data.schema().targets().len() == 1
    }

    /// L-BFGS for a full-rank model with no random layer, and otherwise the `usual` engine.
    pub(crate) fn unless_full_rank(&self, usual: Engine, model: &Model) -> Result<Engine> {
        Ok(if self.full_rank && model.random_layer()?.is_none() { Lbfgs::new().erased() } else { usual })
    }
}

#[derive(Debug)]
pub(super) struct PresetRecipe(pub FitOptions);

impl PresetRecipe {
    fn plan(&self, model: Model, defaults: &Defaults, data: &dyn BatchSource) -> Result<Plan> {
        let Self(options) = self;
        // An option that names an engine asks for the usual run of that one.
        if let Some(procedure) = options.procedure.clone().filter(|_| options.engine.is_none() && !options.full_rank) {
            return Ok(Plan { model, procedure });
        }
        if model.conditioning().is_some() {
            return Ok(Effort::new(&model, data.schema(), data.rows_with_targets().len()).plan(model));
        }
        let mut engine = defaults.sized_for(&model, data.schema()).engine().erased();
        if options.suits_mixed_precision(&model, data) {
            engine = engine.precision(Precision::Mixed);
        }
        // A deep kernel machine is too sure of itself, so unless it is a paper's own it is a calibrated mixture of fits.
        let is_papers = options.plain
            || options.full_rank
            || options.spec.is_some() && data.schema().sequence().is_none() && data.schema().image().is_none();
        if let Some((usual, steps)) = defaults.members(options.family(defaults)).filter(|_| !is_papers) {
            // A short run is not shared so thinly that no member learns anything.
            let per_epoch = data.rows() / options.batch.unwrap_or(defaults.batch()).clamp(1, data.rows().max(1));
            let limit =
                options.steps.into_iter().chain(options.epochs.map(|epochs| epochs.saturating_mul(per_epoch))).min();
            engine =
                engine.default_steps(steps).members(limit.map_or(usual, |all| all / steps).clamp(1, usual)).erased();
        }
        let engine = options.unless_full_rank(engine, &model)?;
        Ok(Plan::new(model, &engine))
    }

    /// The ways in which a transformer could read these sequences, if the options leave that open and set no limit on the run. The first
    /// wins a tie.
    fn readings(&self, data: &dyn BatchSource) -> Vec<Reading> {
        let (Self(options), Layout::Sequences { vocabulary, length: columns }) = (self, data.schema().layout()) else {
            return Vec::new();
        };
        let is_limited = options.steps.is_some() || options.epochs.is_some() || options.time.is_some();
        if options.spec.is_some() || options.plain || is_limited || data.rows() < FEWEST_SEQUENCES {
            return Vec::new();
        }
        let length = |row: usize| {
            inputs_of(data, &[row]).row(0).iter().rev().take(columns).filter(|&&number| number > 0.0).count()
        };
        let common = Some(length(0))
            .filter(|&first| first * vocabulary <= MOST_PLACED && (1..data.rows()).all(|row| length(row) == first));
        let usual = (0..FEWEST_SEQUENCES).map(|place| length(place * data.rows() / FEWEST_SEQUENCES)).sum::<usize>()
            / FEWEST_SEQUENCES;
        let adding_up = data.schema().classes().is_none().then_some(Reading::AddingUp(usual));
        [Reading::Anywhere, Reading::ToTheEnd]
            .into_iter()
            .chain(common.map(Reading::ByPlace))
            .chain(adding_up)
            .collect()
    }
}

impl Recipe for PresetRecipe {
    fn candidates(&self, data: &dyn BatchSource) -> Result<Vec<Plan>> {
        let (Self(options), defaults) = (self, Defaults::new(data));
        let models = match self.readings(data) {
            readings if readings.is_empty() => vec![options.model_with(&defaults)],
            readings => {
                readings.into_iter().map(|reading| options.model_from(defaults.sequence_preset(reading))).collect()
            }
        };
        models.into_iter().map(|model| self.plan(model?, &defaults, data)).collect()
    }

    /// A paper's own fit, and an exact one, take every row as it stands.
    fn screening(&self) -> Screening {
        let Self(options) = self;
        let is_exact =
            options.samples_exactly() || options.full_rank || options.spec.as_ref().is_some_and(Model::is_full_rank);
        let usual = Screening { copies: !options.plain && !is_exact, wild_targets: false };
        options.procedure.as_ref().map_or(usual, |procedure| procedure.screening)
    }

    fn choose(&self, candidates: &[Plan], trials: &mut Trials<'_>) -> Result<Choice> {
        if let [plan] = candidates {
            return plan.choose(candidates, trials);
        }
        // Each trial is one member, which is not calibrated. A squared error is not swayed by a few rows that it is too sure of.
        let error =
            |row: &RowScore| if row.squared_error > 0.0 { row.squared_error } else { (-row.log_loss).exp_m1().powi(2) };
        let (engine, mut best) = (Defaults::new(trials.data()).engine().erased(), (f64::INFINITY, &candidates[0]));
        for (title, plan) in self.readings(trials.data()).into_iter().map(Reading::title).zip(candidates) {
            let loss =
                trials.run(title, &plan.model, engine.clone(), Plan::TRIAL_ROWS, None)?.map(|trial| trial.mean(error));
            best = loss.filter(|&loss| loss < best.0).map_or(best, |loss| (loss, plan));
        }
        Ok(Choice::untried(best.1.clone()))
    }
}
