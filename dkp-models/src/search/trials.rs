//! Fits to a table less its held-out rows, which choose the likelihood, the cycles, the depth and the bounds.

use super::Search;
use super::bounds::is_shown;
use super::candidates::Candidate;
use super::columns::cells;
use super::cycles::{Cycle, cycles};
use super::design::Design;
use super::effort::{Effort, Stage};
use super::held_out::{Folds, RowScore, lead, mean};
use crate::front_end::{inputs, predict};
use crate::order::{quantile, sorted_finite};
use crate::prelude::*;
use dkp_core::{ErrorKind, Result};
use dkp_infer::Tally;
use std::ops::ControlFlow;

/// The most training rows of a glance, and of any other trial.
const GLANCE_ROWS: usize = 1_200;
pub(super) const TRIAL_ROWS: usize = 8_000;
const LINEAR_ROWS: f64 = 2_000.0;
/// The rows and the columns in which cycles are looked for, and the most that are kept.
const CYCLE_ROWS: usize = 3_000;
const CYCLE_COLUMNS: usize = 8;
const MOST_CYCLES: usize = 3;
/// The standard errors by which a model must lead a plainer one, to be chosen over it.
const CLEAR_LEAD: f64 = 1.0;
/// Under a limit on the time, the trials share about this much of it.
const SHARE_OF_TIME: f64 = 0.5;

/// Is told each trial's title and its progress, and may stop the search.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&str, &Progress) -> ControlFlow<()>;

/// A model that was fitted in each fold. The fits themselves are not kept, since each holds its rows and their factorisation.
#[derive(Clone, Debug)]
pub(super) struct Trial {
    pub parameters: Vec<Parameters>,
    pub scores: Vec<RowScore>,
    pub tally: Tally,
}

/// What the trials have found so far.
pub(super) struct Findings {
    pub design: Design,
    /// The best trial of `design`, or of a model that it can start from.
    pub best: Option<Trial>,
    pub linear: Option<Trial>,
    /// The scores at depth 1 and with hidden layers, if both were tried.
    pub depths: Option<[Vec<RowScore>; 2]>,
    pub was_stopped: bool,
}

pub(super) struct Trials<'a> {
    search: &'a Search,
    folds: Folds<'a>,
    observer: Observer<'a>,
    findings: Findings,
}

impl<'a> Trials<'a> {
    /// Runs every trial, unless the observer stops them. `data` has no wild target.
    pub fn run(search: &'a Search, data: &'a dyn BatchSource, observer: Observer<'a>) -> Result<Findings> {
        let design = Design { depth: search.options.depth.unwrap_or(1), ..search.design.clone() };
        let findings = Findings { design, best: None, linear: None, depths: None, was_stopped: false };
        let folds = Folds::new(data, search.options.seed.unwrap_or(0));
        let mut trials = Self { search, folds, observer, findings };
        if trials.folds.len() > 0 {
            trials.fit_linear()?;
            trials.choose_likelihood()?;
            trials.choose_depth()?;
            trials.choose_bounds();
        }
        Ok(trials.findings)
    }

    fn fit_linear(&mut self) -> Result<()> {
        let (model, most_rows) = linear_model(&self.search.candidates[0], self.folds.sample.schema())?;
        if let Some((trial, fitted)) = self.trial("a linear model", &model, Stage::Glance, most_rows, None)? {
            self.findings.linear = Some(trial);
            self.findings.design.cycles = self.find_cycles(&fitted)?;
        }
        Ok(())
    }

    fn find_cycles(&self, linear: &Fitted) -> Result<Vec<Cycle>> {
        let (data, columns) = (&self.folds.sample, &self.search.axes);
        let columns = &columns[..columns.len().min(CYCLE_COLUMNS)];
        if columns.is_empty() || data.schema().classes().is_some_and(|classes| classes.len() > 2) {
            return Ok(Vec::new());
        }
        let rows = &self.folds.scored[..self.folds.scored.len().min(CYCLE_ROWS)];
        let prediction = predict(linear, data, rows, &inputs(data, rows))?;
        let means = prediction
            .probabilities()
            .map_or_else(|| prediction.mean(), |all| all.slice(dkp_core::ndarray::s![.., 1..]).to_owned());
        let cells = cells(data, columns, rows);

        let mut found: Vec<Cycle> = Vec::new();
        for (target, means) in means.columns().into_iter().enumerate() {
            let residuals =
                clipped(rows.iter().zip(means).map(|(&row, mean)| data.targets()[[row, target]] - mean).collect());
            for cycle in columns.iter().zip(&cells).flat_map(|(column, cells)| cycles(column, cells, &residuals)) {
                let is_same =
                    |other: &Cycle| other.column == cycle.column && (other.period / cycle.period - 1.0).abs() < 0.02;
                if !found.iter().any(is_same) {
                    found.push(cycle);
                }
            }
        }
        found.truncate(MOST_CYCLES);
        Ok(found)
    }

    /// A later candidate replaces the best so far if its CRPS is clearly lower. If that and its squared error are
    /// about the same, their log-likelihoods decide, where those can be compared.
    fn choose_likelihood(&mut self) -> Result<()> {
        if self.search.candidates.len() == 1 {
            return Ok(());
        }
        for candidate in &self.search.candidates {
            let design = Design { likelihood: candidate.clone(), depth: 1, ..self.findings.design.clone() };
            let title = format!("the target as {}", candidate.name);
            let Some((trial, _)) = self.trial(&title, &design.model()?, Stage::Glance, GLANCE_ROWS, None)? else {
                continue;
            };
            let wins = self.findings.best.as_ref().is_none_or(|best| {
                let in_loss = lead(&trial.scores, &best.scores, |row| row.loss);
                let are_comparable = candidate.has_density && self.findings.design.likelihood.has_density;
                let in_density = lead(&trial.scores, &best.scores, |row| row.log_loss);
                let in_means = lead(&trial.scores, &best.scores, |row| row.squared_error);
                match are_comparable {
                    true => in_loss > CLEAR_LEAD || (in_loss.min(in_means) > -CLEAR_LEAD && in_density > CLEAR_LEAD),
                    false => in_loss > 0.0,
                }
            });
            if wins {
                (self.findings.design.likelihood, self.findings.best) = (candidate.clone(), Some(trial));
            }
        }
        Ok(())
    }

    fn choose_depth(&mut self) -> Result<()> {
        let at_depth = |depth: usize| Design { depth, ..self.findings.design.clone() };
        let (shallow, deep) = (at_depth(1), at_depth(self.search.design.depth));
        let glance = self.findings.best.clone();
        let Some((first, _)) = self.trial("depth 1", &shallow.model()?, Stage::Shallow, TRIAL_ROWS, glance.as_ref())?
        else {
            return Ok(());
        };
        self.findings.best = Some(first.clone());
        if deep.depth == 1 {
            return Ok(());
        }
        let title = format!("depth {}", deep.depth);
        let Some((second, _)) = self.trial(&title, &deep.model()?, Stage::Deep, TRIAL_ROWS, Some(&first))? else {
            return Ok(());
        };
        let lead = lead(&second.scores, &first.scores, |row| row.loss);
        self.findings.depths = Some([first.scores, second.scores.clone()]);
        if lead > CLEAR_LEAD || self.search.options.depth.is_some() {
            (self.findings.design, self.findings.best) = (deep, Some(second));
        }
        Ok(())
    }

    /// Makes a bound of each natural limit that no row passes, although the chosen model expects some to.
    fn choose_bounds(&mut self) {
        let Some(best) = &self.findings.best else { return };
        // The latest rows say nothing of the chances of the earlier ones.
        let rows = if self.folds.sample.row_order().is_some() { best.scores.len() } else { self.folds.scored.len() };
        let limits = self.search.limits_to_test();
        let bounds = [0, 1].map(|side| {
            let (limit, _) = limits[side]?;
            let expected = mean(&best.scores, |row| row.beyond[side])? * rows as f64;
            let greatest = best.scores.iter().map(|row| row.beyond[side]).fold(0.0, f64::max);
            is_shown(limit, expected, greatest).then_some(limit)
        });
        self.findings.design.likelihood = self.findings.design.likelihood.bounded(bounds);
    }

    /// Fits `model` in each fold, from that fold's `earlier` fit, and gives the first fold's fit too. It is `None` if the
    /// search has been stopped, or if the model's arithmetic fails on these rows, which only loses it the contest.
    fn trial(
        &mut self,
        title: &str,
        model: &Model,
        stage: Stage,
        most_rows: usize,
        earlier: Option<&Trial>,
    ) -> Result<Option<(Trial, Fitted)>> {
        let mut first_fit = None;
        let mut trial = Trial { parameters: Vec::new(), scores: Vec::new(), tally: Tally::default() };
        let limits = self.search.limits_to_test().map(|end| end.map(|(_, threshold)| threshold));
        for fold in 0..self.folds.len() {
            let start = earlier.map(|earlier| &earlier.parameters[fold]);
            let scored = self.fit(title, model, stage, most_rows, fold, start).and_then(|fitted| {
                let scores = fitted.as_ref().map(|fitted| self.folds.score(fold, fitted, limits, &mut trial.tally));
                Ok(scores.transpose()?.zip(fitted))
            });
            match scored {
                Ok(Some((scores, fitted))) if scores.iter().all(|row| row.loss.is_finite()) => {
                    trial.scores.extend(scores);
                    trial.parameters.push(fitted.parameters().clone());
                    first_fit.get_or_insert(fitted);
                }
                // The final fit has more rows, so a fault in the data may be the fold's alone. If not, it will say so.
                Ok(_) => return Ok(None),
                Err(error) if matches!(error.kind(), ErrorKind::Numerical | ErrorKind::Data) => return Ok(None),
                Err(error) => return Err(error),
            }
        }
        Ok(first_fit.map(|fitted| (trial, fitted)))
    }

    fn fit(
        &mut self,
        title: &str,
        model: &Model,
        stage: Stage,
        most_rows: usize,
        fold: usize,
        start: Option<&Parameters>,
    ) -> Result<Option<Fitted>> {
        if self.findings.was_stopped {
            return Ok(None);
        }
        let data = self.folds.training(fold, most_rows);
        let mut trainer = self.engine(model, stage, &data).trainer(model, &data)?;
        start.inspect(|start| trainer.parameters_mut().borrow_from(start));
        trainer.run(|progress| {
            let answer = (self.observer)(title, progress);
            self.findings.was_stopped |= answer.is_break();
            answer
        })?;
        Ok((!self.findings.was_stopped).then(|| trainer.fitted()))
    }

    /// The user's limits on the run only ever shorten a trial.
    fn engine(&self, model: &Model, stage: Stage, data: &dyn BatchSource) -> Vi {
        let rows = data.rows_with_targets().len();
        let effort = Effort::new(model, data.schema(), rows);
        let mut options = self.search.options.clone().profile(false);
        options.steps = Some(effort.steps(stage).min(options.steps.unwrap_or(usize::MAX)));
        let runs = (self.search.candidates.len() + 3) * self.folds.len();
        options.time = options.time.map(|time| time.mul_f64(SHARE_OF_TIME / runs as f64));
        options.configure(effort.engine(stage))
    }
}

/// The linear model that goes with the `plainest` likelihood, and the most rows that it is fitted to.
pub(super) fn linear_model(plainest: &Candidate, schema: &Schema) -> Result<(Model, usize)> {
    let likelihood = match plainest.has_local_scale {
        true => Candidate::given(Gaussian::new().into(), schema),
        false => plainest.clone(),
    };
    let most_rows = (LINEAR_ROWS / (likelihood.functions as f64).cbrt()) as usize;
    Ok((Design::linear_model(&likelihood, most_rows)?, most_rows))
}

/// The values, held within their own central 98%, so that a few large ones cannot drown a cycle.
fn clipped(values: Vec<f64>) -> Vec<f64> {
    let sorted = sorted_finite(values.iter().copied());
    values.into_iter().map(|value| value.clamp(quantile(&sorted, 0.01), quantile(&sorted, 0.99))).collect()
}
