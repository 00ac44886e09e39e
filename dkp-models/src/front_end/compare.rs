//! Cross-validates models beside a linear one and a shallow GP.

use super::fits::{Train, check, default_depth};
use super::verdict::{Comparison, DEFAULT, LINEAR, SHALLOW, Trial};
use crate::defaults::Defaults;
use crate::fit::options::FitOptions;
use crate::preset::Family;
use dkp_auto::Screening;
use dkp_core::ndarray::{Array1, ArrayView1};
use dkp_core::{BatchSource, Error, Likelihood, Model, Result, TargetKind};
use dkp_data::Dataset;
use dkp_infer::{Fitted, Fold, Holdout, Truth};
use std::borrow::Cow;

/// The held-out rows that are predicted at a time.
const BLOCK_ROWS: usize = 4_096;
const LINEAR_LEARNING_RATE: f64 = 0.05;

/// The models to compare, with their options checked.
#[derive(Debug)]
pub struct Contest {
    options: FitOptions,
    /// Each with its name: any default, and then the others from the simplest. The linear model depends on the data.
    entries: Vec<(String, FitOptions)>,
}

impl Contest {
    /// Sets the baselines against the spec or the family in `options`, or if it has neither, against each of `families`.
    ///
    /// If that is `dwp` alone and no option calls for a preset, the shallow and the deep model are both the default,
    /// and the model that a fit would choose between them is scored too.
    pub fn new(options: &FitOptions, families: &[Family]) -> Result<Self> {
        let options = &options.clone().no_check(true);
        let mut entries = vec![(SHALLOW.to_owned(), shallow(options))];
        if options.spec.is_some() {
            entries.push(("spec".to_owned(), options.clone()));
        } else if let Some(depth) = default_depth(options).filter(|_| families == [Family::Dwp]) {
            entries[0].1 = options.clone().depth(1);
            entries.push((Family::Dwp.to_string(), options.clone().depth(depth)));
            entries.insert(0, (DEFAULT.to_owned(), options.clone()));
        } else {
            let families = if options.model.is_some() { options.model.as_slice() } else { families };
            for &family in families.iter().filter(|&&family| family != Family::Gp) {
                entries.push((family.to_string(), options.clone().model(family)));
            }
        }
        for (_, entry) in &entries {
            check(entry)?;
        }
        check(options)?;
        Ok(Self { options: options.clone(), entries })
    }

    /// Splits the rows of `data` into `count` folds: at random, by their groups, or by their order.
    pub fn folds<'a>(&self, data: &'a Dataset, count: usize) -> Result<Folds<'a>> {
        let seed = self.options.seed.unwrap_or(0);
        let mut held = Cow::Borrowed(data);
        if data.row_repeats().is_some() && data.adjacency().is_none() {
            let rows = Holdout::new(seed).sample(data, usize::MAX);
            held = Cow::Owned(data.select(&rows)?.with_repeats(Array1::ones(rows.len()))?);
        }
        let data = &*held;
        if data.adjacency().is_some() || data.rows() < 2 * count {
            return Err(Error::Data(format!(
                "{count} folds need a table, not a graph, of at least {} rows",
                2 * count
            )));
        }
        if data.schema().sequence().is_some() {
            return Err(Error::Data(
                "the baselines take no sequences; fit the model, which checks itself on held-out rows".into(),
            ));
        }
        let mut holdout = Screening::COPIES.apply(data)?.holdout(seed);
        let order = holdout.shuffled(data);
        let folds = holdout.folds(data, &order, count);
        if folds.is_empty() {
            return Err(Error::Data(
                "no rows can be held out, since nearly all are of one group or one time; choose another column".into(),
            ));
        }
        Ok(Folds { clusters: holdout.clusters(data), data: held, folds })
    }

    /// Fits each model once for each fold, and scores it on the rows that were held out.
    pub fn run(&self, folds: &Folds<'_>, train: Train<'_>) -> Result<Comparison> {
        let mut trials = Vec::new();
        // Scores can be compared only under likelihoods of one kind, so what the default chooses in a fold holds for all.
        let mut chosen: Vec<Option<Model>> = Vec::new();
        for (name, options) in &self.entries {
            let in_fold = |_: &Dataset, fold: usize| match chosen.get(fold) {
                Some(Some(model)) if options.preset_likelihood().is_none() => {
                    Ok(options.clone().likelihood(model.boxed_likelihood()))
                }
                _ => Ok(options.clone()),
            };
            let (trial, defaults) = folds.cross_validate(name, in_fold, train)?;
            trials.push(trial);
            chosen = defaults;
        }
        let linear = |training: &Dataset, fold: usize| self.linear(training, chosen[fold].as_ref());
        trials.insert(0, folds.cross_validate(LINEAR, linear, train)?.0);
        Ok(Comparison::new(trials, folds.data.schema().classes().is_some(), folds.clusters.clone()))
    }

    /// It ignores the limits on the run. Its steps cost next to nothing, and a baseline that a short run had left
    /// unfinished would flatter the others.
    fn linear(&self, training: &Dataset, default: Option<&Model>) -> Result<FitOptions> {
        let mut preset = Defaults::new(training).linear();
        if let Some(likelihood) = baseline_likelihood(&self.options).or_else(|| unusual_likelihood(default?)) {
            preset = preset.likelihood(likelihood);
        }
        let mut linear = FitOptions::new().spec(preset.build()?).learning_rate(LINEAR_LEARNING_RATE).no_check(true);
        linear.seed = self.options.seed;
        linear.threads = self.options.threads;
        linear.device = self.options.device;
        Ok(linear)
    }
}

/// The likelihood that the options give a preset, or an unusual one of their spec.
fn baseline_likelihood(options: &FitOptions) -> Option<Box<dyn Likelihood>> {
    options.spec.as_ref().map_or_else(|| options.preset_likelihood(), unusual_likelihood)
}

/// A model's likelihood, unless its targets are real numbers or classes. A Gaussian's density could not be compared with the
/// probability of a count or of a zero.
fn unusual_likelihood(model: &Model) -> Option<Box<dyn Likelihood>> {
    let is_usual = matches!(model.likelihood().targets(), TargetKind::Real | TargetKind::Binary | TargetKind::Class);
    (!is_usual).then(|| model.boxed_likelihood())
}

/// A GP with the same run as the others, and those of their options that a shallow model shares with a deep one.
fn shallow(options: &FitOptions) -> FitOptions {
    let mut shallow = options.clone().model(Family::Gp).skr(false).full_rank(false);
    shallow.likelihood = baseline_likelihood(options);
    shallow.levels.clear();
    (shallow.spec, shallow.procedure) = (None, None);
    shallow.depth = None;
    shallow.width = None;
    shallow.strength = None;
    shallow.kernel = None;
    shallow.posterior = None;
    shallow
}

/// The rows of a table, in parts that are held out in turn.
#[derive(Debug)]
pub struct Folds<'a> {
    data: Cow<'a, Dataset>,
    folds: Vec<Fold>,
    clusters: Vec<Vec<usize>>,
}

impl Folds<'_> {
    /// The scores, and each fold's model if it is a default.
    fn cross_validate(
        &self,
        name: &str,
        options_for: impl Fn(&Dataset, usize) -> Result<FitOptions>,
        train: Train<'_>,
    ) -> Result<(Trial, Vec<Option<Model>>)> {
        let rows = self.data.rows();
        let (mut trial, mut defaults) = (Trial::new(name, rows), Vec::new());
        for (fold, Fold { held_out, training }) in self.folds.iter().enumerate() {
            let training = self.data.select(training)?;
            let options = options_for(&training, fold)?;
            let (training, all) = (options.suited(training), options.suited(self.data.clone().into_owned()));
            let mut fit = options.start(&training)?;
            train(&mut fit, &format!("{name}, fold {} of {}", fold + 1, self.folds.len()))?;
            trial.seconds += fit.trainer().elapsed().as_secs_f64();

            let fitted = fit.trainer().fitted();
            for held_out in held_out.chunks(BLOCK_ROWS) {
                Self::score(&fitted, &all, held_out, &mut trial)?;
            }
            defaults.push(fitted.summary().is_default.then(|| fitted.model().clone()));
        }
        Ok((trial, defaults))
    }

    fn score(fitted: &Fitted, data: &Dataset, rows: &[usize], trial: &mut Trial) -> Result<()> {
        let prediction = fitted.predict_rows(data, rows)?;
        let truth = Truth::new(data, rows);
        let log_densities = truth.log_likelihoods(&prediction)?;
        let y = &truth.exact;
        let mean = prediction.mean();
        let labels = prediction.labels();
        for (at, &row) in rows.iter().enumerate() {
            trial.log_densities[row] = log_densities[at];
            trial.point_scores[row] = match &labels {
                Some(labels) => f64::from(labels[at] as f64 == y[[at, 0]]),
                None => mean_squared_error(y.row(at), mean.row(at)),
            };
            trial.weights[row] = truth.weights[at];
            let is_known = y.row(at).iter().any(|y| !y.is_nan());
            trial.point_weights[row] = if is_known { truth.weights[at] } else { 0.0 };
        }
        Ok(())
    }
}

/// Over the targets that are not missing.
fn mean_squared_error(y: ArrayView1<'_, f64>, mean: ArrayView1<'_, f64>) -> f64 {
    let squares = y.iter().zip(mean).map(|(y, mean)| (y - mean).powi(2));
    let squares: Vec<f64> = squares.filter(|square| !square.is_nan()).collect();
    squares.iter().sum::<f64>() / squares.len().max(1) as f64
}
