//! Training data that a trainer keeps alive.

use dkp_core::BatchSource;
use std::ops::Deref;
use std::sync::Arc;

/// The data of a [`Trainer`](super::Trainer) that borrows nothing, as [`trainer_owning`](super::Engine::trainer_owning)
/// makes one.
#[derive(Clone)]
pub struct OwnedData(pub(super) Arc<dyn BatchSource + Send + Sync>);

impl Deref for OwnedData {
    type Target = dyn BatchSource;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl std::fmt::Debug for OwnedData {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OwnedData").field("rows", &self.rows()).finish_non_exhaustive()
    }
}
