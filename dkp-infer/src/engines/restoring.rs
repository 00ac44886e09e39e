//! Puts a model or a checkpoint together from the parts of its file, in any version of the format.

use super::migration;
use crate::fitted::mixture::Fitted;
use crate::fitted::saving::{Decoder, taken};
use crate::posterior::contract::Tensors;
use crate::run::checkpoint::Checkpoint;
use crate::run::memory::Memory;
use dkp_core::{Error, Result};
use serde_json::Value;

/// The version of the format that [`Fitted::text`] and [`Checkpoint::text`] are in.
pub const FORMAT_VERSION: u64 = 4;

impl Fitted {
    /// The model with this [text](Self::text) and these [tensors](Self::tensors), from a file of that `version`.
    pub fn restore(version: u64, text: Value, tensors: Tensors, decoder: &impl Decoder) -> Result<Self> {
        if version < FORMAT_VERSION {
            migration::model(text, tensors, decoder)
        } else {
            Self::from_parts(text, tensors, decoder)
        }
    }
}

impl Checkpoint {
    /// The checkpoint of `fitted` with this [text](Self::text) and its memory's matrices, from a file of that `version`.
    pub fn restore(
        version: u64,
        fitted: Fitted,
        mut text: Value,
        matrices: Tensors,
        decoder: &impl Decoder,
    ) -> Result<Self> {
        if let Some((name, _)) = matrices.0.iter().find(|(_, matrix)| !matrix.iter().all(|x| x.is_finite())) {
            return Err(Error::Format(format!("the checkpoint's `{name}` is not finite; start the run afresh")));
        }
        let mut memory = Memory { fitted, notes: Value::Null, matrices: matrices.0 };
        if version < FORMAT_VERSION {
            text = migration::checkpoint(version, text, &mut memory, decoder)?;
        }
        memory.notes = taken(&mut text, "notes");
        let frozen: Vec<Vec<String>> = decoder.decode(&text["frozen"])?;
        for (part, paths) in memory.fitted.parts.iter_mut().zip(frozen) {
            paths.iter().try_for_each(|path| part.member.posterior.parameters_mut().freeze_exactly(path))?;
        }
        Ok(Self { memory, state: decoder.decode(&text["loop"])?, data: decoder.decode(&text["data"])? })
    }
}
