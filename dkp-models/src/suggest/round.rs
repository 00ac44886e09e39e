//! One round of a campaign, from its models to its experiments and their predictions.

use super::appraiser::Beliefs;
use super::batch::{Chooser, Effort};
use super::campaign::Campaign;
use super::coding::{ByColumn, Coding};
use super::design::space_filling;
use super::own_model::{Risk, of_goal};
use super::runs::{Matched, Run, targets_of};
use super::space::allowed::Generator;
use super::space::definition::Setting;
use super::surrogate::{Source, Surrogate};
use dkp_acquisition::{Acquisition, Exploration, Goal, Improvement};
use dkp_core::ndarray::{Array1, Array2, ArrayView2, Axis};
use dkp_core::wording::option;
use dkp_core::{Error, Field, Message, Result, Status, message};
use rand::SeedableRng;

/// A campaign's own model needs this many results of each goal, and two that differ.
const FEWEST_RESULTS: usize = 3;
/// Under a model that it is given, runs in progress are kept about this share of the ranges apart. Its functions may be rough, and it would
/// then take two runs that are nearly alike as two chances.
const SPACING: f64 = 0.1;
/// Where a default model takes turns with the campaign's own, it has one in this many.
const TURNS: usize = 3;
/// The latter is then not given a run with a gap, or one that lies this many ranges from the space.
const FARTHEST: f64 = 1e6;
/// The most runs that the model of failures is fitted to, which are the latest.
const MOST_RISK_RUNS: usize = 400;

/// The experiments of one round, the most promising first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Round {
    /// The column of each input.
    pub fields: Vec<Field>,
    /// Each experiment's value in each of those: a number, or the index of a category.
    pub cells: Array2<f64>,
    /// Each one's row among the candidates; empty if there were none.
    pub rows: Vec<usize>,
    /// The predicted results, by experiment and goal. There are no columns if the round only fills the space.
    pub mean: Array2<f64>,
    /// The standard deviations of those predictions.
    pub sd: Array2<f64>,
    /// Each one's chance that its results meet all the limits, if there are any. The outcomes are taken as independent.
    pub chance_of_limits: Option<Array1<f64>>,
    /// Each one's chance of giving a result, if any run has failed.
    pub chance_of_success: Option<Array1<f64>>,
    /// What a person should know of it.
    pub notes: Vec<Message>,
    /// The experiments as the model takes them.
    pub(super) inputs: Array2<f64>,
    goals: Vec<String>,
}

impl Round {
    /// The columns that follow the inputs: `mean` and `sd`, or those of each goal; and then any `p_limits` and `p_success`.
    pub fn predictions(&self) -> Vec<(String, Array1<f64>)> {
        let mut columns = Vec::new();
        for ((goal, mean), sd) in self.goals.iter().zip(self.mean.columns()).zip(self.sd.columns()) {
            let name = |part: &str| if self.goals.len() > 1 { format!("{part}_{goal}") } else { part.to_owned() };
            columns.extend([(name("mean"), mean.to_owned()), (name("sd"), sd.to_owned())]);
        }
        columns.extend(self.chance_of_limits.clone().map(|chances| ("p_limits".to_owned(), chances)));
        columns.extend(self.chance_of_success.clone().map(|chances| ("p_success".to_owned(), chances)));
        columns
    }
}

/// What is asked of a round.
pub(super) struct Request<'a> {
    pub campaign: &'a Campaign,
    pub candidates: Option<ArrayView2<'a, f64>>,
    pub count: usize,
    pub seed: u64,
    pub threads: usize,
    pub acquisition: Option<&'a dyn Acquisition>,
}

impl Request<'_> {
    pub fn round(&self) -> Result<Round> {
        self.choose().map(|round| self.noting_shortfall(round))
    }

    fn choose(&self) -> Result<Round> {
        let Campaign { space, runs, model, notes } = self.campaign;
        // A round that has more runs gets other random numbers, or each would try the same settings.
        let mut generator = Generator::seed_from_u64(self.seed ^ (runs.len() as u64).rotate_right(24));
        let by_column = model.as_ref().map(|fitted| ByColumn::new(space, fitted.schema())).transpose()?;
        let coding = by_column.as_ref().map_or(space as &dyn Coding, |by_column| by_column);
        let rows =
            model.as_ref().map_or(runs.len(), |fitted| fitted.description().kept_rows().map_or(0, |kept| kept.count()));
        let Some(surrogate) = self.surrogate(rows)? else {
            let tried = Vec::from_iter(runs.iter().map(|run| run.setting.clone()));
            let mut round = self.of_settings(&space_filling(space, &tried, self.count, &mut generator))?;
            let note = message!(
                "until each goal has {FEWEST_RESULTS} results that are not all equal, the suggestions only fill the space"
            );
            round.notes.extend((!runs.is_empty()).then_some(note));
            return Ok(round);
        };

        let (goals, effort, risk) = (&space.goals[..], Effort::for_rows(rows), self.risk(coding)?);
        let built_in: &dyn Acquisition = if goals.iter().any(Goal::is_objective) { &Improvement } else { &Exploration };
        let acquisition = self.acquisition.unwrap_or(built_in);
        let beliefs = || Beliefs {
            surrogate: &surrogate,
            risk: risk.as_ref(),
            goals,
            acquisition,
            block_rows: effort.block_rows,
        };
        let mut chooser = Chooser {
            space,
            coding,
            runs: runs.iter().collect(),
            beliefs: &beliefs,
            effort,
            spacing: model.is_some().then_some(SPACING),
            generator,
            notes: notes.clone(),
        };
        let mut round = match self.candidates.zip(by_column.as_ref()) {
            Some((x, by_column)) => self.among(x, by_column, &mut chooser)?,
            None => {
                let own_count = self.own_count();
                let mut settings = match self.count - own_count {
                    0 => Vec::from_iter(chooser.check_of_luck()?.filter(|_| self.count > 0)),
                    count => chooser.in_space(count)?,
                };
                let own_count = own_count.min(self.count - settings.len());
                settings.extend(self.by_own_model(own_count, &settings, &mut chooser.notes)?);
                Round { inputs: coding.inputs(&settings), ..self.of_settings(&settings)? }
            }
        };
        round.notes = chooser.notes;
        if model.is_some() && runs.is_empty() && space.declared > 0 {
            round.notes.push(message!(
                "the model keeps no rows, so it does not know which runs are done, pending or failed; give them with {}",
                option("runs")
            ));
        }
        self.predict(&mut round, &surrogate, risk.as_ref())?;
        Ok(round)
    }

    /// How many of the experiments the campaign's own model chooses, although it has been given one.
    ///
    /// The default for a table is made to predict: on few rows it shuns interactions, and it knows nothing of the space. So in a declared
    /// space it takes turns with the campaign's own, unless its rows have terms that the latter would miss.
    fn own_count(&self) -> usize {
        let Campaign { space, runs, model: Some(fitted), .. } = self.campaign else { return 0 };
        let (schema, summary) = (fitted.schema(), fitted.summary());
        let is_censored = summary.check.as_ref().is_some_and(|check| check.concordance.is_some());
        let is_plain = schema.row_columns().is_empty() && schema.side().is_empty() && !is_censored;
        let is_small = !runs.is_empty() && runs.len().max(fitted.signature().rows()) <= Effort::FEW_ROWS;
        if !(summary.is_default && space.declared > 0 && is_plain && is_small) {
            return 0;
        }
        (runs.len()..runs.len() + self.count).filter(|turn| !turn.is_multiple_of(TURNS)).count()
    }

    /// Up to `count` experiments to run beside those that are `chosen`. What it has to say of them is added to the `notes`.
    fn by_own_model(&self, count: usize, chosen: &[Setting], notes: &mut Vec<Message>) -> Result<Vec<Setting>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let mut campaign = Campaign { model: None, notes: Vec::new(), ..self.campaign.clone() };
        let (space, results) = (&self.campaign.space, vec![f64::NAN; campaign.space.goals.len()]);
        campaign
            .runs
            .retain(|run| space.inputs(std::slice::from_ref(&run.setting)).iter().all(|input| input.abs() < FARTHEST));
        let pending = |setting: &Setting| Run {
            // They come after every run in the table.
            number: usize::MAX,
            status: Status::Pending,
            setting: setting.clone(),
            results: results.clone(),
        };
        campaign.runs.extend(chosen.iter().map(pending));
        let round = Request { campaign: &campaign, candidates: None, count, ..*self }.choose()?;
        notes.extend(round.notes);
        Ok(round.cells.outer_iter().map(|setting| setting.to_owned()).collect())
    }

    fn among(&self, x: ArrayView2<'_, f64>, by_column: &ByColumn, chooser: &mut Chooser<'_>) -> Result<Round> {
        let space = &self.campaign.space;
        let settings =
            Vec::from_iter(x.outer_iter().filter(|_| !space.inputs.is_empty()).map(|row| by_column.setting(row)));

        let allowed = Vec::from_iter((0..x.nrows()).filter(|&row| settings.get(row).is_none_or(|it| space.admits(it))));
        if allowed.is_empty() {
            return Err(space.fault(None, "none of the candidates lies in the space; widen it, or give others"));
        }
        let rows = chooser.among(x, &settings, allowed, self.count)?;
        let chosen = Vec::from_iter(rows.iter().map(|&row| settings.get(row).cloned().unwrap_or_default()));
        Ok(Round { inputs: x.select(Axis(0), &rows), rows, ..self.of_settings(&chosen)? })
    }

    /// The round of these settings, with no predictions yet.
    fn of_settings(&self, settings: &[Setting]) -> Result<Round> {
        let Campaign { space, model, notes, .. } = self.campaign;
        let mut columns = Vec::from_iter(space.fields().into_iter().enumerate());
        if let Some(schema) = model.as_ref().map(|fitted| fitted.schema()) {
            // A date is written as one, and no group is suggested.
            let (own, matched) = (schema.columns(), Matched::all(space, schema)?);
            columns.retain(|(at, _)| !own[matched[*at].column].0.is_group());
            for (at, field) in columns.iter_mut().filter(|(_, field)| field.is_numeric()) {
                Some(&own[matched[*at].column].0).filter(|own| own.is_numeric()).inspect(|own| field.clone_from(own));
            }
        }
        let cells =
            Array2::from_shape_fn((settings.len(), columns.len()), |(row, column)| settings[row][columns[column].0]);
        let nothing = Array2::zeros((settings.len(), 0));
        Ok(Round {
            fields: columns.into_iter().map(|(_, field)| field).collect(),
            cells,
            rows: Vec::new(),
            mean: nothing.clone(),
            sd: nothing.clone(),
            chance_of_limits: None,
            chance_of_success: None,
            notes: notes.clone(),
            inputs: nothing,
            goals: space.goals.iter().map(|goal| goal.name.clone()).collect(),
        })
    }

    /// The models of the goals, unless there are too few results for any. `rows` are those that a given model conditions on.
    fn surrogate(&self, rows: usize) -> Result<Option<Surrogate>> {
        let Campaign { space, runs, model, .. } = self.campaign;
        if let Some(fitted) = model {
            let source = Source::new(
                fitted.clone(),
                targets_of(space, fitted.schema())?.into_iter().enumerate().collect(),
                false,
            );
            return Ok(Some(Surrogate(vec![if rows > Effort::FEW_ROWS { source.at_centre()? } else { source }])));
        }
        let results = |goal: usize| -> (Vec<Setting>, Vec<f64>) {
            runs.iter()
                .filter(|run| !run.results[goal].is_nan())
                .map(|run| (run.setting.clone(), run.results[goal]))
                .unzip()
        };
        let all = Vec::from_iter((0..space.goals.len()).map(results));
        if all.is_empty() || all.iter().any(|(_, y)| y.len() < FEWEST_RESULTS || y.iter().all(|&other| other == y[0])) {
            return Ok(None);
        }
        let sources = all
            .into_iter()
            .enumerate()
            .map(|(goal, (settings, y))| of_goal(goal, space.inputs(&settings), &y.into(), self.threads));
        Ok(Some(Surrogate(sources.collect::<Result<_>>()?)))
    }

    fn risk(&self, coding: &dyn Coding) -> Result<Option<Risk>> {
        let ended = self.campaign.runs.iter().rev().filter(|run| run.status != Status::Pending).take(MOST_RISK_RUNS);
        let outcome = |run: &Run| (run.setting.clone(), f64::from(run.status == Status::Done));
        let (settings, successes): (Vec<_>, Vec<_>) = ended.map(outcome).unzip();
        let has_both = successes.contains(&0.0) && successes.contains(&1.0);
        has_both.then(|| Risk::new(coding.inputs(&settings).view(), &successes.into(), self.threads)).transpose()
    }

    fn predict(&self, round: &mut Round, surrogate: &Surrogate, risk: Option<&Risk>) -> Result<()> {
        let (space, count) = (&self.campaign.space, round.inputs.nrows());
        (round.mean, round.sd) = (Array2::zeros((count, space.goals.len())), Array2::zeros((count, space.goals.len())));
        if count == 0 {
            return Ok(());
        }
        let beliefs = surrogate.beliefs(round.inputs.select(Axis(0), &[0]).view())?;
        let unitless =
            beliefs.iter().filter(|belief| !belief.outlook.has_units).map(|belief| &space.goals[belief.goal]);
        if let Some(goal) = unitless.into_iter().find(|goal| goal.needs_units()) {
            let fault = format!(
                "the model has offsets, or a likelihood whose mean needs side data, so `{}` can only be maximised or minimised",
                goal.name
            );
            return Err(space.fault(space.line_of(goal), fault));
        }
        for (place, (goal, forecast)) in space.goals.iter().zip(surrogate.forecasts(round.inputs.view())?).enumerate() {
            let [mean, sd] = forecast.moments();
            round.mean.column_mut(place).assign(&mean);
            round.sd.column_mut(place).assign(&sd);
            if goal.has_limits() {
                // A count may equal its least value, so that limit is moved by a hair.
                let reaches = |least: f64| forecast.chance_above(least - 1e-12 * least.abs().max(1e-12));
                let high_enough = goal.at_least.map_or(Ok(Array1::ones(count)), reaches)?;
                let too_high = goal.at_most.map_or(Ok(Array1::zeros(count)), |most| forecast.chance_above(most))?;
                *round.chance_of_limits.get_or_insert_with(|| Array1::ones(count)) *=
                    &(high_enough - too_high).mapv(|it| it.max(0.0));
            }
        }
        if round.mean.iter().chain(&round.sd).any(|value| !value.is_finite()) {
            return Err(Error::Numerical(
                "a suggestion's prediction is not finite; check the runs for extreme values".into(),
            ));
        }
        round.chance_of_success = risk.map(|risk| risk.chances(round.inputs.view())).transpose()?;
        Ok(())
    }

    fn noting_shortfall(&self, mut round: Round) -> Round {
        match round.cells.nrows() {
            0 => round.notes.push("every experiment that is allowed has been run, or is pending".into()),
            count if count < self.count => {
                round.notes.push(message!("there are only {count} different experiments to choose from"))
            }
            _ => {}
        }
        round
    }
}
