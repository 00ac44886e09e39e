//! The next experiments to run.

mod space;
mod worth;

use dkp_core::ndarray::{Array1, Array2, ArrayView2, AsArray, Axis, Ix2};
use dkp_core::{Error, Layout, Result, TargetKind, message};
use dkp_infer::Fitted;
use space::Space;
use std::collections::HashSet;
use worth::ln_expected_improvement;

const MOST_SUGGESTIONS: usize = 500;
/// The settings that are tried from all over the ranges.
const SETTINGS: usize = 2_000;
/// Then in each round, these many are tried around the best so far, within this share of each range.
const NEARBY_SETTINGS: usize = 400;
const LEADERS: usize = 10;
const REACHES: [f64; 4] = [0.2, 0.06, 0.02, 0.005];
/// A batch is chosen among this many of the best rows, and as many of the others.
const SHORTLIST: usize = 500;
const JOINT_DRAWS: usize = 24;
const BLOCK_ROWS: usize = 4_096;

/// Chooses a batch of experiments, from candidates or from the training ranges.
///
/// Each is the one with the greatest expected improvement on the best result so far, or when exploring, the greatest
/// doubt. The model then takes it as run, with the result that it expects, so the next is chosen elsewhere.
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
    /// What the target is multiplied by, for more to be better. `None` to explore.
    sign: Option<f64>,
    count: usize,
    target: Option<String>,
    seed: u64,
}

/// Experiments, the most promising first.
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
}

/// The mean and the deviation of the latent function at some rows, turned so that more is better.
#[derive(Default)]
struct Beliefs(Vec<(f64, f64)>);

impl Suggest {
    /// Seeks the greatest value of the target.
    pub fn maximise() -> Self {
        Self { sign: Some(1.0), ..Self::explore() }
    }

    /// Seeks the least value of the target.
    pub fn minimise() -> Self {
        Self { sign: Some(-1.0), ..Self::explore() }
    }

    /// Seeks the places where the model knows least.
    pub fn explore() -> Self {
        Self { sign: None, count: 1, target: None, seed: 0 }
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

    /// Chooses among the rows of `candidates`. No two suggestions are alike, so there are fewer if those run out.
    pub fn among<'a>(&self, fitted: &Fitted, candidates: impl AsArray<'a, f64, Ix2>) -> Result<Suggestions> {
        let (target, candidates) = (self.check(fitted)?, candidates.into());
        if candidates.is_empty() {
            return Err(Error::Data("there are no candidates to choose from".into()));
        }
        let mut beliefs = Beliefs::default();
        self.believe(fitted, target, candidates, &mut beliefs)?;
        self.batch(fitted, target, candidates, &beliefs)
    }

    /// Chooses within the range of each column of the training rows. Whole numbers stay whole, and categories are those
    /// that were seen.
    pub fn in_ranges(&self, fitted: &Fitted) -> Result<Suggestions> {
        let target = self.check(fitted)?;
        if !fitted.schema().is_plain_table() {
            return Err(Error::Model(
                "sequences and images have no range to choose from; give a table of candidates".into(),
            ));
        }
        let mut space = Space::new(fitted.schema(), self.seed)?;
        let mut settings = Vec::from_iter((0..SETTINGS).map(|_| space.anywhere()));
        let mut beliefs = Beliefs::default();
        self.believe(fitted, target, space.inputs(&settings).view(), &mut beliefs)?;
        for reach in REACHES {
            let ranked = self.ranked(&beliefs, self.best_so_far(fitted, target, &beliefs));
            let near = |index: usize| space.near(&settings[ranked[index % LEADERS]], reach);
            let nearby = Vec::from_iter((0..NEARBY_SETTINGS).map(near));
            self.believe(fitted, target, space.inputs(&nearby).view(), &mut beliefs)?;
            settings.extend(nearby);
        }
        Ok(Suggestions { rows: Vec::new(), ..self.batch(fitted, target, space.inputs(&settings).view(), &beliefs)? })
    }

    /// The place of the target, if the model and the settings allow suggestions.
    fn check(&self, fitted: &Fitted) -> Result<usize> {
        let schema = fitted.schema();
        if (schema.layout() != Layout::Points && schema.sequence().is_none()) || schema.classes().is_some() {
            return Err(Error::Model(
                "suggestions need a model of a table whose target is a number; for classes, predict the candidates' probabilities".into(),
            ));
        }
        if !(1..=MOST_SUGGESTIONS).contains(&self.count) {
            return Err(Error::Setting(format!("a batch has 1 to {MOST_SUGGESTIONS} experiments, not {}", self.count)));
        }
        let targets = schema.targets();
        let place = match &self.target {
            Some(name) => targets.iter().position(|target| target == name),
            None => (targets.len() == 1).then_some(0),
        };
        place.ok_or_else(|| {
            let setting = dkp_core::wording::option("target");
            Error::setting(message!("the model predicts {}; name one with {setting}", targets.join(", ")))
        })
    }

    fn believe(&self, fitted: &Fitted, target: usize, x: ArrayView2<'_, f64>, beliefs: &mut Beliefs) -> Result<()> {
        for block in x.axis_chunks_iter(Axis(0), BLOCK_ROWS) {
            let latent = fitted.predict_latent(block)?;
            let (mean, sd) = (latent.mean() * self.sign.unwrap_or(1.0), latent.sd());
            beliefs.0.extend((0..block.nrows()).map(|row| (mean[[row, target]], sd[[row, target]])));
        }
        Ok(())
    }

    /// The best result that was measured, unless the model expects none so good: noise flatters the best of many.
    fn best_so_far(&self, fitted: &Fitted, target: usize, beliefs: &Beliefs) -> f64 {
        let expected = beliefs.0.iter().map(|belief| belief.0).fold(f64::NEG_INFINITY, f64::max);
        let is_real = fitted.model().likelihood().targets() == TargetKind::Real;
        let has_units = is_real && fitted.schema().row_columns().offset_name().is_none();
        let measured = fitted.schema().ranges().target(target).filter(|_| has_units).zip(self.sign);
        measured.map_or(expected, |(range, sign)| expected.min((sign * range.low).max(sign * range.high)))
    }

    fn worth(&self, mean: f64, deviation: f64, best: f64) -> f64 {
        if self.sign.is_some() { ln_expected_improvement(mean, deviation, best) } else { deviation.ln() }
    }

    /// The rows, from the one that is worth most by itself.
    fn ranked(&self, beliefs: &Beliefs, best: f64) -> Vec<usize> {
        let worths = Vec::from_iter(beliefs.0.iter().map(|&(mean, deviation)| self.worth(mean, deviation, best)));
        let mut rows = Vec::from_iter(0..worths.len());
        rows.sort_by(|&a, &b| worths[b].total_cmp(&worths[a]));
        rows
    }

    fn batch(&self, fitted: &Fitted, target: usize, x: ArrayView2<'_, f64>, beliefs: &Beliefs) -> Result<Suggestions> {
        let best = self.best_so_far(fitted, target, beliefs);
        let (mut ranked, mut seen) = (self.ranked(beliefs, best), HashSet::new());
        ranked.retain(|&row| seen.insert(x.row(row).map(|value| (value + 0.0).to_bits())));
        let rows = if self.count == 1 {
            vec![ranked[0]]
        } else {
            let others = ranked.split_off(ranked.len().min(SHORTLIST));
            ranked.extend(others.iter().step_by(others.len().div_ceil(SHORTLIST).max(1)));
            let joint = fitted.sampler().draws(JOINT_DRAWS).seed(self.seed).moments(&x.select(Axis(0), &ranked))?;
            let means = Vec::from_iter(ranked.iter().map(|&row| beliefs.0[row].0));
            let places = self.spread_out(&means, joint.covariance.index_axis_move(Axis(0), target), best);
            places.into_iter().map(|place| ranked[place]).collect()
        };

        let inputs = x.select(Axis(0), &rows);
        let has_offsets = fitted.schema().row_columns().offset_name().is_some();
        let prediction = if has_offsets { fitted.predict_latent(&inputs) } else { fitted.predict(&inputs) }?;
        let [mean, sd] = [prediction.mean(), prediction.sd()].map(|all| all.index_axis_move(Axis(1), target));
        Ok(Suggestions { inputs, rows, mean, sd })
    }

    /// The places of a batch, each chosen as if those before it had come out as expected.
    fn spread_out(&self, means: &[f64], mut covariance: Array2<f64>, mut best: f64) -> Vec<usize> {
        let first_variances = covariance.diag().mapv(|variance| variance.max(f64::MIN_POSITIVE));
        let (mut open, mut chosen) = (Vec::from_iter(0..means.len()), Vec::new());
        while chosen.len() < self.count {
            let worth = |&place: &usize| {
                let variance = covariance[[place, place]].max(f64::MIN_POSITIVE);
                // A row of which the batch has already told most is worth less, even where the mean is the best.
                self.worth(means[place], variance.sqrt(), best) + (variance / first_variances[place]).ln()
            };
            let Some(next) = open.iter().copied().max_by(|a, b| worth(a).total_cmp(&worth(b))) else { break };
            open.retain(|&place| place != next);
            chosen.push(next);

            best = best.max(means[next]);
            let with_next = covariance.row(next).to_owned();
            let variance = with_next[next].max(0.0) + 1e-6 * first_variances[next];
            for (mut row, shared) in covariance.rows_mut().into_iter().zip(&with_next) {
                row.scaled_add(-shared / variance, &with_next);
            }
        }
        chosen
    }
}
