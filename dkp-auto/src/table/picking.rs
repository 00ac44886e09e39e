//! Picks the few columns that matter in a wide table.

use crate::tuning::narrow::{FALSE_ALARMS, MOST_PICKED};
use dkp_core::BatchSource;
use dkp_core::ndarray::{Array1, Array2, ArrayView1, Axis};
use dkp_core::statrs::distribution::{Beta, ContinuousCDF};
use dkp_infer::inputs_of;

/// A column's effect is sought among the polynomials of its ranks up to this degree.
const DEGREE: i32 = 3;
/// The most values that are looked at.
const MOST_VALUES: usize = 1 << 22;
/// A direction is dropped if those before it leave less than this share of its length.
const LEAST_LEFT: f64 = 1e-8;

/// The columns that explain more of the targets in these rows than chance would, each beside those before it, in the table's order.
pub(super) fn picked_columns(data: &dyn BatchSource, rows: &[usize]) -> Vec<String> {
    let rows = &rows[..rows.len().min(MOST_VALUES / data.schema().inputs().len().max(1))];
    let (inputs, columns) = (inputs_of(data, rows), data.schema().columns());
    let shapes = Vec::from_iter(inputs.columns().into_iter().map(shapes_of));
    let (mut left, mut used) = (scored_targets(data, rows), vec![constant(rows.len())]);
    let mut picked = Vec::new();
    while picked.len() < MOST_PICKED {
        let chances = shapes.iter().map(|own| chance(own, &left, rows.len().saturating_sub(used.len())));
        let best = chances.enumerate().filter(|(input, _)| !picked.contains(input)).min_by(|a, b| a.1.total_cmp(&b.1));
        let Some((input, _)) = best.filter(|(_, chance)| chance * ((shapes.len() * left.len()) as f64) < FALSE_ALARMS)
        else {
            break;
        };
        picked.push(input);
        for shape in &shapes[input] {
            let Some(new) = direction(shape.clone(), &used) else { continue };
            left.iter_mut().for_each(|target| remove(&new, target));
            used.push(new);
        }
    }
    let kept = columns
        .into_iter()
        .filter(|(field, places)| !field.is_group() && picked.iter().any(|input| places.contains(input)));
    kept.map(|(field, _)| field.name().to_owned()).collect()
}

/// Each target's centred ranks, which no wild value sways, or whether the rows are of each class.
fn scored_targets(data: &dyn BatchSource, rows: &[usize]) -> Vec<Array1<f64>> {
    let targets: Array2<f64> = data.targets().select(Axis(0), rows);
    let scores = match data.schema().classes().map(<[String]>::len) {
        Some(count) => Vec::from_iter(
            (usize::from(count == 2)..count).map(|class| targets.column(0).mapv(|own| f64::from(own == class as f64))),
        ),
        None => targets.columns().into_iter().map(ranks).collect(),
    };
    scores.into_iter().filter_map(|own| direction(own, &[constant(rows.len())])).collect()
}

/// Orthonormal polynomials of the ranks of some values, with no constant.
fn shapes_of(values: ArrayView1<'_, f64>) -> Vec<Array1<f64>> {
    let (ranks, mut all) = (ranks(values), vec![constant(values.len())]);
    for degree in 1..=DEGREE {
        all.extend(direction(ranks.powi(degree), &all));
    }
    all.split_off(1)
}

/// From −1 to 1. Ties share theirs, and a missing value has zero.
fn ranks(values: ArrayView1<'_, f64>) -> Array1<f64> {
    let sorted = crate::order::sorted_finite(values.iter().copied());
    let rank =
        |value: f64| sorted.partition_point(|&other| other < value) + sorted.partition_point(|&other| other <= value);
    values.mapv(|value| if value.is_finite() { rank(value) as f64 / sorted.len() as f64 - 1.0 } else { 0.0 })
}

fn constant(rows: usize) -> Array1<f64> {
    Array1::from_elem(rows, 1.0 / (rows as f64).sqrt())
}

/// The unit vector along what some orthonormal `others` leave of `vector`, if they leave anything.
fn direction(mut vector: Array1<f64>, others: &[Array1<f64>]) -> Option<Array1<f64>> {
    let length = vector.dot(&vector).sqrt();
    others.iter().for_each(|other| remove(other, &mut vector));
    let left = vector.dot(&vector).sqrt();
    (left > LEAST_LEFT * length).then(|| vector / left)
}

/// Takes from `vector` its part along a `unit` one.
fn remove(unit: &Array1<f64>, vector: &mut Array1<f64>) {
    let overlap = unit.dot(vector);
    vector.scaled_add(-overlap, unit);
}

/// The least chance, over the `targets`, that noise with this many degrees of freedom would lie as much along the `shapes` as one does.
fn chance(shapes: &[Array1<f64>], targets: &[Array1<f64>], freedom: usize) -> f64 {
    let Ok(of_noise) = Beta::new(0.5 * freedom.saturating_sub(shapes.len()) as f64, 0.5 * shapes.len() as f64) else {
        return 1.0;
    };
    let explained =
        |target: &Array1<f64>| shapes.iter().map(|shape| shape.dot(target).powi(2)).sum::<f64>() / target.dot(target);
    of_noise.cdf((1.0 - targets.iter().map(explained).fold(0.0, f64::max)).max(0.0))
}
