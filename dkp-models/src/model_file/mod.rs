//! The model file: a safetensors file with the model's description in its metadata.

mod envelope;
mod pair;
mod read;
mod write;

pub use pair::rows_path;
pub(crate) use pair::{check_destination, with_ending};

use crate::spec::in_file;
use dkp_core::{BatchSource, Result};
use dkp_data::AtomicFile;
use dkp_infer::{Checkpoint, Fitted, Trainer};
use pair::Pair;
use read::{Contents, read_file};
use std::ops::Deref;
use std::path::Path;
use write::Writer;

/// Saves and loads a [`Fitted`] model, or a [`Checkpoint`], with its spec, weights, scalers and column names.
///
/// A loaded model predicts exactly as the saved one did. A plug-in's types must be linked into the program that loads.
pub trait ModelFile: Sized {
    /// The contents of one file that holds all of it, with any training rows.
    fn to_bytes(&self) -> Result<Vec<u8>>;

    /// Reads a file's contents, and refuses them if they are damaged.
    fn from_bytes(bytes: &[u8]) -> Result<Self>;

    /// Replaces the file at `path`, atomically.
    ///
    /// A model's file holds no training row. If the model [holds any](Fitted::holds_rows), that file gets it
    /// [without them](Fitted::without_rows), and the whole of it goes to [`PATH.rows`](rows_path). Only their owner can read that
    /// file, or a checkpoint.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with_rows(path)
    }

    /// Replaces the file at `path` by one that holds all of it, with any training rows.
    fn save_with_rows(&self, path: impl AsRef<Path>) -> Result<()> {
        AtomicFile::replace(path, &self.to_bytes()?)
    }

    /// Reads the file at `path`, and a model's own `PATH.rows` if that can be read. If it cannot, the model has a
    /// [warning](Fitted::missing_rows_warning).
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_bytes(&read_file(path)?).map_err(|error| in_file(path, error))
    }
}

impl ModelFile for Fitted {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        Writer::of_model(self).into_bytes()
    }

    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Pair::at(path.as_ref()).save(self)
    }

    fn save_with_rows(&self, path: impl AsRef<Path>) -> Result<()> {
        Pair::at(path.as_ref()).save_as_one(self)
    }

    fn load(path: impl AsRef<Path>) -> Result<Self> {
        Pair::at(path.as_ref()).load()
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

    fn save_with_rows(&self, path: impl AsRef<Path>) -> Result<()> {
        Writer::of_checkpoint(self, &[]).save(path.as_ref(), AtomicFile::create_private).map(drop)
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
    let (checkpoint, live) = (trainer.partial_checkpoint()?, trainer.inference_run().live_matrices());
    Writer::of_checkpoint(&checkpoint, &live).save(path, AtomicFile::create_private).map(drop)
}
