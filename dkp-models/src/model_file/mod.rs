//! The model file: a safetensors file with the model's description in its metadata.

mod envelope;
mod read;
mod write;

use crate::spec::in_file;
use dkp_core::engine::memory::Need;
use dkp_core::{BatchSource, Error, Result};
use dkp_data::AtomicFile;
use dkp_infer::{Checkpoint, Fitted, Trainer};
use read::Contents;
use std::ops::Deref;
use std::path::Path;
use write::Writer;

/// Saves and loads a [`Fitted`] model, or a [`Checkpoint`], as one file, with its spec, weights, scalers and column names.
///
/// A loaded model predicts exactly as the saved one did. A plug-in's types must be linked into the program that loads.
pub trait ModelFile: Sized {
    /// The file's contents.
    fn to_bytes(&self) -> Result<Vec<u8>>;

    /// Reads a file's contents, and refuses them if they are damaged.
    fn from_bytes(bytes: &[u8]) -> Result<Self>;

    /// Replaces the file at `path`, atomically.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        AtomicFile::replace(path, &self.to_bytes()?)
    }

    /// Reads the file at `path`.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // The file, the model that is made from it, and a copy of its largest tensor on the way.
        let bytes = std::fs::metadata(path).map_or(0, |file| (file.len() as usize).saturating_mul(3));
        Need { work: "reading the model", bytes, threads: 0, remedy: "fit a smaller one".into() }.check()?;
        Self::from_bytes(&std::fs::read(path).map_err(|cause| Error::reading(path, cause))?)
            .map_err(|error| in_file(path, error))
    }
}

impl ModelFile for Fitted {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        Writer::of_model(self).into_bytes()
    }

    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Writer::of_model(self).save(path.as_ref())
    }

    /// A checkpoint is a model file too.
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Contents::read(bytes)?.fitted()
    }
}

impl ModelFile for Checkpoint {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        Writer::of_checkpoint(self, &[]).into_bytes()
    }

    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Writer::of_checkpoint(self, &[]).save(path.as_ref())
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Contents::read(bytes)?.checkpoint()
    }
}

/// Writes the checkpoint of a run, with one of its live matrices in memory at a time.
pub(crate) fn save_run<'a, Data: Deref<Target = dyn BatchSource + 'a>>(
    trainer: &Trainer<'a, Data>,
    path: &Path,
) -> Result<()> {
    Writer::of_checkpoint(&trainer.partial_checkpoint()?, &trainer.inference_run().live_matrices()).save(path)
}
