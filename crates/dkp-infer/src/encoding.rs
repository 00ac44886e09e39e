//! Targets between the user's units and the likelihood's.

use dkp_core::engine::mean_and_deviation;
use dkp_core::{BatchSource, Error, Likelihood, Result, Schema, TargetKind, limits};
use ndarray::{Array1, ArrayView2, ArrayViewMut2};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Encoding {
    pub kind: TargetKind,
    /// For each column that the likelihood sees: user's value = offset + scale × model's value.
    pub offsets: Vec<f64>,
    pub scales: Vec<f64>,
}

impl Encoding {
    /// Standardises real targets on these rows, and checks that the likelihood suits them.
    pub fn fit(likelihood: &dyn Likelihood, data: &dyn BatchSource) -> Result<Self> {
        let mut encoding = Self::identity(likelihood.targets(), Self::columns(likelihood, data.schema())?);
        encoding.check(data.targets(), data.schema())?;
        if encoding.kind == TargetKind::Real {
            for (col, column) in data.targets().columns().into_iter().enumerate() {
                let present: Array1<f64> = column.iter().copied().filter(|y| !y.is_nan()).collect();
                if present.is_empty() {
                    let name = &data.schema().targets()[col];
                    return Err(Error::Data(format!(
                        "column `{name}`: every value is missing, so it cannot be a target"
                    )));
                }
                let (mean, sd) = mean_and_deviation(present.view());
                (encoding.offsets[col], encoding.scales[col]) =
                    (mean, if sd > 0.0 { sd } else { scale_of_constant(mean, present.len()) });
            }
        }
        Ok(encoding)
    }

    pub fn identity(kind: TargetKind, columns: usize) -> Self {
        Self { kind, offsets: vec![0.0; columns], scales: vec![1.0; columns] }
    }

    /// The number of columns that the likelihood sees, if it suits the targets.
    pub fn columns(likelihood: &dyn Likelihood, schema: &Schema) -> Result<usize> {
        let refuse =
            |need: String| Err(Error::Data(format!("the `{}` likelihood needs {need}", likelihood.typetag_name())));
        match (likelihood.targets(), schema.classes().map(<[String]>::len)) {
            (TargetKind::Binary, Some(2)) => Ok(1),
            (TargetKind::Binary, Some(count)) => {
                refuse(format!("two classes, but the target has {count}; use `categorical`"))
            }
            (TargetKind::Class, Some(count @ 2..=limits::WIDTH)) => Ok(count),
            (TargetKind::Class, Some(count)) => {
                refuse(format!("2 to {} classes, but the target has {count}", limits::WIDTH))
            }
            (TargetKind::Binary | TargetKind::Class, None) => {
                refuse("classes, but the target is numeric; give it as labels".into())
            }
            (_, Some(_)) => refuse("numbers, but the target is a class; use `bernoulli` or `categorical`".into()),
            (_, None) => Ok(schema.targets().len()),
        }
    }

    /// Checks that every value is missing, or one that the likelihood can have produced.
    pub fn check(&self, targets: ArrayView2<'_, f64>, schema: &Schema) -> Result<()> {
        if targets.ncols() != schema.targets().len() {
            return Err(Error::Data(format!(
                "there are {} target column(s), not {}",
                targets.ncols(),
                schema.targets().len()
            )));
        }
        let (end, need) = match (self.kind, schema.classes()) {
            (TargetKind::Real, _) => (None, "a finite number"),
            (_, Some(classes)) => (Some(classes.len() as f64), "the index of a class"),
            _ => (Some(f64::INFINITY), "a count (a whole number from 0 up)"),
        };
        let suits = |y: f64| y.is_finite() && end.is_none_or(|end| (0.0..end).contains(&y) && y.fract() == 0.0);
        match targets.indexed_iter().find(|&(_, &y)| !y.is_nan() && !suits(y)) {
            Some(((row, col), y)) => {
                Err(Error::Data(format!("row {}, column `{}`: {y} is not {need}", row + 1, schema.targets()[col])))
            }
            None => Ok(()),
        }
    }

    /// The offset and the scale of a latent function. Those past the targets have no units.
    pub fn units(&self, function: usize) -> (f64, f64) {
        self.offsets.get(function).copied().zip(self.scales.get(function).copied()).unwrap_or((0.0, 1.0))
    }

    /// Writes the targets of `rows` as the likelihood sees them, one a row of `into`. A missing target becomes zero.
    pub fn encode(&self, targets: ArrayView2<'_, f64>, rows: &[usize], mut into: ArrayViewMut2<'_, f64>) {
        for (col, column) in into.columns_mut().into_iter().enumerate() {
            let (offset, scale) = self.units(col);
            for (value, &row) in column.into_iter().zip(rows) {
                *value = match self.kind {
                    TargetKind::Class => f64::from(targets[[row, 0]] == col as f64),
                    _ if targets[[row, col]].is_nan() => 0.0,
                    _ => (targets[[row, col]] - offset) / scale,
                };
            }
        }
    }
}

/// A constant target has no spread to take a scale from, so it takes its own size. One or two rows say nothing of the
/// spread, but more are evidence that there is none, and then the model's own error should be invisible.
fn scale_of_constant(value: f64, rows: usize) -> f64 {
    let size = if value == 0.0 { 1.0 } else { value.abs() };
    if rows > 2 { 1e-6 * size } else { size }
}
