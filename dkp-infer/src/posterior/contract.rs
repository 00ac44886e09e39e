//! The trait for a posterior, and the tensors through which it is saved.

use crate::description::described::Description;
use crate::description::kept::KeptRows;
use dkp_core::{Error, Parameters, Result};
use dyn_clone::DynClone;
use ndarray::{Array2, ArrayView2};
use std::collections::BTreeMap;
use std::fmt::Debug;

/// What an inference has learned of one model. It feeds prediction, and names its own tensors for the model file.
///
/// Its serde form holds only its settings, so mark its arrays `#[serde(skip)]`. One of your own usually holds a built-in one,
/// such as [`Draws`](crate::Draws), beside whatever else is worth keeping.
#[typetag::serde(tag = "type")]
pub trait Posterior: Debug + DynClone + Send + Sync {
    /// The parameters to predict with. If they have [draws](Parameters::draws), predictions are a mixture over those.
    fn parameters(&self) -> &Parameters;

    /// The same, to change.
    fn parameters_mut(&mut self) -> &mut Parameters;

    /// The training rows, for a read-out that conditions on them.
    fn kept_rows(&self) -> Option<&KeptRows> {
        None
    }

    /// Every array that is to be saved, which must be finite. Each has a name of its own, not under `members/` or `optimiser/`.
    fn tensors(&self) -> Vec<(String, ArrayView2<'_, f64>)>;

    /// Takes those [`tensors`](Self::tensors) back out of a file's. Any that are left over make the file an error.
    fn restore(&mut self, description: &Description, tensors: &mut Tensors) -> Result<()>;
}

dyn_clone::clone_trait_object!(Posterior);

/// Matrices by name, as a file holds them.
#[derive(Clone, Debug, Default)]
pub struct Tensors(pub BTreeMap<String, Array2<f64>>);

impl Tensors {
    /// Removes the one with this name, which must be there.
    pub fn take(&mut self, name: &str) -> Result<Array2<f64>> {
        self.0.remove(name).ok_or_else(mismatch)
    }

    /// Removes those whose names start with `prefix`, and gives them without it.
    #[must_use]
    pub fn split_off(&mut self, prefix: &str) -> Self {
        let names = Vec::from_iter(self.0.keys().filter(|name| name.starts_with(prefix)).cloned());
        Self(names.iter().filter_map(|name| Some((name[prefix.len()..].to_owned(), self.0.remove(name)?))).collect())
    }
}

pub(crate) fn mismatch() -> Error {
    Error::Format("the weights, the columns and the spec don't belong together".into())
}
