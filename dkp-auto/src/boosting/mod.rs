//! The inference that grows the trees of a [`Forest`](dkp_kernels::nodes::Forest).

mod grove;
mod loss;
mod questions;
mod tree;

use crate::linear::is_logit;
use crate::tuning::forest::{BAGS, MOST_ROWS, RATE, SHRINKAGE, SPREAD_LEVELS, SPREAD_SHARE, SPREAD_SHRINKAGE};
use dkp_core::engine::RowCounts;
use dkp_core::ndarray::{Array2, s};
use dkp_core::{BatchSource, Error, Parameters, Result, TargetKind, limits};
use dkp_infer::{Description, Estimate, Fitted, Holdout, Inference, Problem, Run, Step, Subset};
use grove::{Ground, Grove, Habit};
use loss::{Classes, Mean, Spread};
use serde::{Deserialize, Serialize};

/// The read-out's values, which pass each of the forest's features on as one function.
const VALUES: &str = "output.readout.values";

/// Gradient boosting (Friedman, 2001), in several bags whose functions are averaged. Each bag holds out its own share of the rows. A step
/// adds a tree to each, and the model keeps those up to where the held-out log density was greatest. That density is its objective.
///
/// Its model is a `forest` node under a `linear` kernel and the `point-values` read-out. For classes, the likelihood must take log odds. For
/// a real target it must take the standardised mean and then the logarithm of the variance, which further trees fit to the held-out errors.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Boosting {
    /// The name of the `forest` node.
    pub node: String,
    /// The number of bags, which share its trees.
    pub bags: usize,
    /// The share of Newton's step that a tree takes.
    pub rate: f64,
    /// The precision of a leaf's value under its prior.
    pub shrinkage: f64,
}

impl Default for Boosting {
    fn default() -> Self {
        Self { node: "trees".into(), bags: BAGS, rate: RATE, shrinkage: SHRINKAGE }
    }
}

impl Boosting {
    fn path(&self, parameter: &str) -> String {
        format!("{}.{parameter}", self.node)
    }

    /// The trees and the levels of the forest, if the problem suits it.
    fn checked_shape(
        &self,
        description: &Description,
        parameters: &Parameters,
        data: &dyn BatchSource,
    ) -> Result<(usize, usize)> {
        let is_positive = |value: f64| value > 0.0 && value.is_finite();
        if !((2..=limits::MEMBERS).contains(&self.bags) && is_positive(self.rate) && is_positive(self.shrinkage)) {
            let most = limits::MEMBERS;
            return Err(Error::Setting(format!(
                "boosting takes 2 to {most} `bags`, and a `rate` and a `shrinkage` above zero"
            )));
        }
        let (likelihood, targets) = (description.model().likelihood(), description.signature().targets());
        let functions = likelihood.latent_width(targets);
        let suits =
            is_logit(likelihood) && functions == targets || likelihood.targets() == TargetKind::Real && functions == 2;
        if !(suits && is_plain(data)) {
            return Err(Error::Model(
                "boosting takes a table with one target, of unordered classes or of numbers with their uncertainty, and with no offset, error bar or \
                 censored row; use another engine".into(),
            ));
        }
        let has_values = parameters.get(VALUES).is_ok_and(|values| values.dim() == (functions, functions));
        let thresholds =
            parameters.get(&self.path("thresholds")).ok().filter(|all| has_values && all.nrows() >= 2 * self.bags);
        thresholds.map(|all| all.dim()).ok_or_else(|| {
            Error::Model(format!(
                "boosting needs a `forest` named `{}`, with a feature for each function and two trees for each bag, straight under the \
                 `point-values` read-out",
                self.node
            ))
        })
    }
}

/// Whether the data are a table with one target, of which a row says nothing but its value and its weight.
pub(crate) fn is_plain(data: &dyn BatchSource) -> bool {
    let has_terms = data.row_offsets().is_some() || data.side().is_some() || data.target_bounds().is_some();
    data.schema().is_plain_table() && data.targets().ncols() == 1 && !has_terms
}

#[typetag::serde(name = "dkp.boosting")]
impl Inference for Boosting {
    fn start(&self, problem: &Problem<'_>) -> Result<Box<dyn Run>> {
        let description = problem.description()?;
        let mut parameters = problem.parameters(&description)?;
        let (trees, levels) = self.checked_shape(&description, &parameters, problem.data)?;
        parameters.set(VALUES, Array2::eye(parameters.get(VALUES)?.nrows()).view())?;

        let seed = problem.settings.seed;
        let mut holdout = Holdout::new(seed);
        let mut chosen = holdout.shuffled(problem.data);
        chosen.truncate(MOST_ROWS);
        let (all, data) = (Vec::from_iter(0..chosen.len()), Subset::new(problem.data, chosen));
        let (exact, weights) =
            (data.targets(), RowCounts::of(&data).map_or(vec![1.0; all.len()], |counts| counts.totals().to_vec()));
        let (groups, folds) = (questions::groups(&description, &data, &all), holdout.folds(&data, &all, self.bags));
        if groups.is_empty() || folds.len() < self.bags {
            return Err(Error::Data(
                "boosting needs rows for each bag to hold out, and a column that varies and is not of codes".into(),
            ));
        }
        let ground = Ground { groups, weights, folds, seed, threads: problem.settings.hardware().thread_count() };

        let mut habit = Habit { levels, rate: self.rate, shrinkage: self.shrinkage, most_rounds: trees / self.bags };
        let (grove, awaited) = if description.model().likelihood().targets() == TargetKind::Real {
            let most_rounds = (SPREAD_SHARE * habit.most_rounds as f64).ceil() as usize;
            let of_spread =
                Habit { levels: levels.min(SPREAD_LEVELS), shrinkage: SPREAD_SHRINKAGE, most_rounds, ..habit };
            let values = Vec::from_iter(exact.iter().map(|&value| description.standardised(value, 0)));
            habit.most_rounds -= most_rounds;
            (Grove::new(Mean(values.clone()), habit, &ground), Some((values, of_spread)))
        } else {
            let labels = exact.iter().map(|&class| class as usize).collect();
            (Grove::new(Classes { labels, functions: description.signature().targets() }, habit, &ground), None)
        };
        Ok(Box::new(Growth { settings: self.clone(), description, parameters, ground, groves: vec![grove], awaited }))
    }

    /// The trees end a run sooner.
    fn default_steps(&self) -> usize {
        u32::MAX as usize
    }
}

struct Growth {
    settings: Boosting,
    description: Description,
    /// With no trees.
    parameters: Parameters,
    ground: Ground,
    /// That of the classes or of the means, and then that of the spread.
    groves: Vec<Grove>,
    /// Until the latter has been begun: the standardised targets, and how it is to be grown.
    awaited: Option<(Vec<f64>, Habit)>,
}

impl Growth {
    /// Begins the grove of the spread, if that is awaited. It learns only from the rows that some bag held out.
    fn begin_spread(&mut self) {
        let Some((values, habit)) = self.awaited.take() else { return };
        let mut errors = vec![f64::NAN; values.len()];
        self.groves[0].held_out.iter().for_each(|&(row, mean)| errors[row] = values[row] - mean);
        let all = Vec::from_iter((0..errors.len()).filter(|&row| !errors[row].is_nan()));
        for fold in &mut self.ground.folds {
            fold.training = all.iter().copied().filter(|row| fold.held_out.binary_search(row).is_err()).collect();
        }
        self.groves.push(Grove::new(Spread(errors), habit, &self.ground));
    }

    fn grow(&mut self) -> f64 {
        self.groves.last_mut().map_or(0.0, |grove| grove.grow(&self.ground))
    }
}

impl Run for Growth {
    fn description(&self) -> &Description {
        &self.description
    }

    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        &mut self.parameters
    }

    fn step(&mut self, _: &dyn BatchSource, _: Step) -> Result<Estimate> {
        if self.groves[0].is_grown() {
            self.begin_spread();
        }
        let fit = self.grow();
        Ok(Estimate { fit, objective: fit })
    }

    fn fitted(&self) -> Result<Fitted> {
        let (mut parameters, paths) =
            (self.parameters.clone(), ["inputs", "thresholds", "leaves"].map(|name| self.settings.path(name)));
        let (mut inputs, mut thresholds, mut leaves) =
            (parameters.get(&paths[0])?, parameters.get(&paths[1])?, parameters.get(&paths[2])?);
        let all =
            self.groves.iter().enumerate().flat_map(|(first, grove)| grove.trees().map(move |tree| (first, tree)));
        for (place, (first_function, tree)) in all.enumerate() {
            for (level, question) in tree.questions.iter().enumerate() {
                (inputs[[place, level]], thresholds[[place, level]]) = (question.input as f64, question.threshold);
            }
            // A shallower tree has the same values whatever the further questions say.
            let (count, (own_count, functions)) = (1 << inputs.ncols(), tree.leaves.dim());
            for start in (place * count..(place + 1) * count).step_by(own_count) {
                let own = s![start..start + own_count, first_function..first_function + functions];
                leaves.slice_mut(own).assign(&(&tree.leaves / self.settings.bags as f64));
            }
        }
        paths
            .iter()
            .zip([inputs, thresholds, leaves])
            .try_for_each(|(path, value)| parameters.set(path, value.view()))?;
        Fitted::with_parameters(self.description.clone(), parameters)
    }

    fn has_converged(&self) -> bool {
        self.awaited.is_none() && self.groves.iter().all(Grove::is_grown)
    }

    /// A run that a limit has cut short still needs the size of its errors.
    fn conclude(&mut self, _: &dyn BatchSource) -> Result<()> {
        if self.awaited.is_some() {
            self.grow();
            self.begin_spread();
            self.grow();
        }
        Ok(())
    }

    fn needs_concluding(&self) -> bool {
        self.awaited.is_some()
    }

    fn is_noisy(&self) -> bool {
        false
    }
}
