//! Fits without the held-out rows, all on the same folds.

use crate::effort::{Effort, Stage};
use crate::linear::linear_model;
use crate::plan::{Companion, Plan, Rehearsal};
use crate::scores::Trial;
use crate::side_runs::{Adjust, Observer, SideRuns, seen_by, unless_unsuited};
use crate::tuning::holdout::{ENOUGH_HELD_OUT, FEWEST_ROWS, FOLDS, MOST_HELD_OUT, MOST_SAMPLED_ROWS};
use crate::tuning::time::{FURTHER_TRIALS, SHARE_OF_TRIALS};
use dkp_core::engine::mean_and_deviation;
use dkp_core::ndarray::{Array1, ArrayView1};
use dkp_core::{BatchSource, Model, Parameters, Result};
use dkp_infer::{Engine, Fitted, Fold, Holdout, Metrics, Prediction, SelfCheck, Start, Subset};
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

/// The steps of which the quickest gives a plan's pace. The first is slow, since it sends the parameters.
const TIMED_STEPS: usize = 4;

/// What a recipe has decided.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Choice {
    /// The fit to make.
    pub plan: Plan,
    /// How its model did on the held-out rows, if it has been tried. A recipe may add what it found.
    pub check: Option<SelfCheck>,
    /// What the user is to be told of the choice, as soon as it is made.
    pub remark: Option<String>,
    /// Where its rehearsals ended.
    pub(crate) start: Option<Parameters>,
    /// Where those of each companion did.
    pub(crate) companions: BTreeMap<String, Parameters>,
}

impl Choice {
    /// A plan that has not been tried, and so is checked after its run.
    pub fn untried(plan: Plan) -> Self {
        Self { plan, check: None, remark: None, start: None, companions: BTreeMap::new() }
    }

    /// Sets the [`remark`](#structfield.remark).
    #[must_use]
    pub fn with_remark(self, sentence: String) -> Self {
        Self { remark: Some(sentence), ..self }
    }
}

/// How quickly a plan trains.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pace {
    /// The time of a step.
    pub step: Duration,
    /// The steps in one pass over the rows.
    pub steps_per_epoch: usize,
}

/// The rows that one fit holds out, on which a [`Recipe`](crate::Recipe) can try any models. The first candidate's seed deals them.
pub struct Trials<'a> {
    data: &'a dyn BatchSource,
    sample: Subset<'a>,
    /// The sample's rows that have a target and a weight, in a random order.
    shuffled: Vec<usize>,
    folds: Vec<Fold>,
    /// The deviation of each target.
    scales: Vec<f64>,
    /// The share of any limit on the time that one run may take.
    share_of_time: f64,
    /// The first candidate.
    first: &'a Plan,
    pub(crate) runs: SideRuns<'a>,
    begun: Instant,
    /// The linear model's trial, once that has been run.
    baseline: Option<Option<Trial>>,
}

impl<'a> Trials<'a> {
    /// The trials among some `candidates`, of which there is at least one. Rows with the same `originals` are held out together.
    pub(crate) fn new(
        data: &'a dyn BatchSource,
        candidates: &'a [Plan],
        originals: Option<&[usize]>,
        adjust: &'a Adjust,
        observer: Observer<'a>,
    ) -> Self {
        let first = &candidates[0];
        let mut holdout = Holdout::new(adjust(first.procedure.engine.clone(), None).settings.seed);
        let sample = if data.adjacency().is_some() {
            Subset::all(data)
        } else {
            let (rows, mut firsts) = (holdout.sample(data, MOST_SAMPLED_ROWS), HashMap::new());
            let in_sample = |originals: &[usize]| {
                Vec::from_iter((0..rows.len()).map(|place| *firsts.entry(originals[rows[place]]).or_insert(place)))
            };
            holdout = holdout.keeping_together(originals.map(in_sample));
            Subset::new(data, rows).without_repeats()
        };
        let shuffled = holdout.shuffled(&sample);
        let mut folds =
            if shuffled.len() >= FEWEST_ROWS { holdout.folds(&sample, &shuffled, FOLDS) } else { Vec::new() };
        // Only a model that conditions on rows trains quickly enough to be tried in several folds.
        let enough = if first.model.conditioning().is_some() { ENOUGH_HELD_OUT } else { 0 };
        folds.truncate(folds.first().map_or(0, |first| (enough / first.held_out.len()).max(1)));
        folds.iter_mut().for_each(|fold| holdout.shrink(fold, &sample, MOST_HELD_OUT));

        let deviation = |column: ArrayView1<'_, f64>| {
            let present = Array1::from_iter(column.iter().copied().filter(|value| !value.is_nan()));
            Some(mean_and_deviation(present.view()).1).filter(|&deviation| deviation > 0.0).unwrap_or(1.0)
        };
        let scales = sample.targets().columns().into_iter().map(deviation).collect();
        let share_of_time = SHARE_OF_TRIALS / ((candidates.len() + FURTHER_TRIALS) * folds.len().max(1)) as f64;
        Self {
            data,
            sample,
            shuffled,
            folds,
            scales,
            share_of_time,
            first,
            runs: SideRuns::new(adjust, observer),
            begun: Instant::now(),
            baseline: None,
        }
    }

    /// All the rows of the fit, with only the targets that are evidence.
    pub fn data(&self) -> &'a dyn BatchSource {
        self.data
    }

    /// The rows that the trials see, and those of them that have a target, in a random order.
    pub fn sample(&self) -> (&dyn BatchSource, &[usize]) {
        (&self.sample, &self.shuffled)
    }

    /// The rows that a trial of at most `most_rows` trains on; zero if none can be held out.
    pub fn training_rows(&self, most_rows: usize) -> usize {
        self.folds.first().map_or(0, |fold| fold.training.len().min(most_rows))
    }

    pub(crate) fn fold_count(&self) -> usize {
        self.folds.len()
    }

    /// Fits `model` to at most `most_rows` of each fold, from where an `earlier` trial ended there, and scores it.
    ///
    /// It is `None` if no rows can be held out, if the user has stopped the trials, or if the model's arithmetic fails on these
    /// rows. So a recipe goes on to its end with the best trial that it has.
    pub fn run(
        &mut self,
        title: &str,
        model: &Model,
        mut engine: Engine,
        most_rows: usize,
        earlier: Option<&Trial>,
    ) -> Result<Option<Trial>> {
        let own_rates = engine.inference.ascent_mut().map_or(0, |ascent| ascent.learning_rates.len());
        let mut engine = self.runs.adjusted(engine);
        if let Some(ascent) = engine.inference.ascent_mut().filter(|_| *model != self.first.model) {
            // The user's are for the paths of another model.
            ascent.learning_rates.truncate(own_rates);
        }
        Ok(self.run_keeping_fit(title, &|_, _| Ok(model.clone()), engine, most_rows, earlier)?.map(|(trial, _)| trial))
    }

    /// [`run`](Self::run), for a [companion](crate::Companion), whose model may depend on the training rows of each fold.
    pub(crate) fn run_companion(
        &mut self,
        title: &str,
        model: ModelFor<'_>,
        engine: Engine,
        most_rows: usize,
        earlier: Option<&Trial>,
    ) -> Result<Option<Trial>> {
        let engine = self.runs.in_its_own_way(engine);
        Ok(self.run_keeping_fit(title, model, engine, most_rows, earlier)?.map(|(trial, _)| trial))
    }

    /// [`run`](Self::run) with the engine as it stands, which gives the first fold's fit too.
    fn run_keeping_fit(
        &mut self,
        title: &str,
        model: ModelFor<'_>,
        engine: Engine,
        most_rows: usize,
        earlier: Option<&Trial>,
    ) -> Result<Option<(Trial, Fitted)>> {
        let (mut trial, mut first_fit) = (Trial::default(), None);
        for (place, fold) in self.folds.iter().enumerate() {
            let rows = &fold.training[..fold.training.len().min(most_rows)];
            let model = model(&self.sample, rows)?;
            let start = Start::Fresh(&model, earlier.and_then(|earlier| earlier.parameters.get(place)));
            let seen = seen_by(&model, &self.sample, rows);
            let Some(fitted) = self.runs.fit(title, &engine, start, &seen, self.share_of_time)? else {
                return Ok(None);
            };
            let held_out = Subset::keeping(&self.sample, &fold.held_out);
            let prediction = fitted.predict_rows(&held_out, &Vec::from_iter(0..held_out.rows()));
            let scored =
                unless_unsuited(prediction.and_then(|prediction| self.add_fold(&mut trial, prediction, fold)))?;
            if scored.is_none() || !trial.scores.iter().all(|row| row.loss.is_finite()) {
                return Ok(None);
            }
            trial.parameters.push(fitted.parameters().clone());
            first_fit.get_or_insert(fitted);
        }
        let Some(fitted) = first_fit else { return Ok(None) };
        trial.rehearsals = earlier.map(|earlier| earlier.rehearsals.clone()).unwrap_or_default();
        trial.rehearsals.push(Rehearsal { engine, most_rows, model: Some(fitted.model().clone()) });
        trial.steps = fitted.summary().steps;
        Ok(Some((trial, fitted)))
    }

    /// The scores of `model` on a fold of the [`sample`](Self::sample) that is not one of their own.
    pub(crate) fn score_on(
        &mut self,
        title: &str,
        model: &Model,
        engine: Engine,
        fold: &Fold,
    ) -> Result<Option<Metrics>> {
        // Unlike the held-out rows of a trial, these must not show their inputs, which would widen the range that it knows.
        let [training, held_out] = [&fold.training, &fold.held_out].map(|rows| Subset::keeping(&self.sample, rows));
        let engine = self.runs.in_its_own_way(engine);
        let Some(mut fitted) =
            self.runs.fit(title, &engine, Start::Fresh(model, None), &training, self.share_of_time)?
        else {
            return Ok(None);
        };
        fitted.summary_mut().is_default = true;
        unless_unsuited(fitted.evaluate(&held_out, SelfCheck::LEVEL))
    }

    fn add_fold(&self, trial: &mut Trial, prediction: Prediction, fold: &Fold) -> Result<()> {
        trial.add(prediction, &Subset::keeping(&self.sample, &fold.held_out), &self.scales, is_censored(&self.sample))
    }

    /// The trial with these predictions, one for each fold, that ended where `trial` did.
    pub(crate) fn rescored(&self, trial: &Trial, prediction: impl Fn(usize) -> Result<Prediction>) -> Result<Trial> {
        let Trial { parameters, rehearsals, companions, .. } = trial;
        let mut rescored = Trial::default();
        (rescored.parameters, rescored.rehearsals, rescored.companions) =
            (parameters.clone(), rehearsals.clone(), companions.clone());
        for (place, fold) in self.folds.iter().enumerate() {
            self.add_fold(&mut rescored, prediction(place)?, fold)?;
        }
        Ok(rescored)
    }

    /// Does `work` with the same folds for only one of several targets. It is `None` if no held-out row has that one.
    pub(crate) fn for_target<T>(
        &mut self,
        target: usize,
        work: impl FnOnce(&mut Trials<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let (data, sample) =
            (Subset::all(self.data).only_target(target), Subset::all(&self.sample).only_target(target));
        let known =
            |rows: &[usize]| Vec::from_iter(rows.iter().copied().filter(|&row| !sample.targets()[[row, 0]].is_nan()));
        let folds =
            Vec::from_iter(self.folds.iter().map(|fold| Fold { training: known(&fold.training), ..fold.clone() }));
        let shuffled = known(&self.shuffled);
        if shuffled.len() < FEWEST_ROWS || folds.iter().all(|fold| known(&fold.held_out).is_empty()) {
            return Ok(None);
        }
        let runs = SideRuns {
            was_stopped: self.runs.was_stopped,
            ..SideRuns::new(self.runs.adjust, &mut *self.runs.observer)
        };
        let (scales, share_of_time) = (vec![self.scales[target]], self.share_of_time / self.scales.len() as f64);
        let mut own = Trials {
            data: &data,
            sample,
            shuffled,
            folds,
            scales,
            share_of_time,
            first: self.first,
            runs,
            begun: self.begun,
            baseline: None,
        };
        let result = work(&mut own);
        self.runs.was_stopped = own.runs.was_stopped;
        result.map(Some)
    }

    /// Runs a plan's rehearsals, or if it has none, its own model and engine. Its companions are left out.
    pub(crate) fn rehearse_alone(&mut self, title: &str, plan: &Plan) -> Result<Option<Trial>> {
        rehearse_by(plan, |model, engine, most_rows, last| self.run(title, model, engine, most_rows, last))
    }

    /// The same for a companion.
    pub(crate) fn rehearse_companion(&mut self, companion: &Companion) -> Result<Option<Trial>> {
        rehearse_by(&companion.plan(), |model, engine, most_rows, last| {
            self.run_companion(&companion.name, &|_, _| Ok(model.clone()), engine, most_rows, last)
        })
    }

    /// Whether the user has set a limit on the time, and further trials that take as `long` as this would keep within their share of it.
    pub fn have_time_for(&self, long: Duration) -> Result<bool> {
        let settings = self.runs.adjusted(self.first.procedure.engine.clone()).settings;
        let Some(time) = settings.time else { return Ok(false) };
        let is_short = self.runs.was_stopped || self.begun.elapsed() + long > time.mul_f64(SHARE_OF_TRIALS);
        Ok(!settings.ranks.map_or(Ok(is_short), |ranks| ranks.any(is_short))?)
    }

    /// The time that they have taken so far.
    pub fn elapsed(&self) -> Duration {
        self.begun.elapsed()
    }

    /// Times a few steps of a plan's run on all rows, with the user's options and hardware. It is `None` if the user has stopped
    /// the trials, or if the steps cannot be taken, as for want of memory.
    pub fn pace(&mut self, title: &str, plan: &Plan) -> Option<Pace> {
        let engine = (self.runs.adjust)(plan.procedure.engine.clone(), None);
        let mut trainer = engine.start_on(Start::Fresh(&plan.model, None), self.data).ok()?;
        let mut step = Duration::MAX;
        for _ in 0..TIMED_STEPS {
            let (before, progress) = (trainer.elapsed(), trainer.step().ok()?);
            step = step.min(progress.elapsed - before);
            let SideRuns { observer, was_stopped, .. } = &mut self.runs;
            *was_stopped = trainer.on_any_rank(*was_stopped || observer(title, &progress).is_break()).ok()?;
            if *was_stopped {
                return None;
            }
        }
        Some(Pace { step, steps_per_epoch: trainer.steps_per_epoch() })
    }

    /// Tries the linear model that a table's check is set beside, unless that has been done. It gives the first fold's fit.
    pub(crate) fn try_linear(&mut self) -> Option<Fitted> {
        let (schema, likelihood) = (self.data.schema(), self.first.model.boxed_likelihood());
        if self.baseline.is_some() || !schema.is_plain_table() {
            return None;
        }
        // A likelihood or a setting that the linear model cannot take only leaves the check without one.
        let tried = linear_model(likelihood, schema).and_then(|(model, most_rows)| {
            let engine = Effort::new(&model, schema, self.training_rows(most_rows)).engine(Stage::Glance).erased();
            self.run_keeping_fit(
                "a linear model",
                &|_, _| Ok(model.clone()),
                self.runs.in_its_own_way(engine),
                most_rows,
                None,
            )
            .ok()?
        });
        let (trial, fitted) = tried.unzip();
        self.baseline = Some(trial);
        fitted
    }

    /// The choice of `plan`, with the check that its `trial` gives. If the plan has rehearsals, that is their last.
    pub fn choice(&mut self, mut plan: Plan, trial: Option<Trial>) -> Choice {
        self.try_linear();
        let baseline = self.baseline.as_ref().and_then(Option::as_ref);
        let metrics = |trial: Option<&Trial>| trial?.metrics(self.data.schema());
        let check =
            SelfCheck::new(&plan.model, metrics(trial.as_ref()).as_ref(), metrics(baseline).as_ref(), self.data);
        match &trial {
            // The user's options may have changed how the rehearsals ran.
            Some(trial) if trial.rehearsals.len() == plan.procedure.rehearsals.len() => {
                let pairs = plan.procedure.rehearsals.iter_mut().zip(&trial.rehearsals);
                pairs.for_each(|(planned, run)| planned.engine = run.engine.clone());
            }
            Some(_) => {}
            None => {
                (plan.procedure.engine, plan.procedure.rehearsals) = (plan.engine_from_scratch().clone(), Vec::new())
            }
        }
        let Trial { parameters, companions, .. } = trial.unwrap_or_default();
        let start = parameters.into_iter().next().filter(|_| !plan.procedure.rehearsals.is_empty());
        Choice { plan, check: Some(check), remark: None, start, companions }
    }
}

/// Gives a model for some training rows of a source.
pub(crate) type ModelFor<'a> = &'a dyn Fn(&dyn BatchSource, &[usize]) -> Result<Model>;

/// Has each of a plan's rehearsals `run`, from the last that ended well; or else the plan's own model and engine.
fn rehearse_by(
    plan: &Plan,
    mut run: impl FnMut(&Model, Engine, usize, Option<&Trial>) -> Result<Option<Trial>>,
) -> Result<Option<Trial>> {
    if plan.procedure.rehearsals.is_empty() {
        return run(&plan.model, plan.procedure.engine.clone(), Plan::TRIAL_ROWS, None);
    }
    let mut last = None;
    for (Rehearsal { engine, most_rows, .. }, model) in plan.rehearsals() {
        last = run(model, engine.clone(), *most_rows, last.as_ref())?.or(last);
    }
    Ok(last)
}

pub(crate) fn is_censored(data: &dyn BatchSource) -> bool {
    data.target_bounds().is_some_and(|bounds| bounds.rows().into_iter().any(|row| row[0] < row[1]))
}
