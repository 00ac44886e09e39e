//! One Gram matrix that gives way to another.

use dkp_core::{ChosenColumns, Context, Gram, ModelNode, Var};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// Where the width starts unless it is given, as a share of the column's spread.
const WIDTH_SHARE: f64 = 0.1;

/// G = (1 − s(x)) (1 − s(y)) G₁ + s(x) s(y) G₂, with s(x) = sigmoid((x − c) / w) along one column.
///
/// The first source holds before the change, and the second after it. The place c and the width w are learned, as the
/// parameters `at` and `width`, in the column's own units.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangePoint {
    columns: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    at: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    width: Option<f64>,
}

impl ChangePoint {
    /// A change along `column`, which starts at its median, with a width of a tenth of its spread.
    pub fn new(column: impl ToString) -> Self {
        Self { columns: super::names([column]), at: None, width: None }
    }

    /// Sets where c starts.
    #[must_use]
    pub fn at(self, at: f64) -> Self {
        Self { at: Some(at), ..self }
    }

    /// Sets where w starts.
    #[must_use]
    pub fn width(self, width: f64) -> Self {
        Self { width: Some(width), ..self }
    }
}

#[typetag::serde(name = "dkp.change-point")]
impl ModelNode for ChangePoint {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn sources(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn forward(&self, from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let columns = columns.without_missing_marks();
        let [column] = columns.inputs() else {
            cx.require(false, "a change point lies along one column of numbers or dates; name one in `columns`");
            return from[0];
        };
        let spread = column.spread() * column.scale().unwrap_or(1.0);
        cx.require(spread > 0.0, format_args!("`{}` is constant, so nothing can change along it", column.name()));
        let median = column.to_raw(column.quantile(0.5)).unwrap_or(0.0);
        cx.scale_steps("at", Var::scalar(spread));
        let at = cx.real("at", self.at.unwrap_or(median));
        let width = cx.positive("width", self.width.unwrap_or(WIDTH_SHARE * spread));

        let gated = |source: &Gram, direction: f64| {
            let gate = columns.gram_of_raw(|x| ((x - at) * direction / width).sigmoid(), cx);
            source.zip(&gate, |a, b| a * b)
        };
        gated(&from[0], -1.0).zip(&gated(&from[1], 1.0), |before, after| before + after)
    }
}
