//! Inputs that were never measured, as in the GP-LVM.

use crate::inputs::scaled_features;
use dkp_core::{ChosenColumns, Constraint, Context, Gram, InputColumn, ModelNode, Var, limits};
use serde::{Deserialize, Serialize};

/// The most items, which single precision can still number exactly, with room to spare.
const MOST_ITEMS: usize = 1_000_000;
/// Where an item's deviations start. With more, their noise would drown the principal components that the means start at.
const START_DEVIATION: f64 = 0.1;
/// The steps of subspace iteration that find those components. They need only be near.
const ITERATIONS: usize = 12;

/// G = Z̃ Z̃ᵀ / N, where each item has N latent inputs z ~ N(0, I), and Z̃ is those over their `lengthscales` (Titsias and Lawrence, 2010).
///
/// Its one column numbers the items from zero, and an item with a higher number than any in training has the prior. The posterior has the parameters
/// `means` and `deviations`, with a row for each item, and starts at the principal components of the targets. The inducing points are the parameter `points`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LatentInputs {
    columns: Vec<String>,
    dimensions: usize,
}

impl LatentInputs {
    /// This many latent inputs for each item that `column` numbers.
    pub fn new(column: impl ToString, dimensions: usize) -> Self {
        Self { columns: super::names([column]), dimensions }
    }
}

/// The number of items, if the column numbers them.
fn item_count(inputs: &[InputColumn]) -> Option<usize> {
    let [input] = inputs else { return None };
    let [least, greatest] = <[f64; 2]>::from(input.range()).map(|end| input.to_raw(end));
    let is_number = |end: &f64| (-0.01..MOST_ITEMS as f64).contains(end) && (end - end.round()).abs() < 0.01;
    least.filter(is_number).and(greatest.filter(is_number)).map(|greatest| greatest.round() as usize + 1)
}

/// Each row's first principal components, with a mean square of one.
fn principal_components(rows: Var, count: usize, cx: &Context) -> Var {
    let covariance = rows.t().dot(rows) / rows.rows() as f64 + Var::identity(rows.cols()) * 1e-3;
    let mut axes = cx.normal("axes", (rows.cols(), count));
    for _ in 0..ITERATIONS {
        axes = covariance.dot(axes);
        axes = (axes.t().dot(axes) + Var::identity(count) * 1e-9).cholesky().solve_lower_rows(axes);
    }
    let scores = rows.dot(axes);
    scores / (scores.square().column_sums() / rows.rows() as f64 + 1e-9).sqrt()
}

#[typetag::serde(name = "dkp.latent-inputs")]
impl ModelNode for LatentInputs {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        cx.require(
            !cx.has_rows_as_points(),
            "latent inputs need a read-out with inducing points, such as `global-inducing`",
        );
        let Some(items) = item_count(columns.inputs()) else {
            cx.require(false, format_args!("it reads one column of whole numbers from 0 to below {MOST_ITEMS}"));
            return columns.gram(|values| values, cx);
        };
        cx.reveal_rows();
        let dimensions = cx.size("dimensions", self.dimensions, limits::WIDTH);
        // An index is rounded down.
        let [of_inducing, of_rows] = columns.raw_values(cx).map(|numbers| (numbers + 0.5).detach());

        let known = cx.signature().rows().clamp(1, limits::INDUCING);
        let numbers = columns.raw_of(cx.start_inputs(known), cx) + 0.5;
        let components = principal_components(cx.start_targets(known), dimensions, cx).scatter(numbers, items);
        let start = components / Var::full((known, 1), 1.0).scatter(numbers, items).max(1.0);
        let means = cx.parameter("means", Constraint::Real, start);
        let deviations =
            cx.parameter("deviations", Constraint::Positive, Var::full((items, dimensions), START_DEVIATION));
        cx.penalise((0.5 * (means.square() + deviations.square() - 1.0) - deviations.ln()).sum());

        let noise = cx.row_normal("inputs", (of_rows.rows(), dimensions));
        let drawn =
            if cx.is_prior() { noise } else { means.gather(of_rows) + deviations.ln().gather(of_rows).exp() * noise };
        let apart = cx.normal("points", (of_inducing.rows(), dimensions)) * START_DEVIATION;
        let points = cx.parameter("points", Constraint::Real, start.gather(of_inducing) + apart);
        let scaled = scaled_features(dimensions, 1.0, false, cx);
        Gram::from_features(scaled(points), scaled(drawn), cx).with_layout(cx.layout_of_rows())
    }

    fn inducing_step(&self, _column: &InputColumn) -> f64 {
        0.0
    }
}
