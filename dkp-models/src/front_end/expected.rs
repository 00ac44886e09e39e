//! The uncertainty of a prediction apart from its noise.

use dkp_core::SortByNumber;
use dkp_core::ndarray::ArrayView2;
use dkp_core::statrs::distribution::{ContinuousCDF, Normal};
use dkp_infer::{Fitted, Outlook};

/// Each member's distribution is taken at this many evenly spaced quantiles.
const POINTS: usize = 400;

/// For each target, the ends of each row's interval for E\[y\]; `None` if the model cannot give that in the target's units.
pub fn expected_intervals(fitted: &Fitted, x: ArrayView2<'_, f64>, level: f64) -> Vec<Option<Vec<[f64; 2]>>> {
    let outlooks = if fitted.schema().classes().is_some() { None } else { fitted.sampler().outlooks(x).ok() };
    let scores =
        Vec::from_iter((0..POINTS).map(|at| Normal::standard().inverse_cdf((at as f64 + 0.5) / POINTS as f64)));
    let of_target = |target: usize| {
        let own = Vec::from_iter(outlooks.as_ref()?.iter().filter(|outlook| outlook.target == target));
        let of_row = |row: usize| {
            let points = |outlook: &&Outlook| {
                let value = |score: &f64| {
                    outlook.expected(row, outlook.mean[row] + score * outlook.covariance[[row, row]].max(0.0).sqrt())
                };
                Vec::from_iter(scores.iter().map(|score| (value(score), outlook.weight / POINTS as f64)))
            };
            let mut points = Vec::from_iter(own.iter().flat_map(points));
            points.sort_by_number(|point| point.0);
            [0.5 * (1.0 - level), 0.5 * (1.0 + level)].map(|mut left| {
                let is_reached = |(_, weight): &&(f64, f64)| {
                    left -= weight;
                    left <= 0.0
                };
                points.iter().find(is_reached).unwrap_or(&points[points.len() - 1]).0
            })
        };
        (!own.is_empty() && own.iter().all(|outlook| outlook.has_units)).then(|| (0..x.nrows()).map(of_row).collect())
    };
    (0..fitted.schema().targets().len()).map(of_target).collect()
}
