//! The trials that find a table's cycles, likelihood and bounds, and weigh its members.

use super::bounds::{End, is_shown};
use super::columns::cells;
use super::cycles::{Cycle, cycles};
use super::design::Design;
use crate::tuning::search::{
    CLEAR_LEAD, CYCLE_COLUMNS, CYCLE_ROWS, GLANCE_ROWS, LEAST_STRAY_ERROR, MOST_CYCLES, STRAY_RATIO,
};

use super::members::{Joint, Member, Process, trial_engine};

use super::roster::Roster;
use super::survey::Survey;
use super::team::{Entrant, Team};
use crate::effort::{Effort, Stage};
use crate::order::{quantile, sorted_finite};

use crate::plan::Plan;
use crate::scores::Trial;
use crate::trials::Trials;
use crate::tuning::time::MARGIN;
use dkp_core::Result;
use dkp_core::ndarray::Axis;
use dkp_infer::Fitted;
use std::time::Duration;

pub(super) struct Search<'t, 'a> {
    survey: Survey,
    trials: &'t mut Trials<'a>,
    /// What has been chosen so far.
    design: Design,
    /// The best trial of `design`, or of a model that it can start from.
    best: Option<Trial>,
}

/// What the trials have found.
pub(super) struct Findings {
    pub survey: Survey,
    pub design: Design,
    pub plan: Plan,
    /// That of the plan, if any rows could be held out.
    pub trial: Option<Trial>,
    /// The name, the weight and the depth of each member.
    pub members: Vec<(String, f64, usize)>,
    /// The mean held-out loss with no member that has hidden layers, and with those, if any was tried.
    pub losses: Option<[f64; 2]>,
}

impl<'t, 'a> Search<'t, 'a> {
    /// Runs every trial. The user may have fixed the depth. For one of several targets, the `joint` model of them all leads.
    pub fn run(
        survey: Survey,
        is_depth_fixed: bool,
        joint: Option<Joint>,
        trials: &'t mut Trials<'a>,
    ) -> Result<Findings> {
        let mut search = Self { design: survey.design.clone(), survey, trials, best: None };
        if let Some(linear) = search.trials.try_linear() {
            search.design.cycles = search.find_cycles(&linear)?;
        }
        search.choose_likelihood()?;
        let (mut entrants, spares_time) = search.try_members(is_depth_fixed)?;
        // A depth that the user has fixed is that of every process, unless none could be fitted.
        let is_outranked = is_depth_fixed && entrants.iter().skip(1).any(|entrant| entrant.can_lead);
        if let Some(joint) = joint {
            search.follow(joint, &mut entrants)?;
        }
        let team = Team::of(entrants.iter().skip(is_outranked.into()).collect(), spares_time);
        let trial = team.as_ref().map(|team| team.trial(search.trials)).transpose()?;
        let shallow = Vec::from_iter(entrants.iter().filter(|entrant| entrant.depth == 1));
        let without_depth =
            Some(shallow).filter(|shallow| shallow.len() < entrants.len()).and_then(|it| Team::of(it, spares_time));
        let without_depth = without_depth.map(|team| team.trial(search.trials)).transpose()?;
        let losses = without_depth
            .as_ref()
            .zip(trial.as_ref())
            .map(|both| <[_; 2]>::from(both).map(|it| it.mean(|row| row.loss)));

        search.best = trial.or(search.best);
        search.choose_bounds()?;
        let Self { survey, trials, mut design, best: trial } = search;
        design.depth = if is_depth_fixed { design.depth } else { 1 };
        let plan = match (&team, &trial) {
            (Some(team), _) => team.plan(&design, trials)?,
            (None, Some(glance)) => Process { depth: design.depth, width: None }.plan(&design, glance, trials)?,
            (None, None) => Effort::new(&design.model()?, trials.data().schema(), design.rows).plan(design.model()?),
        };
        Ok(Findings { survey, design, plan, trial, members: team.iter().flat_map(Team::members).collect(), losses })
    }

    /// Makes the `entrants` of one of several targets follow the model of them all.
    fn follow(&mut self, joint: Joint, entrants: &mut Vec<Entrant>) -> Result<()> {
        for entrant in entrants.iter_mut() {
            entrant.name += &format!(" for {}", self.trials.data().schema().targets()[0]);
            entrant.can_lead = false;
        }
        let trial = joint.trial(&self.design, None, self.trials)?;
        entrants.extend(trial.map(|trial| Entrant::new(Box::new(joint), trial, self.design.rows)));
        Ok(())
    }

    /// Tries the Gaussian process and then the other members, and says whether it kept to the usual ones for want of time.
    fn try_members(&mut self, is_depth_fixed: bool) -> Result<(Vec<Entrant>, bool)> {
        let (Self { trials, design, best, .. }, mut longest) = (self, Duration::ZERO);
        let Roster { usual, further } = Roster::new(design, is_depth_fixed, trials.data());
        let mut enter = |member: Box<dyn Member>, earlier: Option<&Trial>, trials: &mut Trials<'_>| {
            let before = trials.elapsed();
            let trial = member.trial(design, earlier, trials)?;
            longest = longest.max(trials.elapsed() - before);
            Result::Ok((trial.map(|trial| Entrant::new(member, trial, design.rows)), longest))
        };
        let (shallow, mut longest) = enter(Box::new(Process { depth: 1, width: None }), best.as_ref(), trials)?;
        let Some(shallow) = shallow else { return Ok((Vec::new(), true)) };
        let (mut others, mut spares_time, count) = (Vec::new(), true, usual.len());
        for (place, member) in usual.into_iter().chain(further).enumerate() {
            if place >= count && !trials.have_time_for(longest.mul_f64(MARGIN))? {
                break;
            }
            let entrant;
            (entrant, longest) = enter(member, Some(&shallow.trial), trials)?;
            others.extend(entrant);
            spares_time &= place < count;
        }
        others.insert(0, shallow);
        Ok((others, spares_time))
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
        let (mut candidates, mut robust) = (self.survey.candidates.clone(), self.survey.robust.clone());
        if candidates.len() == 1 && robust.is_none() {
            return Ok(());
        }
        candidates.reverse();
        while let Some(candidate) =
            candidates.pop().or_else(|| robust.take().filter(|_| self.best.as_ref().is_some_and(has_strays)))
        {
            let model = Design { likelihood: candidate.clone(), depth: 1, ..self.design.clone() }.model()?;
            let (title, engine) = (
                format!("the target as {}", candidate.name),
                trial_engine(&model, Stage::Glance, GLANCE_ROWS, self.trials),
            );
            let Some(trial) = self.trials.run(&title, &model, engine, GLANCE_ROWS, None)? else { continue };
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
}

/// Whether a trial's errors are far larger than most of them would suggest.
fn has_strays(trial: &Trial) -> bool {
    let squares = sorted_finite(trial.scores.iter().map(|row| row.squared_error));
    trial.mean(|row| row.squared_error) > LEAST_STRAY_ERROR.max(STRAY_RATIO * quantile(&squares, 0.5))
}

/// The values, held within their own central 98%, so that a few large ones cannot drown a cycle.
fn clipped(values: Vec<f64>) -> Vec<f64> {
    let sorted = sorted_finite(values.iter().copied());
    values.into_iter().map(|value| value.clamp(quantile(&sorted, 0.01), quantile(&sorted, 0.99))).collect()
}
