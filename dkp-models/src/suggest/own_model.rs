//! The Gaussian processes that a campaign fits for itself: one for each goal if it is given no model, and one of where runs fail.

use super::surrogate::Source;
use dkp_core::ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Zip};
use dkp_core::statrs::function::erf::erfc;
use dkp_core::{Model, ParameterSpec, Result};
use dkp_data::Dataset;
use dkp_infer::{Fitted, Lbfgs};
use dkp_kernels::{Ard, Matern};
use dkp_posteriors::{ConstantMean, Exact, Gaussian, LogNormalPrior};
use std::f64::consts::{SQRT_2, TAU};

/// The mode and the spread of each log-normal prior. The input layer multiplies a lengthscale by the root of the number of inputs, so
/// that more inputs do not make a rougher function (Hvarfner et al., 2024).
const LENGTHSCALE: (f64, f64) = (0.3, 1.0);
const SIGNAL_VARIANCE: (f64, f64) = (1.0, 1.0);
const NOISE_VARIANCE: (f64, f64) = (0.003, 2.0);
/// The smoothness of the kernel for a goal, and for success. A smooth function would ring beside the edge of where runs fail.
const SMOOTH: f64 = 2.5;
const ROUGH: f64 = 0.5;
const MOST_STEPS: usize = 40;
/// A log scale must raise the log evidence by this much, since it rules out zero.
const LOG_SCALE_MARGIN: f64 = 2.0;

/// A place is safe where the share of runs that succeed is at least this much of that in the safest place so far.
const SAFE_SHARE: f64 = 0.85;
/// The chance of that is raised to this power. Where runs fail, the goals' models never learn, so the gain there always looks large.
const CAUTION: f64 = 3.0;
/// Where the expected share is under this much of the safest, and under the campaign's own, the log worth falls at this rate too.
const LEAST_SHARE: f64 = 0.75;
const STEEPNESS: f64 = 200.0;

/// The process for `y` at the rows `x`, which lie in about the unit cube, with its log evidence in the units of `y`.
fn process(x: Array2<f64>, y: ArrayView1<'_, f64>, smoothness: f64, threads: usize) -> Result<(Fitted, f64)> {
    let likeliest = |(mode, spread): (f64, f64)| {
        ParameterSpec::new().prior(LogNormalPrior::new(mode * (spread * spread).exp(), spread))
    };
    let model = Model::builder()
        .input(Ard::new().every_row().lengthscale(LENGTHSCALE.0))
        .output(Matern::new().smoothness(smoothness), Exact::new())
        .mean(ConstantMean::new())
        .likelihood(Gaussian::new())
        .parameter("input.lengthscales", likeliest(LENGTHSCALE))
        .parameter("output.kernel.lengthscale", ParameterSpec::new().fixed())
        .parameter("output.kernel.variance", likeliest(SIGNAL_VARIANCE))
        .parameter("likelihood.variance", likeliest(NOISE_VARIANCE).value(0.03))
        .build()?;
    let data = Dataset::new(x, y.insert_axis(Axis(1)).to_owned())?.unstandardised();
    let mut trainer = Lbfgs::new().steps(MOST_STEPS).threads(threads).trainer(&model, &data)?;
    trainer.run(|_| std::ops::ControlFlow::Continue(()))?;
    let evidence = y.len() as f64 * (trainer.objective(1)?.total() - y.std(1.0).ln());
    Ok((trainer.try_fitted()?, evidence))
}

/// The model of the goal with this place, from its results `y`. Those that are all positive are taken on a log scale if that suits them better.
pub(super) fn of_goal(goal: usize, x: Array2<f64>, y: &Array1<f64>, threads: usize) -> Result<Source> {
    let (plain, evidence) = process(x.clone(), y.view(), SMOOTH, threads)?;
    if y.iter().all(|&value| value > 0.0) {
        let logs = y.ln();
        let (fitted, of_logs) = process(x, logs.view(), SMOOTH, threads)?;
        if of_logs - logs.sum() > evidence + LOG_SCALE_MARGIN {
            return Ok(Source::new(fitted, vec![(goal, 0)], true));
        }
    }
    Ok(Source::new(plain, vec![(goal, 0)], false))
}

/// Where runs fail, from a regression on one for each success and zero for each failure.
pub(super) struct Risk {
    fitted: Fitted,
    /// The least value of each of the model's inputs in the runs, and the length of its range.
    ranges: [Array1<f64>; 2],
    safe_share: f64,
    least_share: f64,
}

impl Risk {
    pub fn new(x: ArrayView2<'_, f64>, successes: &Array1<f64>, threads: usize) -> Result<Self> {
        let low = x.fold_axis(Axis(0), f64::INFINITY, |least, &value| least.min(value));
        let lengths = x.fold_axis(Axis(0), f64::NEG_INFINITY, |most, &value| most.max(value)) - &low;
        let ranges = [low, lengths.mapv(|length| if length > 0.0 { length } else { 1.0 })];
        let (fitted, _) = process(scaled(x, &ranges), successes.view(), ROUGH, threads)?;
        let safest = fitted.predict_latent(&scaled(x, &ranges))?.mean().fold(0.0, |most: f64, &share| most.max(share));
        let least_share = (LEAST_SHARE * safest).min(successes.mean().unwrap_or(0.0));
        Ok(Self { fitted, ranges, safe_share: SAFE_SHARE * safest.min(1.0), least_share })
    }

    /// What is added to each row's log worth for being unsafe. Runs that fail at random lower it everywhere alike.
    pub fn penalties(&self, x: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        let share = self.fitted.predict_latent(&scaled(x, &self.ranges))?;
        let penalty = |&mean: &f64, &sd: &f64| {
            CAUTION * ln_normal_cdf((mean - self.safe_share) / sd) - STEEPNESS * (self.least_share - mean).max(0.0)
        };
        Ok(Zip::from(share.mean().column(0)).and(share.sd().column(0)).map_collect(penalty))
    }

    /// Each row's chance of giving a result.
    pub fn chances(&self, x: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        Ok(self.fitted.predict(&scaled(x, &self.ranges))?.chance_above(0.5)?.remove_axis(Axis(1)))
    }
}

/// ln Φ(`score`), by its asymptote where Φ itself would underflow.
fn ln_normal_cdf(score: f64) -> f64 {
    if score < -20.0 { -0.5 * score * score - (-score * TAU.sqrt()).ln() } else { (0.5 * erfc(-score / SQRT_2)).ln() }
}

/// A gap stands in the middle of its range.
fn scaled(x: ArrayView2<'_, f64>, [low, lengths]: &[Array1<f64>; 2]) -> Array2<f64> {
    ((&x - low) / lengths).mapv_into(|place| if place.is_finite() { place } else { 0.5 })
}
