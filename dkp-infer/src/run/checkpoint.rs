//! A fit, stopped between two steps.

use super::engine::Engine;
use super::memory::Memory;
use crate::fitted::mixture::Fitted;
use crate::fitted::saving::encoded;
use crate::rows::digest::{checksum, fingerprint};
use crate::rows::terms;
use dkp_core::{BatchSource, Error, Result};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Everything that a run needs to go on: the model as it stands, its engine and all that it remembers.
///
/// [`Trainer::checkpoint`](crate::Trainer::checkpoint) makes one, and [`Engine::resume`] takes it.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub(crate) memory: Memory,
    pub(crate) state: LoopState,
    /// The [`fingerprint`] of the data, and the [`checksum`] of their inputs, which a checkpoint of version 1 lacks.
    pub(crate) data: (u32, Option<u32>),
}

/// What the loop remembers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LoopState {
    pub engine: Engine,
    pub elapsed: Duration,
    /// What failed steps have left of the learning rate.
    pub caution: f64,
    /// The failed steps since the last good one.
    pub failures: usize,
    /// If the model's companions are the loop's, and no part of the run: the [weights](super::company::Company::weights) that they were given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub company: Option<Vec<f64>>,
}

impl Checkpoint {
    /// The model as it stood.
    pub fn fitted(&self) -> &Fitted {
        &self.memory.fitted
    }

    /// What the run remembered.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// The engine of the run.
    pub fn engine(&self) -> &Engine {
        &self.state.engine
    }

    /// All but the model and the matrices, as a file holds it.
    pub fn text(&self) -> Result<serde_json::Value> {
        let frozen = Vec::from_iter(self.fitted().parts.iter().map(|part| part.member.parameters().frozen_paths()));
        let state = encoded(&self.state)?;
        Ok(serde_json::json!({ "loop": state, "data": self.data, "frozen": frozen, "notes": self.memory.notes }))
    }

    /// Refuses data other than those that the run began on.
    pub fn check_data(&self, data: &dyn BatchSource) -> Result<()> {
        terms::check(data)?;
        let (own, given) = (self.fitted().schema(), data.schema());
        let same_columns = own.inputs() == given.inputs() && own.targets() == given.targets();
        if same_columns && self.data.0 == fingerprint(data) && self.data.1.is_none_or(|saved| saved == checksum(data)) {
            return Ok(());
        }
        Err(Error::Data(
            "the checkpoint is of a run on other data; give it the same data, with the same crops and flips if they are images, or start afresh".into(),
        ))
    }
}
