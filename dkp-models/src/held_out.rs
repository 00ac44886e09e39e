//! Each row's density under a model that has not seen it, and the ranking of models by those.

use crate::estimate::Estimate;
use crate::fit::options::FitOptions;
use crate::spec::plan_of;
use dkp_auto::Screening;
use dkp_core::ndarray::Array1;
use dkp_core::{BatchSource, Error, Result, SortByNumber, TargetKind};
use dkp_infer::{Fitted, Fold, Prediction, Subset, Truth};
use serde::Serialize;

/// The held-out rows that are predicted at a time.
const BLOCK_ROWS: usize = 4_096;

/// The log density of each row's targets, from a model that was not given them.
///
/// ```
/// use dkp_models::prelude::*;
///
/// let x = Array2::from_shape_fn((30, 1), |(row, _)| row as f64 / 5.0);
/// let data = Dataset::new(x.clone(), x.mapv(|x| x.sin() + 0.1 * (40.0 * x).sin()))?;
/// let scores = |kernel: Box<dyn Kernel>| {
///     let model = Preset::new(Family::Gp).kernel(kernel).full_rank().build()?;
///     HeldOut::leave_one_out(&Lbfgs::new().fit(&model, &data)?, &data)
/// };
/// let (line, curve) = (scores(Linear::new().into())?, scores(Matern::new().into())?);
/// let ranking = HeldOut::rank([("line", &line), ("curve", &curve)])?;
/// assert!(ranking[0].name == "curve" && !ranking[1].behind_best.is_noise());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct HeldOut {
    /// NaN for a row that was not scored.
    log_densities: Array1<f64>,
    weights: Array1<f64>,
    /// Sets of rows whose scores are about independent of each other.
    clusters: Vec<Vec<usize>>,
    /// Whether some are probabilities of counts, which cannot be set against densities.
    are_of_counts: bool,
    /// The columns of groups and of order by which rows were held out.
    held_out_by: [Option<String>; 2],
}

/// One model's place among several.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rank {
    /// The model's name.
    pub name: String,
    /// Its held-out log density of a row.
    pub test_ll: Estimate,
    /// How far that is behind the best model's, row by row.
    pub behind_best: Estimate,
}

impl HeldOut {
    /// Each of the training rows given all the others, in closed form; see [`Fitted::leave_one_out`]. Rows that are copies count once.
    pub fn leave_one_out(fitted: &Fitted, data: &dyn BatchSource) -> Result<Self> {
        let screened = Screening::COPIES.apply(data)?;
        let evidence = screened.evidence(data);
        let (rows, mut scores) = (evidence.counted_rows(), Self::none(data, screened.holdout(0).clusters(data)));
        scores.add(fitted, &fitted.leave_one_out(&Subset::new(&evidence, rows.clone()))?, &evidence, &rows)?;
        Ok(scores)
    }

    /// Fits `options` once without each of `count` folds. Those are whole groups if the rows have any, and the latest rows if they have an order.
    pub fn by_folds(options: &FitOptions, data: &dyn BatchSource, count: usize) -> Result<Self> {
        if !(2..=data.counted_rows().len()).contains(&count) {
            return Err(Error::Setting(format!(
                "the folds number from 2 up to the rows that have a target, not {count}"
            )));
        }
        let mut holdout = Screening::COPIES.apply(data)?.holdout(options.seed.unwrap_or(0));
        let (order, mut scores) = (holdout.shuffled(data), Self::none(data, holdout.clusters(data)));
        let names = data.schema().row_columns();
        scores.held_out_by = [names.group.clone(), names.order_by.clone()];
        for Fold { held_out, training } in holdout.folds(data, &order, count) {
            let fitted = options.clone().no_check(true).fit(&Subset::keeping(data, &training))?;
            if data.adjacency().is_some() {
                let (shown, all) = (Subset::keeping(data, &held_out), Vec::from_iter(0..data.rows()));
                scores.add(&fitted, &fitted.predict_rows(data, &all)?, &shown, &all)?;
                continue;
            }
            for rows in held_out.chunks(BLOCK_ROWS) {
                scores.add(&fitted, &fitted.predict_rows(data, rows)?, data, rows)?;
            }
        }
        if scores.weights.sum() == 0.0 {
            return Err(Error::Data("no rows can be held out, since nearly all are of one group or one time".into()));
        }
        Ok(scores)
    }

    /// [`by_folds`](Self::by_folds), in the way that `fitted` was. Whatever its recipe chose is not chosen again.
    pub fn by_refitting(fitted: &Fitted, data: &dyn BatchSource, count: usize, options: FitOptions) -> Result<Self> {
        let options = match plan_of(fitted)? {
            Some(plan) => options.plan(plan),
            None if fitted.members().len() == 1 => options.spec(fitted.model().clone()),
            None => return Err(Error::Model("this mixture does not say how it was fitted; score its members".into())),
        };
        Self::by_folds(&options, data, count)
    }

    /// One for each row, in the user's units. It is NaN for a row that was never held out.
    pub fn log_densities(&self) -> &Array1<f64> {
        &self.log_densities
    }

    /// Their mean, under the rows' weights.
    pub fn mean(&self) -> Estimate {
        Estimate::of(&self.scored(), &self.weights, &self.clusters)
    }

    /// Some named models of the same rows, from the best. They are compared on the rows that all have scored.
    pub fn rank<'a>(models: impl IntoIterator<Item = (impl ToString, &'a Self)>) -> Result<Vec<Rank>> {
        let models = Vec::from_iter(models.into_iter().map(|(name, scores)| (name.to_string(), scores)));
        let Some((first_name, first)) = models.first() else { return Ok(Vec::new()) };
        let mut weights = first.weights.clone();
        for (name, scores) in &models {
            if scores.weights.len() != weights.len() || scores.are_of_counts != first.are_of_counts {
                return Err(Error::Data(format!(
                    "`{first_name}` and `{name}` cannot be compared; score the same rows, and with counts' probabilities in both or neither"
                )));
            }
            if scores.held_out_by != first.held_out_by {
                return Err(Error::Data(format!(
                    "the rows of `{first_name}` and of `{name}` were held out in different ways; give both the same groups and order"
                )));
            }
            weights.zip_mut_with(&scores.weights, |least, &own| *least = least.min(own));
        }
        let mean = |values: Array1<f64>| Estimate::of(&values, &weights, &first.clusters);
        let mut ranked = Vec::from_iter(models.iter().map(|(name, scores)| (name, scores, mean(scores.scored()))));
        ranked.sort_by_number(|(.., test_ll)| -test_ll.mean);
        let best = ranked[0].1.scored();
        Ok(ranked
            .into_iter()
            .map(|(name, own, test_ll)| Rank { name: name.clone(), test_ll, behind_best: mean(&best - own.scored()) })
            .collect())
    }

    fn none(data: &dyn BatchSource, clusters: Vec<Vec<usize>>) -> Self {
        let (log_densities, weights) = (Array1::from_elem(data.rows(), f64::NAN), Array1::zeros(data.rows()));
        Self { log_densities, weights, clusters, are_of_counts: false, held_out_by: Default::default() }
    }

    /// Scores the `prediction` of some rows, as far as those have targets.
    fn add(&mut self, fitted: &Fitted, prediction: &Prediction, data: &dyn BatchSource, rows: &[usize]) -> Result<()> {
        let (truth, targets) = (Truth::new(data, rows), data.targets());
        for ((&row, density), &weight) in rows.iter().zip(truth.log_likelihoods(prediction)?).zip(&truth.weights) {
            if targets.row(row).iter().any(|y| !y.is_nan()) {
                (self.log_densities[row], self.weights[row]) = (density, weight);
            }
        }
        self.are_of_counts |= fitted.model().likelihood().targets() == TargetKind::Count;
        Ok(())
    }

    fn scored(&self) -> Array1<f64> {
        self.log_densities.mapv(|density| if density.is_nan() { 0.0 } else { density })
    }
}
