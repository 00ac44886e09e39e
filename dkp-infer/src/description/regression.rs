//! One column, given the few others that tell most about it.

use super::relations::{Member, RUN, Relations};
use ndarray::{Array1, Array2, ArrayView1, Axis};

const MOST_PREDICTORS: usize = 8;
/// An input with less than this share of its variance left has nothing more to tell.
const LEAST_VARIANCE: f64 = 1e-5;
/// Added to the variance within a category, so that no category is ruled out by a column that is not quite Gaussian.
const LEAST_SCATTER: f64 = 0.02;

pub(super) struct Regression<'a> {
    relations: &'a Relations,
    run: &'a [Member],
    /// The places in the run of the column's own inputs.
    targets: Vec<usize>,
    /// Each predictor in the order of choice, with its column of the Cholesky factor of the run's correlations.
    steps: Vec<(usize, Array1<f64>)>,
}

impl<'a> Regression<'a> {
    /// That of `column` on the best of the columns that are known, if it takes part.
    pub fn new(relations: &'a Relations, column: usize, is_known: impl Fn(usize) -> bool) -> Option<Self> {
        let first = relations.members.partition_point(|member| member.column < column);
        let run = relations.members.chunks(RUN).nth(first / RUN)?;
        let targets = Vec::from_iter((0..run.len()).filter(|&place| run[place].column == column));
        let correlation =
            |a: usize, b: usize| if a == b { 1.0 } else { f64::from(run[a.max(b)].correlations[a.min(b)]) };
        // Of this many inputs that tell nothing, the best would seem to explain about this share.
        let by_chance = 2.0 * (2.0 * run.len() as f64).ln() / relations.rows as f64;

        let mut variances = Array1::<f64>::ones(run.len());
        let mut covariances = Array2::from_shape_fn((run.len(), targets.len()), |(a, b)| correlation(a, targets[b]));
        let mut steps: Vec<(usize, Array1<f64>)> = Vec::new();
        while steps.len() < MOST_PREDICTORS {
            let gain = |member: usize| covariances.row(member).dot(&covariances.row(member)) / variances[member];
            let open = (0..run.len()).filter(|&other| is_known(run[other].column) && variances[other] > LEAST_VARIANCE);
            let left = variances.select(Axis(0), &targets).sum().max(LEAST_VARIANCE);
            let best = open.max_by(|&a, &b| gain(a).total_cmp(&gain(b)));
            let Some(best) = best.filter(|&best| gain(best) > by_chance * left) else { break };

            let mut factor = Array1::from_shape_fn(run.len(), |other| correlation(best, other));
            steps.iter().for_each(|(_, earlier)| factor.scaled_add(-earlier[best], earlier));
            factor /= variances[best].sqrt();
            variances -= &factor.pow2();
            for (mut of_target, &target) in covariances.columns_mut().into_iter().zip(&targets) {
                of_target.scaled_add(-factor[target], &factor);
            }
            steps.push((best, factor));
        }
        (!targets.is_empty()).then_some(Self { relations, run, targets, steps })
    }

    /// The mean and the deviation of a number's normal score, given the inputs of a row.
    pub fn score(&self, row: ArrayView1<'_, f64>) -> (f64, f64) {
        let (loadings, rows, count) = (self.loadings(self.targets[0]), self.relations.rows, self.steps.len());
        // The coefficients are themselves estimates.
        let widening = (rows + count) as f64 / rows.saturating_sub(count).max(1) as f64;
        (loadings.dot(&self.whitened(row)), ((1.0 - loadings.dot(&loadings)).max(0.0) * widening).sqrt())
    }

    /// The log density of a row's predictors under each category, up to a constant, as in linear discriminant analysis. The
    /// categories have these `shares`, and the last of them has the input before `end`.
    pub fn log_densities(&self, row: ArrayView1<'_, f64>, shares: &[f64], end: usize) -> Array1<f64> {
        let mut means = Array2::zeros((self.steps.len(), shares.len()));
        for &target in &self.targets {
            let Member { input, mean: share, deviation, .. } = self.run[target];
            let Some(level) = (shares.len() + input).checked_sub(end).filter(|&level| level < shares.len()) else {
                continue;
            };
            means.column_mut(level).assign(&(self.loadings(target) * deviation / share));
            if shares.len() == 2 {
                means.column_mut(0).assign(&(self.loadings(target) * deviation / (share - 1.0)));
            }
        }
        let between = (&means * &ndarray::aview1(shares)).dot(&means.t());
        let mut within = Array2::<f64>::eye(self.steps.len()) * (1.0 + LEAST_SCATTER) - between;
        let (mut gaps, mut log_densities) =
            (means - self.whitened(row).insert_axis(Axis(1)), Array1::zeros(shares.len()));
        for step in 0..self.steps.len() {
            let (own, gap) = (within.row(step).to_owned(), gaps.row(step).to_owned());
            let variance = own[step].max(LEAST_SCATTER);
            log_densities.scaled_add(-0.5 / variance, &gap.pow2());
            for later in step + 1..self.steps.len() {
                within.row_mut(later).scaled_add(-own[later] / variance, &own);
                gaps.row_mut(later).scaled_add(-own[later] / variance, &gap);
            }
        }
        log_densities
    }

    /// The covariance of a member's standardised score with each of the [`whitened`](Self::whitened) predictors.
    fn loadings(&self, member: usize) -> Array1<f64> {
        self.steps.iter().map(|(_, factor)| factor[member]).collect()
    }

    /// What each predictor's score adds to those before it, with a variance of one.
    fn whitened(&self, row: ArrayView1<'_, f64>) -> Array1<f64> {
        let mut whitened = Array1::zeros(self.steps.len());
        for (step, (member, factor)) in self.steps.iter().enumerate() {
            let Member { column, input, mean, deviation, .. } = self.run[*member];
            let score = (self.relations.score(column, row[input]) - mean) / deviation;
            whitened[step] = (score - self.loadings(*member).dot(&whitened)) / factor[*member];
        }
        whitened
    }
}
