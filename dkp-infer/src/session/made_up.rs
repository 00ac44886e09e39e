//! Made-up points, each of which is the mean of several rows that the output kernel finds alike.

use super::centred::Centred;
use super::distances::{Distances, closest};
use crate::description::kept::KeptRows;
use dkp_core::{Field, Result};
use ndarray::{Array2, ArrayView2, Axis, s};

/// The fewest rows that a point may stand for, and that a label may be shown for.
pub(crate) const FEWEST_ROWS: usize = 4;
/// The rows for each point, at the least and at the most, on which they are placed.
const ROWS_A_POINT: (usize, usize) = (6, 20);
const ROUNDS: usize = 3;

/// The centres that k-means finds among the `kept` rows, in the kernel's own distances. Too few rows give none.
pub(crate) fn made_up_points(model: Centred<'_>, kept: &KeptRows) -> Result<Array2<f64>> {
    let description = model.description;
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
        Distances::to(model.with(&at_points), &Vec::from_iter(0..points.nrows()))?
            .for_each(rows, |row, distances| members[closest(distances)].push(row))?;
        members.retain(|members| members.len() >= FEWEST_ROWS);
        points = centres(rows, &members, &description.schema.code_inputs());
    }
    Ok(points)
}

/// The mean of each group of rows. In an input that holds `codes`, it has that of most of the rows, if those are enough to hide each.
fn centres(rows: ArrayView2<'_, f64>, groups: &[Vec<usize>], codes: &[usize]) -> Array2<f64> {
    let mut centres = Array2::zeros((groups.len(), rows.ncols()));
    for (mut centre, members) in centres.rows_mut().into_iter().zip(groups) {
        let members = rows.select(Axis(0), members);
        centre.assign(&(members.sum_axis(Axis(0)) / members.nrows() as f64));
        for &input in codes {
            let mut sorted = members.column(input).to_vec();
            sorted.sort_by(f64::total_cmp);
            let is_usual = |run: &&[f64]| run.len() >= FEWEST_ROWS && 2 * run.len() > sorted.len();
            centre[input] = sorted.chunk_by(|a, b| a == b).find(is_usual).map_or(Field::NO_CODE, |run| run[0]);
        }
    }
    centres
}
