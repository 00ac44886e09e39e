//! A column of sequences or images, among a table's other columns.

use crate::layers::residual_variances;
use dkp_core::{ChosenColumns, Constraint, Context, Gram, Input, Layer, ModelNode};
use serde::{Deserialize, Serialize};

/// The Gram matrix that a chain of an `input` and `layers` makes of a column of sequences or images. The chain must end by pooling them.
///
/// Its i-th inducing point goes with the i-th inducing row of the other nodes. If it has another number of them, the parameter `mixing` makes
/// as many as there are rows. What they leave undetermined is independent from one item to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    columns: Vec<String>,
    input: Box<dyn Input>,
    layers: Vec<Box<dyn Layer>>,
}

impl Branch {
    /// The branch that starts with `input`, such as [`Tokens`](crate::Tokens) or [`Patches`](crate::Patches), on the data's sequences or images.
    pub fn new(input: impl Into<Box<dyn Input>>) -> Self {
        Self { columns: Vec::new(), input: input.into(), layers: Vec::new() }
    }

    /// Names their column. If every node names its columns, the command reads only those.
    #[must_use]
    pub fn column(self, column: impl ToString) -> Self {
        Self { columns: super::names([column]), ..self }
    }

    /// Adds a layer to the chain.
    #[must_use]
    pub fn then(mut self, layer: impl Into<Box<dyn Layer>>) -> Self {
        self.layers.push(layer.into());
        self
    }
}

#[typetag::serde(name = "dkp.branch")]
impl ModelNode for Branch {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        cx.require(
            !cx.has_rows_as_points(),
            "a branch needs a read-out with inducing points, such as `global-inducing`",
        );
        cx.require(self.columns.len() <= 1, "a branch reads one column");
        let gram = columns.through(&*self.input, &self.layers, cx);
        let joint = cx.is_joint().then(|| {
            let with_block = gram.with_joint(Some(gram.tt().on_diagonal((gram.rows(), gram.rows()))));
            let (factor, residual) = residual_variances(&with_block, cx);
            let whitened = factor.solve_lower_rows(gram.ti());
            whitened.dot(whitened.t()) + residual.on_diagonal((gram.rows(), gram.rows()))
        });
        let shape = (gram.size(), columns.inducing_count());
        if shape.0 == shape.1 {
            return gram.with_joint(joint);
        }
        let mixing = cx.parameter("mixing", Constraint::Real, cx.normal("mixing", shape)) / (shape.0 as f64).sqrt();
        Gram::new(mixing.t().dot(gram.ii().dot(mixing)).mirror_lower(), gram.ti().dot(mixing), gram.tt())
            .with_joint(joint)
    }

    fn takes_items(&self) -> bool {
        true
    }
}
