//! A campaign as it stands: its space, its runs, and any model that was fitted for it.

use super::coding::missing_inputs;
use super::runs::{Matched, Run, targets_of};
use super::space::definition::Space;
use super::space::domain::Domain;
use dkp_acquisition::{front, hypervolume, merits};
use dkp_core::wording::abridged;
use dkp_core::{BatchSource, Error, Experiment, Layout, Message, Result, Status, message};
use dkp_data::Table;
use dkp_infer::Fitted;

const NAMED: usize = 8;
/// Progress is measured from this share of the results' range below the worst of them.
const MARGIN: f64 = 0.1;

/// A space, with the runs so far. [`Suggest::next`](crate::Suggest::next) chooses its next round.
///
/// With no [model](Self::with_model), each round fits a Gaussian process to each goal. With no results either, it fills the space.
#[derive(Clone, Debug)]
#[must_use]
pub struct Campaign {
    pub(super) space: Space,
    pub(super) runs: Vec<Run>,
    pub(super) model: Option<Fitted>,
    pub(super) notes: Vec<Message>,
}

/// How a campaign has gone, by its measured results.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CampaignProgress {
    /// The runs that have results, in their order.
    pub runs: Vec<FinishedRun>,
    /// The places among those of the Pareto front: the runs within the limits that no other beats in every objective.
    pub front: Vec<usize>,
    /// After each run, the best result of a sole objective, or else the front's share of its final hypervolume. It is NaN until a run meets
    /// the limits.
    pub best_so_far: Vec<f64>,
    /// How many runs are pending.
    pub pending: usize,
    /// How many have failed.
    pub failed: usize,
}

/// A run that has results.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FinishedRun {
    /// Its row in its table, from one.
    pub number: usize,
    /// Its value in each of the space's [fields](Space::fields).
    pub cells: Vec<f64>,
    /// Its result for each goal, or NaN.
    pub results: Vec<f64>,
    /// Whether it meets all the limits, and has a result for each objective.
    pub is_acceptable: bool,
}

impl Campaign {
    /// One that has no runs yet.
    pub fn new(space: Space) -> Self {
        Self { space, runs: Vec::new(), model: None, notes: Vec::new() }
    }

    /// Its space.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// Takes its runs from a table that has a column for each input and each goal. Other columns are ignored.
    ///
    /// A row with no result is pending, and one with `failed` for a result has failed.
    pub fn with_runs(mut self, table: Table) -> Result<Self> {
        if self.space.goals.is_empty() {
            return Err(self
                .space
                .fault(None, "there are no goals, so no column of the runs is a result; name them under [goals]"));
        }
        let notes;
        (self.runs, notes) = Run::read(table, &self.space)?;
        self.notes.extend(notes);
        Ok(self)
    }

    /// Takes its runs from data that have the columns of a model.
    pub fn with_rows(self, data: &dyn BatchSource) -> Result<Self> {
        Ok(Self { runs: Run::all(&Experiment::all(data, usize::MAX), &self.space, data.schema())?, ..self })
    }

    /// Predicts by this model, and takes its runs from the table that the model was fitted to. An input of the model that the space
    /// does not name may take any value in its training range.
    pub fn with_model(mut self, fitted: &Fitted) -> Result<Self> {
        let schema = fitted.schema();
        if (schema.layout() != Layout::Points && schema.sequence().is_none()) || schema.classes().is_some() {
            return Err(Error::Model(
                "suggestions need a model of a table whose target is a number; for classes, predict the candidates' probabilities".into(),
            ));
        }
        let matched = Matched::all(&self.space, schema)?;
        targets_of(&self.space, schema)?;
        let columns = schema.columns();
        for (input, own) in self.space.inputs.iter().zip(&matched) {
            let (Domain::Choices(choices), levels) = (&input.domain, columns[own.column].0.levels()) else { continue };
            let is_new = |choice: &usize| levels > 0 && own.cell(*choice as f64) >= levels as f64;
            let new = Vec::from_iter((0..choices.len()).filter(is_new).map(|choice| format!("`{}`", choices[choice])));
            self.notes.extend(
                (!new.is_empty())
                    .then(|| message!("no run has tried {} for `{}` yet", abridged(&new, NAMED), input.name)),
            );
        }
        if schema.is_plain_table() {
            let missing = missing_inputs(&self.space, fitted)?;
            let is_group = |name: &str| schema.group().is_some_and(|group| group.name() == name);
            let names =
                Vec::from_iter(missing.iter().filter(|it| !is_group(&it.name)).map(|it| format!("`{}`", it.name)));
            if self.space.declared > 0 && !names.is_empty() {
                let (origin, names) = (&self.space.origin, abridged(&names, NAMED));
                self.notes.push(message!(
                    "{origin} does not name {names}, so any value in the training range may be suggested"
                ));
            }
            self.space = self.space.extended(missing);
            self.runs = Run::all(fitted.experiments(), &self.space, schema)?;
        }
        Ok(Self { model: Some(fitted.clone()), ..self })
    }

    /// How it has gone so far.
    pub fn progress(&self) -> CampaignProgress {
        let goals = &self.space.goals;
        let done = Vec::from_iter(self.runs.iter().filter(|run| run.status == Status::Done));
        let points = Vec::from_iter(done.iter().map(|run| merits(goals, run.results.iter().copied())));
        let objectives = Vec::from_iter((0..goals.len()).filter(|&goal| goals[goal].is_objective()));
        let floor = |objective: usize| {
            let all = || points.iter().flatten().map(|point| point[objective]);
            let (worst, best) = (all().fold(f64::INFINITY, f64::min), all().fold(f64::NEG_INFINITY, f64::max));
            worst - if best > worst { MARGIN * (best - worst) } else { 1.0 }
        };
        let reference = Vec::from_iter((0..objectives.len()).map(floor));
        // With no objective, no run is ahead of another.
        let ranked = if objectives.is_empty() { vec![None; points.len()] } else { points.clone() };
        let whole = hypervolume(&ranked, &reference);

        let (mut best, mut best_so_far, mut leaders) = (f64::NAN, Vec::new(), Vec::new());
        for (run, point) in done.iter().zip(&ranked) {
            leaders.push(point.clone());
            let places = front(&leaders);
            if places.last() == Some(&(leaders.len() - 1)) {
                best = if let [sole] = objectives[..] {
                    run.results[sole]
                } else {
                    hypervolume(&leaders, &reference) / whole
                };
            }
            leaders = places.into_iter().map(|place| leaders[place].clone()).collect();
            best_so_far.push(best);
        }
        let finished = |(&&Run { number, ref setting, ref results, .. }, point): (&&Run, &Option<_>)| FinishedRun {
            number,
            cells: setting.to_vec(),
            results: results.clone(),
            is_acceptable: point.is_some(),
        };
        let count = |status| self.runs.iter().filter(|run| run.status == status).count();
        CampaignProgress {
            runs: done.iter().zip(&points).map(finished).collect(),
            front: front(&ranked),
            best_so_far,
            pending: count(Status::Pending),
            failed: count(Status::Failed),
        }
    }
}
