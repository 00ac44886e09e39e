//! Categories that may resemble each other.

use dkp_core::wording::Phrase;
use dkp_core::{ChosenColumns, Constraint, Context, Gram, InputColumn, ModelNode, Var};
use serde::{Deserialize, Serialize};

/// G = C[a, b], for rows of the categories a and b, with the correlation matrix C learned.
///
/// C = F Fᵀ, where F is the parameter `factor` with each row scaled to length one. In a [product](super::Product) with
/// another node, it gives each category its own function, and learns how alike those are. A missing or unseen category is
/// the average of the known ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Categories {
    columns: Vec<String>,
    #[serde(default = "one_half")]
    correlation: f64,
}

fn one_half() -> f64 {
    0.5
}

impl Categories {
    /// One column of categories, or a yes-or-no input for each category.
    pub fn new(columns: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { columns: super::names(columns), correlation: one_half() }
    }

    /// Sets where the correlation of each two categories starts. The default is one half.
    #[must_use]
    pub fn correlation(self, correlation: f64) -> Self {
        Self { correlation, ..self }
    }

    /// F, with a row for each category.
    fn embedding(&self, count: usize, cx: &Context) -> Var {
        let correlation = self.correlation;
        let message = format_args!("`correlation` must be at least 0 and below 1, not {correlation}");
        cx.require((0.0..1.0).contains(&correlation), message);
        let start = Var::identity(count) * (1.0 - correlation) + correlation;
        let factor = cx.parameter("factor", Constraint::CholeskyFactor, start.cholesky());
        factor / factor.square().row_sums().sqrt()
    }
}

#[typetag::serde(name = "dkp.categories")]
impl ModelNode for Categories {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let columns = columns.without_missing_marks();
        check(columns.inputs(), cx);
        let noes = columns.row_of(|input| input.quantile(0.0));
        let inverse_gaps = columns.row_of(|input| {
            let gap = input.quantile(1.0) - input.quantile(0.0);
            if gap > 0.0 { 1.0 / gap } else { 0.0 }
        });
        // Two categories have only the second's input.
        let is_pair = columns.inputs().len() == 1;
        let embedding = self.embedding(columns.inputs().len().max(2), cx);
        let features = |values: Var| {
            let yeses = (values - noes) * inverse_gaps;
            let one_hot = if is_pair { (1.0 - yeses).beside(yeses) } else { yeses };
            one_hot.dot(embedding)
        };
        columns.gram(features, cx)
    }

    fn inducing_step(&self, _column: &InputColumn) -> f64 {
        0.0
    }
}

fn check(inputs: &[InputColumn], cx: &Context) {
    for input in inputs {
        let field = input.field();
        let remedy = Phrase::MakeCategorical;
        cx.require(!input.is_continuous(), format_args!("`{field}` holds numbers; if they are categories, {remedy}"));
        let stands_alone = field == input.name() || inputs.iter().all(|other| other.field() == field);
        cx.require(stands_alone, format_args!("give `{field}` a node of its own, and join the nodes in a `product`"));
    }
}
