//! Fits without the held-out rows, all on the same folds.

use crate::effort::{Effort, Stage};
use crate::linear::linear_model;
use crate::plan::{Plan, Rehearsal};
use crate::scores::Trial;
use dkp_core::engine::mean_and_deviation;
use dkp_core::ndarray::{Array1, ArrayView1};
use dkp_core::{BatchSource, ErrorKind, Layout, Model, Parameters, Result};
use dkp_infer::{Engine, Fitted, Fold, Holdout, Progress, SelfCheck, Start, Subset};
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

/// Up to this many rows, a trial's columns have the very quantiles that they have in the final fit.
const MOST_SAMPLED_ROWS: usize = 50_000;
const FOLDS: usize = 5;
/// A small table has its folds held out in turn, until about this many rows have been.
const ENOUGH_HELD_OUT: usize = 120;
const MOST_HELD_OUT: usize = 2_000;
/// A smaller table can spare no rows.
const FEWEST_ROWS: usize = 10;
/// Under a limit on the time, the trials share about this much of it, as if there were this many more than the candidates.
const SHARE_OF_TIME: f64 = 0.5;
const FURTHER_TRIALS: usize = 3;
/// The steps of which the quickest gives a plan's pace. The first is slow, since it sends the parameters.
const TIMED_STEPS: usize = 4;

/// Is told each trial's title and its progress, and may stop the trials.
pub type Observer<'a> = &'a mut dyn FnMut(&str, &Progress) -> ControlFlow<()>;

/// Applies a user's options to a recipe's engine. It is given the model if the run is the final one, and otherwise nothing.
pub type Adjust = dyn Fn(Engine, Option<&Model>) -> Engine + Send + Sync;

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
}

impl Choice {
    /// A plan that has not been tried, and so is checked after its run.
    pub fn untried(plan: Plan) -> Self {
        Self { plan, check: None, remark: None, start: None }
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
    adjust: &'a Adjust,
    observer: Observer<'a>,
    /// The linear model's trial, once that has been run.
    baseline: Option<Option<Trial>>,
    pub(crate) was_stopped: bool,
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
        let share_of_time = SHARE_OF_TIME / ((candidates.len() + FURTHER_TRIALS) * folds.len().max(1)) as f64;
        Self {
            data,
            sample,
            shuffled,
            folds,
            scales,
            share_of_time,
            first,
            adjust,
            observer,
            baseline: None,
            was_stopped: false,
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
        let own_steps = engine.settings.has_limit().then(|| engine.settings.steps.unwrap_or(u32::MAX as usize));
        let own_rates = engine.inference.ascent_mut().map_or(0, |ascent| ascent.learning_rates.len());
        let mut engine = (self.adjust)(engine, None);
        if engine.settings.has_limit() {
            // The user's limits only ever shorten a trial, but the plan's own say how long it is.
            engine.settings.default_steps.get_or_insert(own_steps.unwrap_or(engine.inference.default_steps()));
        }
        if let Some(ascent) = engine.inference.ascent_mut().filter(|_| *model != self.first.model) {
            // The user's are for the paths of another model.
            ascent.learning_rates.truncate(own_rates);
        }
        Ok(self.run_keeping_fit(title, model, engine, most_rows, earlier)?.map(|(trial, _)| trial))
    }

    /// [`run`](Self::run) with the engine as it stands, which gives the first fold's fit too.
    fn run_keeping_fit(
        &mut self,
        title: &str,
        model: &Model,
        engine: Engine,
        most_rows: usize,
        earlier: Option<&Trial>,
    ) -> Result<Option<(Trial, Fitted)>> {
        let (mut trial, mut first_fit) = (Trial::default(), None);
        trial.rehearsals = earlier.map(|earlier| earlier.rehearsals.clone()).unwrap_or_default();
        trial.rehearsals.push(Rehearsal { engine: engine.clone(), most_rows, model: Some(model.clone()) });
        let is_censored = is_censored(&self.sample);
        for fold in 0..self.folds.len() {
            let start = Start::Fresh(model, earlier.and_then(|earlier| earlier.parameters.get(fold)));
            let scored = self.fit(title, &engine, start, fold, most_rows).and_then(|fitted| {
                let held_out = Subset::keeping(&self.sample, &self.folds[fold].held_out);
                fitted.iter().try_for_each(|fitted| trial.add(fitted, &held_out, &self.scales, is_censored))?;
                Ok(fitted)
            });
            // Each rank runs the trials by itself, and all must agree on where they were stopped.
            self.was_stopped =
                engine.settings.ranks.as_ref().map_or(Ok(self.was_stopped), |ranks| ranks.any(self.was_stopped))?;
            match scored {
                Ok(Some(fitted)) if !self.was_stopped && trial.scores.iter().all(|row| row.loss.is_finite()) => {
                    first_fit.get_or_insert(fitted)
                }
                // The final fit has more rows, so a fault in the data may be the fold's alone. If not, it will say so.
                Err(error) if !matches!(error.kind(), ErrorKind::Numerical | ErrorKind::Data) => return Err(error),
                _ => return Ok(None),
            };
        }
        Ok(first_fit.map(|fitted| (trial, fitted)))
    }

    /// Runs a plan's rehearsals, or if it has none, its own model and engine.
    pub fn rehearse(&mut self, title: &str, plan: &Plan) -> Result<Option<Trial>> {
        if plan.procedure.rehearsals.is_empty() {
            return self.run(title, &plan.model, plan.procedure.engine.clone(), Plan::TRIAL_ROWS, None);
        }
        let mut last = None;
        for (Rehearsal { engine, most_rows, .. }, model) in plan.rehearsals() {
            last = self.run(title, model, engine.clone(), *most_rows, last.as_ref())?.or(last);
        }
        Ok(last)
    }

    /// Times a few steps of a plan's run on all rows, with the user's options and hardware. It is `None` if the user has stopped
    /// the trials, or if the steps cannot be taken, as for want of memory.
    pub fn pace(&mut self, title: &str, plan: &Plan) -> Option<Pace> {
        let engine = (self.adjust)(plan.procedure.engine.clone(), None);
        let mut trainer = engine.start_on(Start::Fresh(&plan.model, None), self.data).ok()?;
        let mut step = Duration::MAX;
        for _ in 0..TIMED_STEPS {
            let (before, progress) = (trainer.elapsed(), trainer.step().ok()?);
            step = step.min(progress.elapsed - before);
            self.was_stopped =
                trainer.on_any_rank(self.was_stopped || (self.observer)(title, &progress).is_break()).ok()?;
            if self.was_stopped {
                return None;
            }
        }
        Some(Pace { step, steps_per_epoch: trainer.steps_per_epoch() })
    }

    /// Tries the linear model that a table's check is set beside, unless that has been done. It gives the first fold's fit.
    pub(crate) fn try_linear(&mut self) -> Option<Fitted> {
        let (schema, likelihood) = (self.data.schema(), self.first.model.boxed_likelihood());
        if self.baseline.is_some() || schema.layout() != Layout::Points {
            return None;
        }
        // A likelihood or a setting that the linear model cannot take only leaves the check without one.
        let tried = linear_model(likelihood, schema).and_then(|(model, most_rows)| {
            let mut engine = Effort::new(&model, schema, self.training_rows(most_rows)).engine(Stage::Glance).erased();
            // It takes the user's limits, seed and hardware, but keeps its own way of fitting.
            let (own, users) = (engine.settings.clone(), (self.adjust)(engine.clone(), None).settings);
            engine.settings = users;
            (engine.settings.default_steps, engine.settings.prediction_draws) =
                (own.default_steps, own.prediction_draws);
            self.run_keeping_fit("a linear model", &model, engine, most_rows, None).ok()?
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
        let start = trial
            .filter(|_| !plan.procedure.rehearsals.is_empty())
            .and_then(|trial| trial.parameters.into_iter().next());
        Choice { plan, check: Some(check), remark: None, start }
    }

    fn fit(
        &mut self,
        title: &str,
        engine: &Engine,
        start: Start<'_>,
        fold: usize,
        most_rows: usize,
    ) -> Result<Option<Fitted>> {
        if self.was_stopped {
            return Ok(None);
        }
        // The user's limits on the run only ever shorten a trial.
        let (mut engine, usual_steps) =
            (engine.clone(), engine.settings.default_steps.unwrap_or(engine.inference.default_steps()));
        let settings = &mut engine.settings;
        settings.steps = settings.has_limit().then(|| usual_steps.min(settings.steps.unwrap_or(usize::MAX)));
        settings.time = settings.time.map(|time| time.mul_f64(self.share_of_time));
        (settings.threads, settings.ranks, settings.profile) = (settings.hardware().thread_count(), None, false);

        let rows = &self.folds[fold].training;
        let rows = &rows[..rows.len().min(most_rows)];
        // A model that keeps its rows takes no batch of the others, which then give its columns their final quantiles.
        let keeps_rows = start.model().conditioning().is_some();
        let data =
            if keeps_rows { Subset::all(&self.sample).showing(rows) } else { Subset::keeping(&self.sample, rows) };
        let mut trainer = engine.start_on(start, &data as &dyn BatchSource)?;
        trainer.run(|progress| {
            let answer = (self.observer)(title, progress);
            self.was_stopped |= answer.is_break();
            answer
        })?;
        (!self.was_stopped).then(|| trainer.try_fitted()).transpose()
    }
}

pub(crate) fn is_censored(data: &dyn BatchSource) -> bool {
    data.target_bounds().is_some_and(|bounds| bounds.rows().into_iter().any(|row| row[0] < row[1]))
}
