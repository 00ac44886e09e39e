//! Rows that observe a function, or its slope.

use crate::SquaredExponential;
use crate::inputs::scaled_features;
use dkp_core::{ChosenColumns, Context, Gram, InputColumn, Kernel, ModelNode, Pair, Units, Var};
use serde::{Deserialize, Serialize};

/// A direction that is shorter than this many deviations of its columns is zero, but for rounding.
const SHORTEST: f64 = 1e-5;

/// The covariance of Σⱼ dⱼ ∂f/∂xⱼ, or of f itself in a row whose d are all zero. The x are its `columns`, and the d are those that it is `along`.
///
/// f has the `kernel`, on x with a lengthscale for each column. That must be smooth, as a `matern` of smoothness 0.5 is not. A slope is a central
/// difference, over a step of the cube root of the jitter, so any kernel serves.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Derivatives {
    columns: Vec<String>,
    along: Vec<String>,
    #[serde(default = "squared_exponential")]
    kernel: Box<dyn Kernel>,
}

fn squared_exponential() -> Box<dyn Kernel> {
    SquaredExponential::new().into()
}

/// The features of two points for each row, each with its weight in what the row observes.
type Stencil = [(Var, Var); 2];

impl Derivatives {
    /// A function of `columns`, with a column `along` each of those, under a squared exponential kernel.
    pub fn new(
        columns: impl IntoIterator<Item = impl ToString>,
        along: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        Self { columns: super::names(columns), along: super::names(along), kernel: squared_exponential() }
    }

    /// Sets the kernel.
    #[must_use]
    pub fn kernel(self, kernel: impl Into<Box<dyn Kernel>>) -> Self {
        Self { kernel: kernel.into(), ..self }
    }

    /// Σ w w′ k(x, x′) over the points of two stencils: for every pair of their rows, or else row by row.
    fn covariance(&self, one: Stencil, other: Stencil, is_every_pair: bool, cx: &Context) -> Var {
        let turned = |column: Var| if is_every_pair { column.t() } else { column };
        let term = |(x, weight): (Var, Var), (y, other_weight): (Var, Var)| {
            let xy = if is_every_pair { x.dot(y.t()) } else { (x * y).row_sums() };
            let pair = Pair::between(xy, x.square().row_sums(), turned(y.square().row_sums()));
            cx.scope("kernel", |cx| self.kernel.eval(&pair, cx)) * weight * turned(other_weight)
        };
        one.into_iter().flat_map(|own| other.map(|other| term(own, other))).sum()
    }
}

#[typetag::serde(name = "dkp.derivatives")]
impl ModelNode for Derivatives {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn further_columns(&self) -> &[String] {
        &self.along
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let count = self.columns.len();
        let Some(along) =
            columns.further().filter(|along| [along.inputs().len(), columns.inputs().len()] == [count; 2])
        else {
            cx.require(
                false,
                "it needs `columns` of numbers with no missing values, and one such column `along` each of them",
            );
            return columns.gram(|values| values, cx);
        };
        cx.set_units("lengthscales", Units::new(columns.inputs().iter().map(|input| (input.name(), input.scale()))));
        let (scaled, step) = (scaled_features(count, 1.0, false, cx), cx.signature().jitter().max(1e-10).cbrt());
        let stencil = |side: usize| -> Stencil {
            let (x, directions) = (columns.standardised_values()[side], along.raw_values(cx)[side]);
            let is_slope = (directions / along.scales(cx)).abs().row_sums() - SHORTEST;
            let directions = directions / columns.scales(cx);
            let length = is_slope.select(directions.square().row_sums(), 1.0).sqrt();
            let (shift, weight) = (is_slope.select(directions / length * step, 0.0), length / (2.0 * step));
            [(scaled(x + shift), is_slope.select(weight, 0.5)), (scaled(x - shift), is_slope.select(-weight, 0.5))]
        };
        let (inducing, rows) = (stencil(0), stencil(1));
        // The kernel is recorded many times, and any penalty of its own counts in just this one.
        columns.gram(&scaled, cx).apply(&*self.kernel, cx);
        cx.without_penalties(|cx| {
            let among = |stencil: Stencil| self.covariance(stencil, stencil, true, cx).mirror_lower();
            Gram::new(
                among(inducing),
                self.covariance(rows, inducing, true, cx),
                self.covariance(rows, rows, false, cx),
            )
            .with_joint(cx.is_joint().then(|| among(rows)))
            .with_layout(cx.layout_of_rows())
        })
    }

    fn inducing_step(&self, column: &InputColumn) -> f64 {
        f64::from(!self.along.iter().any(|name| name == column.field()))
    }

    fn observes_functionals(&self) -> bool {
        true
    }
}
