//! Made-up points, each of which is the mean of several rows that the output kernel finds alike.

use super::distances::{Distances, closest};
use crate::description::described::Description;
use crate::description::kept::KeptRows;
use dkp_core::{Parameters, Result};
use dkp_tensor::Options;
use ndarray::{Array2, ArrayView2, Axis, s};

/// The fewest rows that a point may stand for, and that a label may be shown for.
pub(crate) const FEWEST_ROWS: usize = 4;
/// The rows for each point, at the least and at the most, on which they are placed.
const ROWS_A_POINT: (usize, usize) = (6, 20);
const ROUNDS: usize = 3;

/// The centres that k-means finds among the `kept` rows, in the kernel's own distances. Too few rows give none.
pub(crate) fn made_up_points(
    description: &Description,
    kept: &KeptRows,
    parameters: &Parameters,
    options: &Options,
) -> Result<Array2<f64>> {
    let count = (kept.count() / ROWS_A_POINT.0).max(1).min(description.model.summary_points());
    // The rows are in a random order.
    let rows = kept.inputs().slice_move(s![..kept.count().min(count * ROWS_A_POINT.1), ..]);
    let mut points = rows.slice(s![..count, ..]).to_owned();
    for _ in 0..ROUNDS {
        if points.is_empty() {
            break;
        }
        let at_points = description.at_points(points.view())?;
        let mut members = vec![Vec::new(); points.nrows()];
        Distances::to(&at_points, parameters, &Vec::from_iter(0..points.nrows()), options)?
            .for_each(rows, |row, distances| members[closest(distances)].push(row))?;
        members.retain(|members| members.len() >= FEWEST_ROWS);
        points = means(rows, &members);
    }
    Ok(points)
}

fn means(rows: ArrayView2<'_, f64>, groups: &[Vec<usize>]) -> Array2<f64> {
    let mut means = Array2::zeros((groups.len(), rows.ncols()));
    for (mut mean, members) in means.rows_mut().into_iter().zip(groups) {
        mean.assign(&(rows.select(Axis(0), members).sum_axis(Axis(0)) / members.len() as f64));
    }
    means
}
