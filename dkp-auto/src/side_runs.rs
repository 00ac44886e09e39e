//! The runs that come before a fit's own: its trials, and those of its companions.

use crate::plan::Companion;
use dkp_core::{BatchSource, ErrorKind, Model, Result};
use dkp_infer::{Engine, Fitted, Holdout, Progress, Start, Subset};
use std::ops::ControlFlow;

/// Is told each trial's title and its progress, and may stop the trials.
pub type Observer<'a> = &'a mut dyn FnMut(&str, &Progress) -> ControlFlow<()>;

/// Applies a user's options to a recipe's engine. It is given the model if the run is the final one, and otherwise nothing.
pub type Adjust = dyn Fn(Engine, Option<&Model>) -> Engine + Send + Sync;

/// Makes runs that one observer watches, until it stops them.
pub(crate) struct SideRuns<'a> {
    pub adjust: &'a Adjust,
    pub observer: Observer<'a>,
    pub was_stopped: bool,
}

impl<'a> SideRuns<'a> {
    pub fn new(adjust: &'a Adjust, observer: Observer<'a>) -> Self {
        Self { adjust, observer, was_stopped: false }
    }

    /// `engine` with the user's options, whose limits only ever shorten its run.
    pub fn adjusted(&self, engine: Engine) -> Engine {
        let own_steps = engine.settings.has_limit().then(|| engine.settings.steps.unwrap_or(u32::MAX as usize));
        let mut engine = (self.adjust)(engine, None);
        if engine.settings.has_limit() {
            engine.settings.default_steps.get_or_insert(own_steps.unwrap_or(engine.inference.default_steps()));
        }
        engine
    }

    /// `engine` with the user's limits, seed and hardware, but its own way of fitting.
    pub fn in_its_own_way(&self, mut engine: Engine) -> Engine {
        let draws = engine.settings.prediction_draws;
        engine.settings = self.adjusted(engine.clone()).settings;
        engine.settings.prediction_draws = draws;
        engine
    }

    /// A run that takes at most this share of any limit on the time. It is `None` if the runs have been stopped, or if the model's
    /// arithmetic fails on these rows.
    pub fn fit(
        &mut self,
        title: &str,
        engine: &Engine,
        start: Start<'_>,
        data: &dyn BatchSource,
        share_of_time: f64,
    ) -> Result<Option<Fitted>> {
        if self.was_stopped {
            return Ok(None);
        }
        let (mut engine, usual_steps) =
            (engine.clone(), engine.settings.default_steps.unwrap_or(engine.inference.default_steps()));
        let settings = &mut engine.settings;
        settings.steps = settings.has_limit().then(|| usual_steps.min(settings.steps.unwrap_or(usize::MAX)));
        settings.time = settings.time.map(|time| time.mul_f64(share_of_time));
        (settings.threads, settings.profile) = (settings.hardware().thread_count(), false);
        let ranks = settings.ranks.take();

        let fitted = engine.start_on(start, data).and_then(|mut trainer| {
            trainer.run(|progress| {
                let answer = (self.observer)(title, progress);
                self.was_stopped |= answer.is_break();
                answer
            })?;
            trainer.try_fitted()
        });
        // Each rank makes these runs by itself, and all must agree on where they were stopped.
        self.was_stopped = ranks.map_or(Ok(self.was_stopped), |ranks| ranks.any(self.was_stopped))?;
        Ok(unless_unsuited(fitted)?.filter(|_| !self.was_stopped))
    }

    /// The run of a companion on all the `evidence`.
    pub fn fit_companion(
        &mut self,
        companion: &Companion,
        start: Start<'_>,
        evidence: &dyn BatchSource,
        share_of_time: f64,
    ) -> Result<Option<(f64, Fitted)>> {
        let Companion { name, weight, sharpness, model, engine, .. } = companion;
        let (title, engine) = (format!("{name}, on all rows"), self.in_its_own_way(engine.clone()));
        let own = companion.place_in(evidence.schema())?.into_iter().fold(Subset::all(evidence), Subset::only_target);
        // A model that learns from batches, or holds rows out, needs their repeats written out, as they were in its trial.
        let rows = match model.conditioning() {
            Some(_) => Subset::all(&own),
            None => Subset::new(&own, Holdout::new(engine.settings.seed).sample(&own, usize::MAX)).without_repeats(),
        };
        let fitted = self.fit(&title, &engine, start, &seen_by(model, &rows, &rows.counted_rows()), share_of_time)?;
        fitted.map(|fitted| Ok((*weight, fitted.into_companion(name).sharpened(*sharpness)?))).transpose()
    }
}

/// `data`, as `model` is to be trained on some of their `rows`.
///
/// A model that keeps its rows takes no batch of the others, which then give its columns their final quantiles.
pub(crate) fn seen_by<'a>(model: &Model, data: &'a dyn BatchSource, rows: &[usize]) -> Subset<'a> {
    if model.conditioning().is_some() { Subset::all(data).showing(rows) } else { Subset::keeping(data, rows) }
}

/// `None` for a fault in the arithmetic or in the data, which may be that of one model on some rows. If not, the fit's own run will say so.
pub(crate) fn unless_unsuited<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::Numerical | ErrorKind::Data) => Ok(None),
        other => other.map(Some),
    }
}
