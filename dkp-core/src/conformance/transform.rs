//! The checks of preprocessing.

use super::probe::{ensure_same, scatter};
use super::{Property, Violation, ensure, ensure_finite, reloaded};
use crate::Transform;
use ndarray::{Array2, ArrayView2, AsArray, Ix2, ShapeBuilder, s};

/// The most rows that are looked at.
const ROWS: usize = 16;

/// Checks a transform on two or more `rows` of the data that it is meant for.
pub fn check_transform<'a>(
    transform: &(dyn Transform + 'static),
    rows: impl AsArray<'a, f64, Ix2>,
) -> Result<(), Violation> {
    let rows: ArrayView2<'_, f64> = rows.into();
    let columns = transform.columns();
    let detail =
        format_args!("it needs two or more rows of {columns} column(s), not {} of {}", rows.nrows(), rows.ncols());
    ensure(rows.nrows() >= 2 && rows.ncols() == columns, Property::Recording, detail)?;
    let rows = rows.slice(s![..rows.nrows().min(ROWS), ..]);

    let together = applied(transform, rows);
    ensure_finite([&together], "a transformed value")?;
    // Training passes column-major arrays, and prediction usually row-major ones.
    let mut by_column = Array2::zeros(rows.dim().f());
    by_column.assign(&rows);
    transform.apply(by_column.view_mut());
    ensure_same(&together, &by_column, Property::Consistency, |_, _| {
        "its result depends on the array's layout in memory".into()
    })?;
    for row in 0..rows.nrows() {
        let alone = applied(transform, rows.slice(s![row..=row, ..]));
        let detail = |a, b| format!("a row gets {a} alone, but {b} among others");
        ensure_same(&alone, together.row(row), Property::Independence, detail)?;
    }

    let weights = Array2::from_shape_fn(rows.dim(), |(i, j)| scatter(i, j));
    let mut gradients = weights.clone();
    if transform.pull_back(rows, gradients.view_mut()) {
        // Each column is stepped in proportion to its spread, whatever its units.
        let spreads = rows.std_axis(ndarray::Axis(0), 0.0);
        let direction = Array2::from_shape_fn(rows.dim(), |(i, j)| scatter(i + ROWS, j) * spreads[j]);
        let at = |step: f64| (applied(transform, (&rows + &direction * step).view()) * &weights).sum();
        let (slope, expected) = ((gradients * &direction).sum(), (at(1e-6) - at(-1e-6)) / 2e-6);
        let detail = format_args!("`pull_back` gives {slope}, but finite differences give {expected}");
        ensure((slope - expected).abs() <= 1e-4 * (1.0 + expected.abs()), Property::Gradients, detail)?;
    }
    ensure(
        applied(&*reloaded(transform)?, rows) == together,
        Property::Serde,
        "the loaded transform gives other values",
    )
}

fn applied(transform: &dyn Transform, rows: ArrayView2<'_, f64>) -> Array2<f64> {
    let mut result = rows.as_standard_layout().into_owned();
    transform.apply(result.view_mut());
    result
}
