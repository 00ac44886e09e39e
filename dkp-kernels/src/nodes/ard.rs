//! Columns, each with a lengthscale.

use crate::inputs::scaled_features;
use dkp_core::{ChosenColumns, Context, Gram, ModelNode, Units, Var};
use serde::{Deserialize, Serialize};

/// G = X̃ X̃ᵀ / N, where X̃ is the N standardised inputs, each divided by its own learned lengthscale.
///
/// By itself it is a linear function of the columns. A kernel on it makes a smooth one. A column of codes counts as the last of the
/// inputs, and adds 1 / (N ℓ²) for two rows of one category.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ard {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<String>,
    lengthscale: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    warped: bool,
}

/// All columns.
impl Default for Ard {
    fn default() -> Self {
        Self { columns: Vec::new(), lengthscale: 1.0, warped: false }
    }
}

impl Ard {
    /// These columns, with lengthscales that start at one.
    pub fn new(columns: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { columns: super::names(columns), ..Self::default() }
    }

    /// Sets where every lengthscale starts, in standard deviations of its column.
    #[must_use]
    pub fn lengthscale(self, lengthscale: f64) -> Self {
        Self { lengthscale, ..self }
    }

    /// First bends each column by a learned increasing function, as [the chain's input](crate::Ard::warped) can.
    #[must_use]
    pub fn warped(self) -> Self {
        Self { warped: true, ..self }
    }
}

#[typetag::serde(name = "dkp.ard")]
impl ModelNode for Ard {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let (inputs, all) = (columns.inputs().len(), columns.inputs().len() + columns.codes().len());
        let named = columns.inputs().iter().chain(columns.codes());
        cx.set_units("lengthscales", Units::new(named.map(|input| (input.name(), input.scale()))));
        let scaled = scaled_features(all, self.lengthscale, self.warped, cx);
        let of_inputs = || columns.gram(|values| scaled(values.pad((values.rows(), all), 0, 0)).columns(0..inputs), cx);
        columns.with_codes(of_inputs, || scaled(Var::full((1, all), 1.0)).columns(inputs..all), cx)
    }

    fn takes_codes(&self) -> bool {
        true
    }
}
