//! An intercept and slopes of its own for each group of rows.

use dkp_core::{ChosenColumns, Constraint, Context, Gram, InputColumn, ModelNode, Units, Var};
use serde::{Deserialize, Serialize};

/// Where each effect's variance starts, for a target of variance one.
const START_VARIANCE: f64 = 0.3;

/// G = zᵀ Σ z′ for two rows of one group, and zero for any others, where z is a one and then the row's `slopes` columns.
///
/// Rows are of one group if they agree in all its `columns`, so a node with two columns is nested, and two nodes are crossed. A group that
/// no training row was in has the variance of the population. Σ has the parameter `variance` on its diagonal. Its correlations are F Fᵀ, where F is the
/// parameter `factor` with each row scaled to length one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RandomEffects {
    columns: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    slopes: Vec<String>,
    #[serde(default = "yes")]
    intercept: bool,
}

fn yes() -> bool {
    true
}

impl RandomEffects {
    /// An intercept for each group of rows that agree in these columns.
    pub fn new(columns: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { columns: super::names(columns), slopes: Vec::new(), intercept: true }
    }

    /// Gives each group a slope in each of these columns too.
    #[must_use]
    pub fn slopes(self, columns: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { slopes: super::names(columns), ..self }
    }

    /// Sets whether there is an intercept. Slopes in a node without one are independent of the intercepts in another.
    #[must_use]
    pub fn intercept(self, intercept: bool) -> Self {
        Self { intercept, ..self }
    }

    /// A matrix W with W Wᵀ = Σ, for slopes in units of their columns' deviations.
    fn root(&self, slopes: &[InputColumn], cx: &Context) -> Var {
        let of_slope = |input: &InputColumn| {
            (input.name().to_owned(), cx.variance_unit().zip(input.scale()).map(|(unit, scale)| unit / scale.powi(2)))
        };
        let of_intercept = self.intercept.then(|| ("intercept".to_owned(), cx.variance_unit()));
        cx.set_units("variance", Units::new(of_intercept.into_iter().chain(slopes.iter().map(of_slope))));
        let count = (usize::from(self.intercept) + slopes.len()).max(1);
        let deviations = cx.parameter("variance", Constraint::Positive, Var::full((1, count), START_VARIANCE)).sqrt();
        if count == 1 {
            return deviations;
        }
        let factor = cx.parameter("factor", Constraint::CholeskyFactor, Var::identity(count));
        factor / factor.square().row_sums().sqrt() * deviations.t()
    }
}

#[typetag::serde(name = "dkp.random-effects")]
impl ModelNode for RandomEffects {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn further_columns(&self) -> &[String] {
        &self.slopes
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        cx.require(!self.columns.is_empty(), "it needs the `columns` that say which group a row is in");
        cx.require(self.intercept || !self.slopes.is_empty(), "with no `intercept` it needs some `slopes`");
        let slopes = columns.further().map(ChosenColumns::without_missing_marks);
        let (alike, root) = (columns.alike(cx), self.root(slopes.as_ref().map_or(&[], ChosenColumns::inputs), cx));
        let Some(slopes) = slopes else { return alike.map(|block| block * root.square()) };
        let features = |values: Var| {
            let values = values / slopes.scales(cx);
            if self.intercept { Var::full((values.rows(), 1), 1.0).beside(values) } else { values }.dot(root)
        };
        alike.zip(&slopes.gram_of_raw(features, cx), |alike, effects| alike * effects)
    }

    fn inducing_step(&self, column: &InputColumn) -> f64 {
        f64::from(self.slopes.iter().any(|name| name == column.field()))
    }

    fn takes_codes(&self) -> bool {
        true
    }

    fn groups_rows(&self) -> bool {
        true
    }

    /// A label has no trend that could stop.
    fn is_periodic(&self) -> bool {
        true
    }
}
