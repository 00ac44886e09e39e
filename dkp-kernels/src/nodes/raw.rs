//! Columns as they are.

use dkp_core::{ChosenColumns, Context, Gram, InputColumn, ModelNode};
use serde::{Deserialize, Serialize};

/// G = X Xᵀ, in the columns' own units, for a kernel that needs true inner products, such as counts of shared bits.
///
/// The inducing rows stay on training rows in these columns, so the kernel sees only values that can occur.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Raw {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<String>,
}

impl Raw {
    /// These columns. The [default](Self::default) has all of them.
    pub fn new(columns: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { columns: super::names(columns) }
    }
}

#[typetag::serde(name = "dkp.raw")]
impl ModelNode for Raw {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        columns.without_missing_marks().gram_of_raw(|values| values, cx)
    }

    fn inducing_step(&self, _column: &InputColumn) -> f64 {
        0.0
    }
}
