//! Columns that repeat.

use dkp_core::{ChosenColumns, Context, Gram, InputColumn, ModelNode, Var};
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;

/// G = cos(2π (x − y) / p), averaged over the columns: the Gram matrix of a cosine and a sine.
///
/// By itself it is a sine wave. A squared exponential kernel on it gives exp(−2 sin²(π (x − y) / p) / ℓ²), a smooth
/// function of any shape with the period p. The period is in the columns' own units, which for a date are days.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Periodic {
    columns: Vec<String>,
    period: f64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    learn_period: bool,
}

impl Periodic {
    /// These columns, with a fixed period.
    pub fn new(columns: impl IntoIterator<Item = impl ToString>, period: f64) -> Self {
        Self { columns: super::names(columns), period, learn_period: false }
    }

    /// Makes the period a parameter, which starts where it was given. That start must be near enough to gain or lose
    /// less than about half a cycle over the data.
    #[must_use]
    pub fn learn_period(self) -> Self {
        Self { learn_period: true, ..self }
    }

    /// The angle that one standardised unit of `column` turns through.
    fn radians_per_unit(&self, column: &InputColumn) -> f64 {
        TAU * column.scale().unwrap_or(1.0) / self.period
    }

    fn period(&self, columns: &ChosenColumns, cx: &Context) -> Var {
        let period = self.period;
        cx.require(period > 0.0 && period.is_finite(), format_args!("`period` must be positive, not {period}"));
        if !self.learn_period {
            return Var::scalar(period);
        }
        // A step in ln p turns a row's phase by as many times that step as the row is radians from the centre.
        let reaches = columns.inputs().iter().map(|column| self.radians_per_unit(column) * column.spread());
        cx.scale_steps("period", Var::scalar(1.0 / reaches.fold(1.0, f64::max)));
        cx.positive("period", period)
    }
}

#[typetag::serde(name = "dkp.periodic")]
impl ModelNode for Periodic {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let columns = columns.without_missing_marks();
        for input in columns.inputs().iter().filter(|input| input.field() != input.name()) {
            cx.require(
                false,
                format_args!("`{}` holds categories, which have no period; give it as numbers", input.field()),
            );
        }
        // G depends only on differences, so the angle counts from the column's centre, where it has the most digits.
        let frequencies = columns.scales(cx) * TAU / self.period(&columns, cx);
        let weight = 1.0 / (columns.inputs().len() as f64).sqrt();
        let features = |values: Var| {
            let angles = values * frequencies;
            angles.cos().beside(angles.sin()) * weight
        };
        columns.gram(features, cx)
    }

    fn is_periodic(&self) -> bool {
        true
    }

    /// A step that suits the whole range of days would send an inducing row anywhere in the week.
    fn inducing_step(&self, column: &InputColumn) -> f64 {
        1.0 / self.radians_per_unit(column)
    }
}
