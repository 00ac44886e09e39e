//! The inference that grows the trees of a [`Forest`](dkp_kernels::nodes::Forest).

mod bag;
mod questions;
mod tree;

use crate::linear::is_logit;
use crate::tuning::forest::{BAGS, MOST_ROWS, PATIENCE, RATE, SHRINKAGE};
use bag::{Bag, Labelled};
use dkp_core::ndarray::{Array2, s};
use dkp_core::{BatchSource, Error, Layout, Parameters, Result, limits};
use dkp_infer::{Description, Estimate, Fitted, Holdout, Inference, Problem, Run, Step, Subset, Truth};
use serde::{Deserialize, Serialize};

/// The read-out's values, which pass each of the forest's features on as one function.
const VALUES: &str = "output.readout.values";

/// Gradient boosting for classes (Friedman, 2001), in several bags whose functions are averaged. Each bag holds out its own share of the
/// rows. A step adds a tree to each, and the model keeps those up to where the held-out log density was greatest.
///
/// Its model is a `forest` node under a `linear` kernel and the `point-values` read-out, with a likelihood that takes log odds. The
/// objective that it reports is that held-out log density.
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
        let (likelihood, functions) = (description.model().likelihood(), description.signature().targets());
        let is_plain =
            data.schema().layout() == Layout::Points && data.targets().ncols() == 1 && data.row_offsets().is_none();
        if !(is_plain && is_logit(likelihood) && likelihood.latent_width(functions) == functions) {
            return Err(Error::Model(
                "boosting takes a table with one target of unordered classes, and no offset; use another engine".into(),
            ));
        }
        let has_values = parameters.get(VALUES).is_ok_and(|values| values.dim() == (functions, functions));
        let thresholds =
            parameters.get(&self.path("thresholds")).ok().filter(|all| has_values && all.nrows() >= self.bags);
        thresholds.map(|all| all.dim()).ok_or_else(|| {
            Error::Model(format!(
                "boosting needs a `forest` named `{}`, with a tree for each bag, straight under the `point-values` read-out",
                self.node
            ))
        })
    }
}

#[typetag::serde(name = "dkp.boosting")]
impl Inference for Boosting {
    fn start(&self, problem: &Problem<'_>) -> Result<Box<dyn Run>> {
        let description = problem.description()?;
        let mut parameters = problem.parameters(&description)?;
        let (trees, levels) = self.checked_shape(&description, &parameters, problem.data)?;
        let functions = description.signature().targets();
        parameters.set(VALUES, Array2::eye(functions).view())?;

        let seed = problem.settings.seed;
        let mut holdout = Holdout::new(seed);
        let mut chosen = holdout.shuffled(problem.data);
        chosen.truncate(MOST_ROWS);
        let (all, data) = (Vec::from_iter(0..chosen.len()), Subset::new(problem.data, chosen));
        let Truth { exact, weights, .. } = Truth::new(&data, &all);
        let classes = exact.iter().map(|&class| class as usize).collect();
        let rows = Labelled {
            groups: questions::groups(&description, &data, &all),
            classes,
            weights: weights.to_vec(),
            functions,
        };
        let folds = holdout.folds(&data, &all, self.bags);
        if rows.groups.is_empty() || folds.is_empty() {
            return Err(Error::Data(
                "boosting needs several rows, and a column that varies among them and is not of codes".into(),
            ));
        }
        let bags =
            Vec::from_iter(folds.into_iter().zip(0..).map(|(fold, place)| Bag::new(fold, &rows, seed ^ (place << 32))));
        let (most_rounds, threads) = (trees / bags.len(), problem.settings.hardware().thread_count());
        let settings = self.clone();
        Ok(Box::new(Growth {
            settings,
            description,
            parameters,
            rows,
            bags,
            levels,
            most_rounds,
            threads,
            best: (0, f64::MIN),
        }))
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
    rows: Labelled,
    bags: Vec<Bag>,
    levels: usize,
    most_rounds: usize,
    threads: usize,
    /// The rounds after which the held-out rows did best, and their mean log density.
    best: (usize, f64),
}

impl Growth {
    fn rounds(&self) -> usize {
        self.bags[0].trees.len()
    }

    fn grow(&mut self) {
        let (Boosting { rate, shrinkage, .. }, rows, levels) = (&self.settings, &self.rows, self.levels);
        let grow = |bags: &mut [Bag]| bags.iter_mut().for_each(|bag| bag.grow(rows, levels, *rate, *shrinkage));
        let share = self.bags.len().div_ceil(self.threads);
        std::thread::scope(|scope| {
            let mut parts = self.bags.chunks_mut(share);
            let own = parts.next();
            parts.for_each(|part| drop(scope.spawn(|| grow(part))));
            own.map(grow)
        });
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
        if self.rounds() < self.most_rounds {
            self.grow();
        }
        let sums = self.bags.iter().map(|bag| bag.held_out_fit(&self.rows));
        let [total, weight] = sums.fold([0.0; 2], |all, own| [all[0] + own[0], all[1] + own[1]]);
        let fit = total / weight;
        if fit > self.best.1 {
            self.best = (self.rounds(), fit);
        }
        Ok(Estimate { fit, objective: fit })
    }

    fn fitted(&self) -> Result<Fitted> {
        let (mut parameters, paths) =
            (self.parameters.clone(), ["inputs", "thresholds", "leaves"].map(|name| self.settings.path(name)));
        let (mut inputs, mut thresholds, mut leaves) =
            (parameters.get(&paths[0])?, parameters.get(&paths[1])?, parameters.get(&paths[2])?);
        for (place, tree) in self.bags.iter().flat_map(|bag| &bag.trees[..self.best.0]).enumerate() {
            for (level, question) in tree.questions.iter().enumerate() {
                (inputs[[place, level]], thresholds[[place, level]]) = (question.input as f64, question.threshold);
            }
            let own = s![place << self.levels..(place + 1) << self.levels, ..];
            leaves.slice_mut(own).assign(&(&tree.leaves / self.bags.len() as f64));
        }
        paths
            .iter()
            .zip([inputs, thresholds, leaves])
            .try_for_each(|(path, value)| parameters.set(path, value.view()))?;
        Fitted::with_parameters(self.description.clone(), parameters)
    }

    fn has_converged(&self) -> bool {
        self.rounds() >= self.most_rounds.min(self.best.0 + PATIENCE)
    }

    fn is_noisy(&self) -> bool {
        false
    }
}
