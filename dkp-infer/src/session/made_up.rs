//! Made-up points, each of which is the mean of several rows that the output kernel finds alike.

use super::centred::Centred;
use super::chunks::Rows;
use super::distances::{Distances, closest};
use super::features::Features;
use crate::description::kept::KeptRows;
use dkp_core::{Field, Result, SortByNumber};
use ndarray::{Array2, ArrayView2, Axis, s};

/// The fewest rows that a point may stand for, and that a label may be shown for.
pub(crate) const FEWEST_ROWS: usize = 4;
/// The rows for each point, at the least and at the most, on which they are placed.
const ROWS_A_POINT: (usize, usize) = (6, 20);
const ROUNDS: usize = 3;
/// One point in this many may be outlying. Each has this share of the rows beyond it, and so many are tried at the most.
const POINTS_AN_OUTLIER: usize = 12;
const OUTER_SHARES: [f64; 4] = [0.003, 0.0125, 0.025, 0.0375];
const MOST_TRIED: usize = 2_048;
const CHUNK_ROWS: usize = 64;

/// The centres that k-means finds among the `kept` rows, in the kernel's own distances, and some outlying points. Too few rows give none.
pub(crate) fn made_up_points(model: Centred<'_>, kept: &KeptRows) -> Result<Array2<f64>> {
    let description = model.description;
    let outliers = description.model.summary_points() / POINTS_AN_OUTLIER;
    let count = (kept.count() / ROWS_A_POINT.0).max(1).min(description.model.summary_points() - outliers);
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
    with_outlying(model, points, outliers.min(count / POINTS_AN_OUTLIER))
}

/// The `points`, and up to `count` copies of some of them that each have one input moved out to a quantile near its end.
///
/// No mean of rows lies at the end of an input, so a summary at those alone would miss what a function does there. The copies
/// are those of which the points leave out most.
fn with_outlying(model: Centred<'_>, mut points: Array2<f64>, count: usize) -> Result<Array2<f64>> {
    let mut moves = Vec::new();
    let columns = model.description.signature.columns().iter().enumerate();
    for (input, column) in columns.filter(|(_, column)| column.is_continuous()) {
        for (end, outwards) in [(0.0, -1.0), (1.0, 1.0)] {
            let reach = |point: &usize| outwards * points[[*point, input]];
            let Some(point) = (0..points.nrows()).max_by(|a, b| reach(a).total_cmp(&reach(b))) else { continue };
            let mut values = OUTER_SHARES.map(|share| column.quantile(end - outwards * share)).to_vec();
            values.dedup();
            moves.extend(
                values.into_iter().filter(|value| outwards * value > reach(&point)).map(|it| (point, input, it)),
            );
        }
    }
    moves.truncate(MOST_TRIED);
    if moves.is_empty() || count == 0 {
        return Ok(points);
    }
    let mut copies = points.select(Axis(0), &Vec::from_iter(moves.iter().map(|&(point, ..)| point)));
    moves.iter().enumerate().for_each(|(copy, &(_, input, value))| copies[[copy, input]] = value);

    let at_points = model.description.at_points(points.view())?;
    let residuals =
        Features::new(model.with(&at_points), Rows::streamed(1, CHUNK_ROWS), None)?.of(copies.view(), None)?.residuals;
    let mut order = Vec::from_iter(0..moves.len());
    order.sort_by_number(|&row| -residuals[row]);
    order.truncate(count);
    order.sort_unstable();
    points.append(Axis(0), copies.select(Axis(0), &order).view()).expect("a copy is as wide as a point");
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
