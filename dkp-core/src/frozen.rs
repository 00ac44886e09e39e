//! A fitted model's Gram matrix, as a fixed function of rows that another model can use.

use crate::engine::{Mode, Signature};
use crate::wording::did_you_mean;
use crate::{Context, Error, Layout, Model, Parameters, Result, Shape, Var};
use dkp_tensor::{Axes, Recording};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The raw values of parameters by their paths, each as a list of rows.
pub(crate) type RawValues = BTreeMap<String, Vec<Vec<f64>>>;

/// One Gram matrix of a fitted model of a table, with all that it depends on. A random layer stands at the centre of its posterior.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FrozenGram {
    path: String,
    model: Box<Model>,
    signature: Signature,
    values: RawValues,
}

impl FrozenGram {
    /// The Gram matrix at `path`, such as `hidden1` or `layers.0`, of a model with this signature and these parameters.
    pub fn new(model: &Model, signature: &Signature, parameters: &Parameters, path: &str) -> Result<Self> {
        if signature.layout() != Layout::Points || signature.sampled().is_some() {
            return Err(Error::Model(
                "only a model of a table that was not sampled can be frozen; fit it with `vi`".into(),
            ));
        }
        let recording = Recording::new();
        let cx = Context::new(signature.clone(), Mode::Marginal);
        model.last_gram(Var::input((2, signature.inputs()), Axes::NONE), &cx);
        recording.check()?;
        let trace = cx.into_trace();
        let paths = Vec::from_iter(trace.grams().iter().map(|(path, _)| path.as_str()));
        if !paths.contains(&path) {
            let (hint, paths) = (did_you_mean(path, paths.iter().copied()), paths.join("`, `"));
            return Err(Error::Setting(format!("the model has no Gram matrix `{path}`{hint}; choose from `{paths}`")));
        }
        let rows = |path: &str| {
            let raw = parameters.view(parameters.entry(path)?);
            Ok((path.to_owned(), raw.rows().into_iter().map(|row| row.to_vec()).collect()))
        };
        let values = trace.paths().map(rows).collect::<Result<_>>()?;
        Ok(Self { path: path.to_owned(), model: Box::new(model.clone()), signature: signature.clone(), values })
    }

    /// Records the matrix between `rows`, which are preprocessed as its own model's were.
    pub fn between(&self, rows: Var) -> Var {
        if rows.cols() != self.signature.inputs() || self.signature.sampled().is_some() {
            return Var::invalid("its inputs and its model don't belong together; freeze the model again");
        }
        let cx = Context { given: Some(self.values.clone()), ..Context::new(self.signature.clone(), Mode::Covariance) };
        let cx = cx.at_centre(true);
        self.model.last_gram(rows, &cx);
        let joint = cx.gram_at(&self.path).and_then(|gram| gram.joint());
        joint.unwrap_or_else(|| {
            Var::invalid(format!("its model has no Gram matrix `{}`; freeze the model again", self.path))
        })
    }
}

impl Context {
    /// Whether the model is frozen inside another. Its parameters are then constants, and nothing in it is random.
    pub(crate) fn is_frozen(&self) -> bool {
        self.given.is_some()
    }

    /// The raw value of a frozen model's parameter.
    pub(crate) fn given_value(&self, path: &str, shape: Shape) -> Option<Var> {
        let rows = self
            .given
            .as_ref()?
            .get(path)
            .filter(|rows| rows.len() == shape.rows && rows.iter().all(|row| row.len() == shape.cols));
        Some(match rows {
            Some(rows) => Var::from_fn(shape, |row, column| rows[row][column]),
            None => Var::invalid(format!("it has no {shape} value of `{path}`; freeze the model again")),
        })
    }
}
