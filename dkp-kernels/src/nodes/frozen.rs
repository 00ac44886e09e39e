//! What another model has learned.

use dkp_core::{ChosenColumns, Context, Error, FrozenGram, Gram, ModelNode, Result, Schema, Transform, Var};
use serde::{Deserialize, Serialize};

/// A Gram matrix of a fitted model, on the same columns of other rows. It scales them as that model did, and learns nothing.
///
/// It holds all that it needs of that model, so a spec with it stands alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frozen {
    columns: Vec<String>,
    /// Whether its parameters give the other model's training rows away.
    holds_rows: bool,
    inputs: Vec<Scaling>,
    gram: FrozenGram,
}

/// What the other model made of one input: `factor` (x − `offset`).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Scaling {
    name: String,
    offset: f64,
    factor: f64,
    /// Whether it marks a missing cell, so that rows with none may lack it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    marks_gaps: bool,
}

impl Frozen {
    /// The node for a `gram` of a model with this `schema`. `dkp_models::Freeze` makes one from a fitted model.
    pub fn new(gram: FrozenGram, schema: &Schema, holds_rows: bool) -> Result<Self> {
        let unscaled = || vec![(0.0, 1.0); schema.inputs().len()];
        let scalings =
            schema.transform().map_or(Some(unscaled()), |transform| Some(Transform::reversible(transform)?.1));
        let Some(scalings) = scalings.filter(|_| schema.is_plain_table()) else {
            return Err(Error::Model("only a model of a table whose columns are standardised can be frozen".into()));
        };
        // A column that was constant may have been erased.
        let mut moved =
            dkp_core::ndarray::Array2::from_shape_fn((1, scalings.len()), |(_, at)| scalings[at].0 + scalings[at].1);
        schema.transform().inspect(|transform| transform.apply(moved.view_mut()));

        let (mut columns, mut inputs) = (Vec::new(), Vec::new());
        for (field, places) in schema.columns() {
            if field.is_coded() && !field.is_group() {
                return Err(Error::Model(format!(
                    "`{}` comes as codes, so the model cannot be frozen; fit it without that column",
                    field.name()
                )));
            }
            columns.extend((!field.is_group()).then(|| field.name().to_owned()));
            inputs.extend(places.clone().map(|at| Scaling {
                name: schema.inputs()[at].clone(),
                offset: scalings[at].0,
                factor: if moved[[0, at]] == 0.0 || field.is_group() { 0.0 } else { 1.0 / scalings[at].1 },
                marks_gaps: field.has_indicator() && at + 1 == places.end,
            }));
        }
        Ok(Self { columns, holds_rows, inputs, gram })
    }
}

#[typetag::serde(name = "dkp.frozen")]
impl ModelNode for Frozen {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        if self.holds_rows {
            cx.reveal_rows();
        }
        let own = columns.inputs();
        for Scaling { name, .. } in self.inputs.iter().filter(|input| !input.marks_gaps && input.factor != 0.0) {
            let is_there = own.iter().any(|input| input.name() == name || input.is_unknown());
            cx.require(
                is_there,
                format_args!(
                    "the frozen model had the input `{name}`, which these rows lack; give them the same categories"
                ),
            );
        }
        let choice = Var::from_fn((own.len(), self.inputs.len()), |at, other| {
            f64::from(own[at].name() == self.inputs[other].name)
        });
        let row_of = |entry: fn(&Scaling) -> f64| Var::from_fn((1, self.inputs.len()), |_, at| entry(&self.inputs[at]));
        let [inducing, rows] =
            columns.raw_values(cx).map(|raw| (raw.dot(choice) - row_of(|it| it.offset)) * row_of(|it| it.factor));

        // The inducing block is recorded apart, so that it is worked out once for all rows.
        let both = self.gram.between(inducing.t().beside(rows.t()).t());
        let of_rows = inducing.rows()..inducing.rows() + rows.rows();
        let among_rows = both.block(of_rows.clone(), of_rows.clone());
        Gram::new(self.gram.between(inducing), both.block(of_rows, 0..inducing.rows()), among_rows.diagonal())
            .with_joint(cx.is_joint().then_some(among_rows))
            .with_layout(cx.layout_of_rows())
    }
}
