//! The text of a model file, and the checksum that covers it and the tensors.

use serde::{Deserialize, Serialize};

pub(super) const FIRST_VERSION: u64 = 1;
/// The name of the metadata entry.
pub(super) const KEY: &str = "dkp";
/// What the names of a checkpoint's own tensors start with. No parameter's path has a slash before its first dot.
pub(super) const OPTIMISER: &str = "optimiser/";

/// The one metadata entry. A single entry has a single order, so equal models give equal bytes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Envelope {
    pub version: u64,
    /// CRC-32 of the two texts and of `rows`, then of each tensor in the order of their names: its name, from version 2, and its bytes.
    pub checksum: u32,
    /// JSON, kept as text so that the checksum covers exactly what is parsed.
    pub description: String,
    /// A checkpoint's settings and counters, as JSON text too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub training: Option<String>,
    /// The checksum of the file that holds the same model with its rows, if this one is without them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<u32>,
}

impl Envelope {
    /// The description of a model that cannot predict without its rows, and so is wholly in their file.
    pub const NO_MODEL: &str = "null";
}

/// The checksum of an [`Envelope`], which takes its file's tensors in the order of their names.
pub(super) struct Checksum {
    hasher: crc32fast::Hasher,
    covers_names: bool,
}

impl Checksum {
    pub fn new(envelope: &Envelope) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(envelope.description.as_bytes());
        if let Some(training) = &envelope.training {
            hasher.update(training.as_bytes());
        }
        if let Some(rows) = envelope.rows {
            hasher.update(&rows.to_le_bytes());
        }
        Self { hasher, covers_names: envelope.version > FIRST_VERSION }
    }

    pub fn add(&mut self, name: &str, bytes: &[u8]) {
        // An optimiser's state may be missing, so a damaged name could otherwise pass for that.
        if self.covers_names {
            self.hasher.update(name.as_bytes());
        }
        self.hasher.update(bytes);
    }

    pub fn finish(self) -> u32 {
        self.hasher.finalize()
    }
}
