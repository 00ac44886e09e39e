//! What an experiment is worth.

use crate::front::{gain, open_cells};
use crate::goal::{Aim, Goal, merits};
use dkp_core::ndarray::{ArrayView1, ArrayView2, ArrayView3};
use std::fmt::Debug;

/// An improvement is smoothed over this share of its objective's spread.
const SOFT_GAIN: f64 = 1e-6;
/// A limit is smoothed over this share of the deviation of the candidate's outcome.
const SOFT_LIMIT: f64 = 0.05;
/// The height of the slow tail of a limit's step, by which candidates that meet it in no draw are still ranked.
const LIMIT_TAIL: f64 = 1e-12;

/// What is known before the next experiment is chosen. Outcomes are free of noise, and in their own units.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Situation<'a> {
    /// What is wanted of each outcome.
    pub goals: &'a [Goal],
    /// Joint draws of the outcomes of the best runs so far, of those that are pending, and of the batch's earlier choices. They are
    /// indexed by draw, run and goal.
    pub runs: ArrayView3<'a, f64>,
    /// For each objective, the [merit](Goal::merit) below which a result is worth nothing.
    pub reference: &'a [f64],
    /// For each objective, about how widely its merit varies.
    pub spreads: &'a [f64],
}

impl<'a> Situation<'a> {
    /// The situation with these fields.
    pub fn new(goals: &'a [Goal], runs: ArrayView3<'a, f64>, reference: &'a [f64], spreads: &'a [f64]) -> Self {
        Self { goals, runs, reference, spreads }
    }
}

/// What may come of one experiment.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Prospect<'a> {
    /// Its outcomes in the same draws as the [runs'](Situation::runs), indexed by draw and goal.
    pub draws: ArrayView2<'a, f64>,
    /// The standard deviation of each goal's outcome that would be left if those of all the runs were known.
    pub doubts: ArrayView1<'a, f64>,
}

/// The logarithm of a prospect's worth.
pub type Worth<'a> = Box<dyn Fn(Prospect<'_>) -> f64 + 'a>;

/// Says what experiments are worth. The search follows the slope of that, so it should be smooth and nowhere flat.
///
/// ```
/// use dkp_models::prelude::*;
/// use dkp_models::{Prospect, Situation, Worth};
///
/// /// The upper confidence bound of the first goal.
/// #[derive(Debug)]
/// struct Optimism(f64);
///
/// impl Acquisition for Optimism {
///     fn given<'a>(&'a self, situation: Situation<'a>) -> Worth<'a> {
///         Box::new(move |prospect: Prospect<'_>| {
///             let merits = prospect.draws.column(0).mapv(|value| situation.goals[0].merit(value));
///             (merits.sum() / merits.len() as f64 + self.0 * prospect.doubts[0]) / situation.spreads[0]
///         })
///     }
/// }
///
/// let x = Array2::from_shape_fn((15, 1), |(row, _)| row as f64 * 0.3);
/// let fitted = FitOptions::new().fit(&Dataset::new(x.clone(), x.mapv(f64::sin))?)?;
/// let next = Suggest::maximise().acquisition(Optimism(0.5)).in_ranges(&fitted)?;
/// assert!((next.inputs[[0, 0]] - 1.57).abs() < 0.2);
/// # Ok::<(), Error>(())
/// ```
pub trait Acquisition: Debug + Send + Sync {
    /// The worth of any experiment in this situation.
    fn given<'a>(&'a self, situation: Situation<'a>) -> Worth<'a>;
}

/// ln E\[the hypervolume that an experiment adds to the runs', if it meets the limits\].
///
/// With one objective that is the noisy expected improvement. Its corners are smoothed and given slow tails, so that it has a slope where
/// no draw improves (Ament et al., 2023).
#[derive(Clone, Copy, Debug, Default)]
pub struct Improvement;

impl Acquisition for Improvement {
    fn given<'a>(&'a self, Situation { goals, runs, reference, spreads }: Situation<'a>) -> Worth<'a> {
        let scale =
            move |merits: &mut [f64]| merits.iter_mut().zip(spreads).for_each(|(merit, spread)| *merit /= spread);
        let mut reference = reference.to_vec();
        scale(&mut reference);
        let cells_of = |draw: ArrayView2<'_, f64>| {
            let mut points = Vec::from_iter(draw.outer_iter().map(|run| merits(goals, run.iter().copied())));
            points.iter_mut().flatten().for_each(|point| scale(point));
            open_cells(&points, &reference)
        };
        let cells = Vec::from_iter(runs.outer_iter().map(cells_of));
        Box::new(move |prospect: Prospect<'_>| {
            let (mut total, mut point) = (0.0, Vec::new());
            for ((draw, cells), met) in prospect.draws.outer_iter().zip(&cells).zip(limits_met(goals, prospect)) {
                point.clear();
                point.extend(
                    goals.iter().zip(draw).filter(|(goal, _)| goal.is_objective()).map(|(goal, &it)| goal.merit(it)),
                );
                scale(&mut point);
                total += met * gain(cells, &point, soft_positive);
            }
            (total / cells.len() as f64).ln()
        })
    }
}

/// ln (the chance of meeting the limits × the geometric mean of the doubts), over the outcomes that are to be explored, or else over all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exploration;

impl Acquisition for Exploration {
    fn given<'a>(&'a self, Situation { goals, .. }: Situation<'a>) -> Worth<'a> {
        let mut explored = Vec::from_iter((0..goals.len()).filter(|&goal| goals[goal].aim == Some(Aim::Explore)));
        if explored.is_empty() {
            explored.extend(0..goals.len());
        }
        Box::new(move |prospect: Prospect<'_>| {
            let met = limits_met(goals, prospect);
            let ln_doubt: f64 = explored.iter().map(|&goal| prospect.doubts[goal].ln()).sum();
            ln_doubt / explored.len() as f64 + (met.iter().sum::<f64>() / met.len() as f64).ln()
        })
    }
}

/// (x + √(x² + 4τ²)) / 2, which is max(x, 0) but for a tail of τ² / |x|.
fn soft_positive(x: f64) -> f64 {
    let root = (x * x + 4.0 * SOFT_GAIN * SOFT_GAIN).sqrt();
    if x > 0.0 { 0.5 * (x + root) } else { 2.0 * SOFT_GAIN * SOFT_GAIN / (root - x) }
}

/// For each draw, nearly one if it meets all the limits, and nearly zero if not.
fn limits_met(goals: &[Goal], prospect: Prospect<'_>) -> Vec<f64> {
    let mut met = vec![1.0; prospect.draws.nrows()];
    for (goal, values) in goals.iter().zip(prospect.draws.columns()).filter(|(goal, _)| goal.has_limits()) {
        let width = (SOFT_LIMIT * values.std(0.0)).max(f64::MIN_POSITIVE);
        for (met, &value) in met.iter_mut().zip(values) {
            let inside = (goal.margin(value) / width).max(-1e20);
            *met *= 1.0 / (1.0 + (-inside).exp()) + LIMIT_TAIL / (1.0 + inside.min(0.0).powi(2));
        }
    }
    met
}

#[cfg(test)]
mod tests {
    use super::*;
    use dkp_core::ndarray::{Array1, Array2, Array3};
    use dkp_core::statrs::distribution::{Continuous, ContinuousCDF, Normal};

    /// The worth of N(`mean`, 1) after a run that gave 0, with an independent outcome N(0, 1) that must be at most 0.5.
    fn worth(mean: f64) -> f64 {
        let limit = Goal::within("b", None, Some(0.5));
        let (goals, side) = ([Goal::new("a", Aim::Maximise), limit], 300);
        let quantile = |place: usize| Normal::standard().inverse_cdf((place as f64 + 0.5) / side as f64);
        let value = |(draw, goal): (usize, usize)| [mean + quantile(draw % side), quantile(draw / side)][goal];
        let (draws, runs) = (Array2::from_shape_fn((side * side, 2), value), Array3::zeros((side * side, 1, 2)));
        let worth =
            Improvement.given(Situation { goals: &goals, runs: runs.view(), reference: &[-9.0], spreads: &[1.0] });
        worth(Prospect { draws: draws.view(), doubts: Array1::ones(2).view() })
    }

    #[test]
    fn with_one_objective_it_is_the_expected_improvement_times_the_chance_of_the_limit() {
        let normal = Normal::standard();
        for mean in [-1.0, 0.0, 2.0] {
            let expected = (normal.pdf(mean) + mean * normal.cdf(mean)) * normal.cdf(0.5);
            assert!((worth(mean) - expected.ln()).abs() < 0.01, "{mean}");
        }
        assert!(worth(-50.0) > worth(-51.0) && worth(-51.0).is_finite());
    }
}
