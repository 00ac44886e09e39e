//! A plug-in among a fit's settings.

use serde::{Deserialize, Serialize};
use std::panic::{RefUnwindSafe, UnwindSafe};

/// An optimiser or an objective. Two are equal when a checkpoint would hold the same text for them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Chosen<T>(pub T);

impl<T: Serialize> PartialEq for Chosen<T> {
    fn eq(&self, other: &Self) -> bool {
        match (serde_json::to_value(self), serde_json::to_value(other)) {
            (Ok(own), Ok(other)) => own == other,
            _ => false,
        }
    }
}

// It holds only settings, so a panic cannot leave it half changed, and an engine can cross `catch_unwind`.
impl<T> UnwindSafe for Chosen<T> {}
impl<T> RefUnwindSafe for Chosen<T> {}
