//! The model file: a safetensors file with the model's description in its metadata.

mod read;
mod write;

use crate::spec::in_file;
use dkp_core::engine::memory::Need;
use dkp_core::ndarray::Array2;
use dkp_core::{Error, Result};
use dkp_data::AtomicFile;
use dkp_infer::{Checkpoint, Fitted, LiveCheckpoint};
use read::Contents;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use write::Writer;

/// The version that is written. Each has only added to what the one before could hold, but for a checkpoint's matrices, which
/// the first knew by position.
const VERSION: u64 = 3;
const FIRST_VERSION: u64 = 1;
const KEY: &str = "dkp";
/// What the names of a checkpoint's own tensors start with. No parameter's path has a slash before its first dot.
const OPTIMISER: &str = "optimiser/";
/// What the names of a sampled parameter's draws start with.
const DRAWS: &str = "draws/";
/// The names of the training rows that a model keeps, and of their sites.
const KEPT: [&str; 2] = ["rows/table", "rows/sites"];

/// A checkpoint's own matrices, by their names after [`OPTIMISER`].
type Matrices = BTreeMap<String, Array2<f64>>;

/// The one metadata entry. A single entry has a single order, so equal models give equal bytes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    version: u64,
    /// CRC-32 of the two texts, then of each tensor in the order of their names: its name, from version 2, and its bytes.
    checksum: u32,
    /// JSON, kept as text so that the checksum covers exactly what is parsed.
    description: String,
    /// A checkpoint's settings and counters, as JSON text too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    training: Option<String>,
}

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

/// Writes the file of the whole checkpoint, with one of its live matrices in memory at a time.
pub(crate) fn save_live(checkpoint: &LiveCheckpoint<'_>, path: &Path) -> Result<()> {
    Writer::of_checkpoint(&checkpoint.rest, &checkpoint.live).save(path)
}

/// The checksum of an [`Envelope`], which takes its file's tensors in the order of their names.
struct Checksum {
    hasher: crc32fast::Hasher,
    covers_names: bool,
}

impl Checksum {
    fn new(envelope: &Envelope) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(envelope.description.as_bytes());
        if let Some(training) = &envelope.training {
            hasher.update(training.as_bytes());
        }
        Self { hasher, covers_names: envelope.version > FIRST_VERSION }
    }

    fn add(&mut self, name: &str, bytes: &[u8]) {
        // An optimiser's state may be missing, so a damaged name could otherwise pass for that.
        if self.covers_names {
            self.hasher.update(name.as_bytes());
        }
        self.hasher.update(bytes);
    }

    fn finish(self) -> u32 {
        self.hasher.finalize()
    }
}
