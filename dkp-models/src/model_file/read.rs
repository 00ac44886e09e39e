//! Reads a model file, and refuses one that is damaged.

use super::envelope::{Checksum, Envelope, FIRST_VERSION, KEY, OPTIMISER};
use crate::spec::decode_exactly;
use dkp_core::engine::memory::Need;
use dkp_core::ndarray::{Array2, ShapeBuilder};
use dkp_core::{Error, Result};
use dkp_data::AtomicFile;
use dkp_infer::{Checkpoint, Decoder, FORMAT_VERSION as VERSION, Fitted, Tensors};
use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

/// The bytes of a model file, unless there is too little memory for its model.
pub(super) fn read_file(path: &Path) -> Result<Vec<u8>> {
    // The file, the model that is made from it, and a copy of its largest tensor on the way.
    let bytes = std::fs::metadata(path).map_or(0, |file| (file.len() as usize).saturating_mul(3));
    Need { work: "reading the model", bytes, threads: 0, remedy: "fit a smaller one".into() }.check()?;
    std::fs::read(path).map_err(|cause| Error::reading(path, cause))
}

/// A file of a known version, whose checksum is right.
pub(super) struct Contents<'a> {
    envelope: Envelope,
    file: SafeTensors<'a>,
}

impl<'a> Contents<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let entry = header.metadata().as_ref().and_then(|metadata| metadata.get(KEY)).ok_or_else(|| damaged(()))?;
        let envelope: serde_json::Value = serde_json::from_str(entry).map_err(damaged)?;
        if let Some(version) = envelope["version"].as_u64().filter(|&version| version > VERSION) {
            return Err(Error::Format(format!(
                "the model has version {version}, but this release reads up to {VERSION}; upgrade dkp"
            )));
        }
        let envelope: Envelope = serde_json::from_value(envelope).map_err(damaged)?;
        let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let (mut tensors, mut checksum) = (file.tensors(), Checksum::new(&envelope));
        tensors.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, tensor) in &tensors {
            checksum.add(name, tensor.data());
        }
        if envelope.version < FIRST_VERSION || envelope.checksum != checksum.finish() {
            return Err(damaged(()));
        }
        Ok(Self { envelope, file })
    }

    /// The envelope of the model file at `path`, with nothing else read or checked; `None` for anything else, such as a pipe.
    pub fn envelope_of(path: &Path) -> Option<Envelope> {
        if AtomicFile::is_stream(path) {
            return None;
        }
        let (mut file, mut length) = (File::open(path).ok()?, [0; size_of::<u64>()]);
        file.read_exact(&mut length).ok()?;
        let text = BufReader::new(file.take(u64::from_le_bytes(length)));
        let header: serde_json::Value = serde_json::from_reader(text).ok()?;
        serde_json::from_str(header["__metadata__"][KEY].as_str()?).ok()
    }

    pub fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    pub fn fitted(&self) -> Result<Fitted> {
        if self.envelope.rows.is_some() && self.envelope.description == Envelope::NO_MODEL {
            let remedy = "put the .rows file that was saved with it beside it, under the same name";
            return Err(Error::Format(format!("this model cannot predict without its training rows; {remedy}")));
        }
        let text = serde_json::from_str(&self.envelope.description).map_err(damaged)?;
        Fitted::restore(
            self.envelope.version,
            text,
            self.tensors(|name| (!name.starts_with(OPTIMISER)).then_some(name))?,
            &Exactly,
        )
    }

    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let Some(text) = &self.envelope.training else {
            return Err(Error::Format("this is a model, not a checkpoint, so it cannot be resumed".into()));
        };
        let (text, matrices) =
            (serde_json::from_str(text).map_err(damaged)?, self.tensors(|name| name.strip_prefix(OPTIMISER))?);
        Checkpoint::restore(self.envelope.version, self.fitted()?, text, matrices, &Exactly)
    }

    /// Each tensor that `renamed` gives a name.
    fn tensors(&self, renamed: fn(&str) -> Option<&str>) -> Result<Tensors> {
        let named = self.file.iter().filter_map(|(name, tensor)| Some((renamed(name)?, tensor)));
        named.map(|(name, tensor)| Ok((name.to_owned(), matrix(&tensor)?))).collect::<Result<_>>().map(Tensors)
    }
}

/// Reads names as the library wrote them, so that a built-in never stands in for a plug-in that is not linked.
struct Exactly;

impl Decoder for Exactly {
    fn decode<T: serde::de::DeserializeOwned>(&self, value: &serde_json::Value) -> Result<T> {
        decode_exactly(value)
    }
}

/// A checkpoint of version 1 has plain vectors too, which are taken as columns.
fn matrix(tensor: &TensorView<'_>) -> Result<Array2<f64>> {
    let (rows, cols) = match (tensor.dtype(), tensor.shape()) {
        (Dtype::F64, &[cols, rows]) => (rows, cols),
        (Dtype::F64, &[rows]) => (rows, 1),
        _ => return Err(damaged(())),
    };
    let values = tensor.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
    Array2::from_shape_vec((rows, cols).f(), values.collect()).map_err(damaged)
}

fn damaged<Cause>(_: Cause) -> Error {
    Error::Format("this is not a dkp model, or it is damaged or cut short; copy or fit it again".into())
}
