//! What is asked of a round.

use super::campaign::Campaign;
use super::round::{Request, Round};
use super::space::definition::Space;
use dkp_acquisition::{Acquisition, Aim, Goal};
use dkp_core::ndarray::{Array1, Array2, ArrayView2, AsArray, Axis, Ix2};
use dkp_core::wording::option;
use dkp_core::{Error, Message, Result, message};
use dkp_infer::Fitted;
use std::sync::Arc;

const MOST_SUGGESTIONS: usize = 500;

/// Chooses a batch of experiments: in a [`Campaign`]'s space, among candidates, or in a model's training ranges.
///
/// Each is the one that is expected to [improve](crate::Improvement) most on the runs so far and on the batch's earlier choices, or when
/// [exploring](crate::Exploration), the one of which the model then knows least.
///
/// ```
/// # use dkp_models::prelude::*;
/// let x = array![[0.0], [0.7], [1.5], [2.2], [3.1], [4.0]];
/// let data = Dataset::new(x.clone(), x.mapv(f64::sin))?;
/// let fitted = FitOptions::new().fit(&data)?;
/// let next = Suggest::maximise().count(3).in_ranges(&fitted)?;
/// assert_eq!(next.inputs.dim(), (3, 1));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Suggest {
    aim: Option<Aim>,
    count: usize,
    target: Option<String>,
    seed: u64,
    threads: usize,
    acquisition: Option<Arc<dyn Acquisition>>,
}

/// Experiments for one goal, the most promising first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Suggestions {
    /// The inputs of each, as the model takes them.
    pub inputs: Array2<f64>,
    /// Each one's row among the candidates; empty if there were none.
    pub rows: Vec<usize>,
    /// The predicted result of each. For a model with offsets, it is the latent function.
    pub mean: Array1<f64>,
    /// The standard deviation of that prediction.
    pub sd: Array1<f64>,
    /// What a person should know of them.
    pub notes: Vec<Message>,
}

impl Default for Suggest {
    fn default() -> Self {
        Self { aim: None, count: 1, target: None, seed: 0, threads: 0, acquisition: None }
    }
}

impl Suggest {
    /// Seeks the goals of a space.
    pub fn new() -> Self {
        Self::default()
    }

    /// Seeks the greatest value of the target.
    pub fn maximise() -> Self {
        Self { aim: Some(Aim::Maximise), ..Self::new() }
    }

    /// Seeks the least value of the target.
    pub fn minimise() -> Self {
        Self { aim: Some(Aim::Minimise), ..Self::new() }
    }

    /// Seeks the places where the model knows least.
    pub fn explore() -> Self {
        Self { aim: Some(Aim::Explore), ..Self::new() }
    }

    /// Sets the number of experiments. The default is one.
    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Names the target, which a model of several needs.
    pub fn target(self, name: impl Into<String>) -> Self {
        Self { target: Some(name.into()), ..self }
    }

    /// Sets the seed of the search.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the threads of the models that a campaign fits for itself; zero means one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Sets what says how much an experiment is worth.
    pub fn acquisition(self, acquisition: impl Acquisition + 'static) -> Self {
        Self { acquisition: Some(Arc::new(acquisition)), ..self }
    }

    /// The campaign in `space`, or else in the model's training ranges. If the space has no goals, it gets this one's aim.
    pub fn campaign(&self, space: Option<Space>, model: Option<&Fitted>) -> Result<Campaign> {
        let mut space = space.unwrap_or_else(|| Space::new("the goal".into(), Vec::new(), Vec::new(), Vec::new()));
        match (self.aim, space.goals.first()) {
            (Some(aim), None) => space.goals.push(Goal::new(self.target_of(model)?, aim)),
            (None, None) if model.is_some() => {
                return Err(space.fault(
                    None,
                    "there are no goals; under [goals], give each a line such as `yield = \"maximise\"`",
                ));
            }
            (_, Some(goal)) if self.aim.is_some() || self.target.is_some() => {
                return Err(
                    space.fault(space.line_of(goal), "the space has goals of its own, so name no other aim or target")
                );
            }
            _ => {}
        }
        model.into_iter().try_fold(Campaign::new(space), Campaign::with_model)
    }

    /// Chooses a campaign's next round. No two experiments are alike, so there are fewer if those run out.
    pub fn next(&self, campaign: &Campaign) -> Result<Round> {
        if campaign.model.as_ref().is_some_and(|fitted| !fitted.schema().is_plain_table()) {
            return Err(Error::Model(
                "sequences and images have no range to choose from; give a table of candidates".into(),
            ));
        }
        self.round(campaign, None)
    }

    /// Chooses it among those rows of `candidates` that its space allows. They are inputs of its model.
    pub fn next_among<'a>(&self, campaign: &Campaign, candidates: impl AsArray<'a, f64, Ix2>) -> Result<Round> {
        let candidates = candidates.into();
        let Some(width) = campaign.model.as_ref().map(|fitted| fitted.schema().inputs().len()) else {
            return Err(Error::Setting(
                "candidates are rows of a model's inputs, so the campaign needs a model".into(),
            ));
        };
        if candidates.is_empty() {
            return Err(Error::Data("there are no candidates to choose from".into()));
        }
        if candidates.ncols() != width {
            return Err(Error::Data(format!("the model takes {width} input column(s), not {}", candidates.ncols())));
        }
        self.round(campaign, Some(candidates.view()))
    }

    /// Chooses among the rows of `candidates`. No two suggestions are alike, so there are fewer if those run out.
    pub fn among<'a>(&self, fitted: &Fitted, candidates: impl AsArray<'a, f64, Ix2>) -> Result<Suggestions> {
        self.next_among(&self.campaign(None, Some(fitted))?, candidates).map(of_sole_goal)
    }

    /// Chooses within the range of each column of the training rows. Whole numbers stay whole, and categories are those
    /// that were seen.
    pub fn in_ranges(&self, fitted: &Fitted) -> Result<Suggestions> {
        self.next(&self.campaign(None, Some(fitted))?).map(of_sole_goal)
    }

    fn round<'a>(&'a self, campaign: &'a Campaign, candidates: Option<ArrayView2<'a, f64>>) -> Result<Round> {
        let &Self { count, seed, threads, .. } = self;
        if !(1..=MOST_SUGGESTIONS).contains(&count) {
            return Err(Error::Setting(format!("a batch has 1 to {MOST_SUGGESTIONS} experiments, not {count}")));
        }
        Request { campaign, candidates, count, seed, threads, acquisition: self.acquisition.as_deref() }.round()
    }

    fn target_of(&self, model: Option<&Fitted>) -> Result<String> {
        let setting = option("target");
        match (&self.target, model.map(|fitted| fitted.schema().targets())) {
            (Some(name), None) | (None, Some([name])) => Ok(name.clone()),
            (Some(name), Some(targets)) if targets.contains(name) => Ok(name.clone()),
            (_, Some(targets)) => {
                Err(Error::setting(message!("the model predicts {}; name one with {setting}", targets.join(", "))))
            }
            (None, None) => Err(Error::setting(message!("name the column of results with {setting}"))),
        }
    }
}

fn of_sole_goal(Round { inputs, rows, mean, sd, notes, .. }: Round) -> Suggestions {
    Suggestions { inputs, rows, mean: mean.remove_axis(Axis(1)), sd: sd.remove_axis(Axis(1)), notes }
}
