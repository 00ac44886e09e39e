//! The trials that choose a table's likelihood, cycles, depth and bounds.

use super::bounds::{End, is_shown};
use super::columns::cells;
use super::cycles::{Cycle, cycles};
use super::design::Design;
use super::report;
use super::survey::Survey;
use crate::effort::{Effort, Stage};
use crate::order::{quantile, sorted_finite};
use crate::plan::Plan;
use crate::scores::Trial;
use crate::trials::{Choice, Trials};
use dkp_core::Result;
use dkp_core::ndarray::Axis;
use dkp_infer::Fitted;

/// The most training rows of a glance.
const GLANCE_ROWS: usize = 1_200;
/// The rows and the columns in which cycles are looked for, and the most that are kept.
const CYCLE_ROWS: usize = 3_000;
const CYCLE_COLUMNS: usize = 8;
const MOST_CYCLES: usize = 3;
/// The standard errors by which a model must lead a plainer one, to be chosen over it.
const CLEAR_LEAD: f64 = 1.0;

pub(super) struct Search<'t, 'a> {
    survey: Survey,
    trials: &'t mut Trials<'a>,
    /// What has been chosen so far.
    design: Design,
    /// The best trial of `design`, or of a model that it can start from.
    best: Option<Trial>,
}

impl<'t, 'a> Search<'t, 'a> {
    /// Runs every trial. The user may have fixed the depth, and named the likelihoods.
    pub fn run(survey: Survey, is_depth_fixed: bool, are_named: bool, trials: &'t mut Trials<'a>) -> Result<Choice> {
        let design = Design { depth: if is_depth_fixed { survey.design.depth } else { 1 }, ..survey.design.clone() };
        let mut search = Self { survey, trials, design, best: None };
        if let Some(linear) = search.trials.try_linear() {
            search.design.cycles = search.find_cycles(&linear)?;
        }
        search.choose_likelihood()?;
        let gain_from_depth = search.choose_depth()?;
        let as_tried = search.design.model()?;
        search.choose_bounds()?;

        let Self { survey, trials, design, best } = search;
        let (model, data) = (design.model()?, trials.data());
        let effort = Effort::new(&model, data.schema(), design.rows);
        let plan = match &best {
            // Bounds change no step of training, so the rehearsals serve with them too.
            Some(best) => Plan { model, ..best.leading_to(Plan::new(as_tried, &effort.engine(Stage::Finish))) },
            None => effort.plan(model),
        };
        let mut choice = trials.choice(plan, best);
        if let Some(check) = &mut choice.check {
            check.gain_from_depth = gain_from_depth;
            report::add_findings(check, &survey, &design, are_named, data);
        }
        Ok(choice)
    }

    fn find_cycles(&self, linear: &Fitted) -> Result<Vec<Cycle>> {
        let ((data, rows), columns) = (self.trials.sample(), &self.survey.axes);
        let columns = &columns[..columns.len().min(CYCLE_COLUMNS)];
        if columns.is_empty() || data.schema().classes().is_some_and(|classes| classes.len() > 2) {
            return Ok(Vec::new());
        }
        let rows = &rows[..rows.len().min(CYCLE_ROWS)];
        let prediction = linear.predict_rows(data, rows)?;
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
        if self.survey.candidates.len() == 1 {
            return Ok(());
        }
        for candidate in self.survey.candidates.clone() {
            let design = Design { likelihood: candidate.clone(), depth: 1, ..self.design.clone() };
            let title = format!("the target as {}", candidate.name);
            let Some(trial) = self.trial(&title, &design, Stage::Glance, None)? else { continue };
            let wins = self.best.as_ref().is_none_or(|best| {
                let (in_loss, in_density) = (trial.lead(best, |row| row.loss), trial.lead(best, |row| row.log_loss));
                let in_means = trial.lead(best, |row| row.squared_error);
                match candidate.has_density && self.design.likelihood.has_density {
                    true => in_loss > CLEAR_LEAD || (in_loss.min(in_means) > -CLEAR_LEAD && in_density > CLEAR_LEAD),
                    false => in_loss > 0.0,
                }
            });
            if wins {
                (self.design.likelihood, self.best) = (candidate, Some(trial));
            }
        }
        Ok(())
    }

    /// Gives the share by which hidden layers lowered the loss, if both depths were tried.
    fn choose_depth(&mut self) -> Result<Option<f64>> {
        let [shallow, deep] = [1, self.survey.design.depth].map(|depth| Design { depth, ..self.design.clone() });
        let glance = self.best.clone();
        let Some(first) = self.trial("depth 1", &shallow, Stage::Shallow, glance.as_ref())? else { return Ok(None) };
        self.best = Some(first.clone());
        if deep.depth == 1 {
            return Ok(None);
        }
        let title = format!("depth {}", deep.depth);
        let Some(second) = self.trial(&title, &deep, Stage::Deep, Some(&first))? else { return Ok(None) };
        let [before, after] = [&first, &second].map(|trial| trial.mean(|row| row.loss));
        if second.lead(&first, |row| row.loss) > CLEAR_LEAD || self.design.depth > 1 {
            (self.design, self.best) = (deep, Some(second));
        }
        Ok(Some((before - after) / before.abs()).filter(|gain| gain.is_finite()))
    }

    /// Makes a bound of each natural limit that no row passes, although the chosen model expects some to.
    fn choose_bounds(&mut self) -> Result<()> {
        let Some(best) = self.best.as_ref().filter(|_| self.survey.candidates[0].takes_bounds()) else { return Ok(()) };
        let (sample, scored) = self.trials.sample();
        // The latest rows say nothing of the chances of the earlier ones.
        let rows = if sample.row_order().is_some() { best.scores.len() } else { scored.len() };
        let mut bounds = [None; 2];
        for (side, end) in self.survey.ends.into_iter().enumerate() {
            let End::Possible { limit, threshold } = end else { continue };
            let mut beyond = Vec::new();
            for prediction in &best.predictions {
                let above = prediction.chance_above(threshold)?;
                beyond.extend(if side == 0 { 1.0 - above } else { above }.sum_axis(Axis(1)));
            }
            let weights = || best.scores.iter().map(|row| row.weight);
            let mean =
                weights().zip(&beyond).map(|(weight, chance)| weight * chance).sum::<f64>() / weights().sum::<f64>();
            bounds[side] = is_shown(limit, mean * rows as f64, beyond.into_iter().fold(0.0, f64::max)).then_some(limit);
        }
        self.design.likelihood = self.design.likelihood.bounded(bounds);
        Ok(())
    }

    fn trial(&mut self, title: &str, design: &Design, stage: Stage, earlier: Option<&Trial>) -> Result<Option<Trial>> {
        let (model, most_rows) = (design.model()?, if stage == Stage::Glance { GLANCE_ROWS } else { Plan::TRIAL_ROWS });
        let effort = Effort::new(&model, self.trials.data().schema(), self.trials.training_rows(most_rows));
        self.trials.run(title, &model, effort.engine(stage).erased(), most_rows, earlier)
    }
}

/// The values, held within their own central 98%, so that a few large ones cannot drown a cycle.
fn clipped(values: Vec<f64>) -> Vec<f64> {
    let sorted = sorted_finite(values.iter().copied());
    values.into_iter().map(|value| value.clamp(quantile(&sorted, 0.01), quantile(&sorted, 0.99))).collect()
}
