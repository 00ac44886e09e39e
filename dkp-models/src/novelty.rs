//! How far new rows lie from those that a model was trained on.

use dkp_core::ndarray::{Array1, Array2, ArrayView1, AsArray, Axis, Ix2, s};
use dkp_core::{Error, Field, Result, Schema};
use dkp_infer::Fitted;

/// The most rows that stand for the training data, and the most whose own spacing is measured.
const MOST_ROWS: usize = 4_000;
const SPACED_ROWS: usize = 400;
/// The usual spacing is that which this share of the rows are within.
const USUAL_SHARE: f64 = 0.95;
/// At this many times the usual spacing, the novelty is 1 − 1/e.
const REACH: f64 = 1.5;

/// 1 − exp(−(d / 1.5 s)⁴), which runs from 0 among the training rows to 1 far from them.
///
/// d is the distance to the nearest training row, with numbers in units of their standard deviation. s is the distance
/// within which 95% of the training rows have a neighbour. Where a model keeps no rows, its inducing points stand for them.
#[derive(Debug)]
pub struct Novelty<'a> {
    schema: &'a Schema,
    /// What each preprocessed input is multiplied by.
    factors: Array1<f64>,
    /// Whether each input holds codes.
    are_codes: Vec<bool>,
    rows: Array2<f64>,
    squared_spacing: f64,
}

impl<'a> Novelty<'a> {
    /// The measure for a model of a table.
    pub fn new(fitted: &'a Fitted) -> Result<Self> {
        let schema = fitted.schema();
        let rows = known_rows(fitted).filter(|_| schema.is_plain_table()).ok_or_else(|| {
            Error::Model(
                "novelty needs a model of a table, with training rows or inducing points among its inputs".into(),
            )
        })?;
        let mut factors =
            rows.std_axis(Axis(0), 0.0).mapv(|deviation| if deviation > 0.0 { 1.0 / deviation } else { 1.0 });
        // Categories and marks of missing cells count as zero or one, however rare they are.
        let mut ends = Array2::from_shape_fn((2, factors.len()), |(end, _)| end as f64);
        schema.transform().inspect(|transform| transform.apply(ends.view_mut()));
        for (field, places) in schema.columns() {
            for place in places.skip(field.is_numeric().into()) {
                let step = (ends[[1, place]] - ends[[0, place]]).abs();
                factors[place] = if step > 0.0 { 1.0 / step } else { 1.0 };
            }
        }

        let mut are_codes = vec![false; factors.len()];
        schema.code_inputs().into_iter().for_each(|place| are_codes[place] = true);
        // A new group is no surprise to a model that has groups.
        if schema.group().is_some() {
            factors.slice_mut(s![-1..]).fill(0.0);
        }
        let rows = rows * &factors;
        let to_another =
            |row| squared_distances(&rows, row, &are_codes).filter(|&distance| distance > 0.0).reduce(f64::min);
        let mut spacings = Vec::from_iter(rows.outer_iter().take(SPACED_ROWS).filter_map(to_another));
        spacings.sort_by(f64::total_cmp);
        let squared_spacing = spacings.get((USUAL_SHARE * spacings.len() as f64) as usize).copied().unwrap_or(1.0);
        Ok(Self { schema, factors, are_codes, rows, squared_spacing })
    }

    /// The novelty of each row of `x`, which is in the user's units.
    pub fn of<'x>(&self, x: impl AsArray<'x, f64, Ix2>) -> Result<Array1<f64>> {
        let mut x = x.into().as_standard_layout().into_owned();
        if x.ncols() != self.factors.len() || x.iter().any(|value| value.is_infinite()) {
            return Err(Error::Data(format!(
                "the model takes {} input column(s) of finite numbers",
                self.factors.len()
            )));
        }
        self.schema.fill_gaps(x.view_mut());
        self.schema.transform().inspect(|transform| transform.apply(x.view_mut()));
        Ok((x * &self.factors).map_axis(Axis(1), |row| {
            let squared = squared_distances(&self.rows, row, &self.are_codes).fold(f64::INFINITY, f64::min);
            -(-(squared / (REACH * REACH * self.squared_spacing)).powi(2)).exp_m1()
        }))
    }
}

/// The preprocessed inputs of the rows that the model keeps, which are in a random order, or else its inducing points.
fn known_rows(fitted: &Fitted) -> Option<Array2<f64>> {
    let width = fitted.schema().inputs().len();
    let first =
        |rows: &Array2<f64>| rows.slice(s![..rows.nrows().min(MOST_ROWS), ..width]).as_standard_layout().into_owned();
    if let Some(kept) = fitted.description().kept_rows() {
        return Some(first(&kept.inputs().slice(s![..kept.count().min(MOST_ROWS), ..]).to_owned()));
    }
    let trace = fitted.model().trace(fitted.signature()).ok()?;
    let of_each_member = fitted.parameters().draws(trace.started_on_rows()?).ok()?;
    Some(first(&of_each_member.index_axis_move(Axis(0), 0)))
}

fn squared_distances<'a>(
    rows: &'a Array2<f64>,
    to: ArrayView1<'_, f64>,
    are_codes: &'a [bool],
) -> impl Iterator<Item = f64> + use<'a> {
    let to = to.to_vec();
    let rows = rows.as_slice().unwrap_or_default().chunks_exact(to.len());
    // Two codes are as far apart as two categories with inputs of their own.
    let along = |((&a, &b), &is_code): ((&f64, &f64), &bool)| match is_code {
        true => 2.0 * f64::from(a != b && a != Field::NO_CODE),
        false => (a - b) * (a - b),
    };
    rows.map(move |row| row.iter().zip(&to).zip(are_codes).map(along).sum())
}
