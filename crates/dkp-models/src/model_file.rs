//! The model file: a safetensors file with the model's description in its metadata.

use crate::spec::{decode, in_file};
use dkp_core::{Error, Parameters, Result};
use dkp_data::AtomicFile;
use dkp_infer::{Checkpoint, Fitted, TrainingState};
use safetensors::tensor::{Dtype, SafeTensorError, SafeTensors, TensorView};
use serde::{Deserialize, Serialize};
use std::path::Path;

const VERSION: u64 = 1;
const KEY: &str = "dkp";
/// What the names of a checkpoint's vectors start with. No parameter's path has a slash before its first dot.
const OPTIMISER: &str = "optimiser/";

/// The one metadata entry. A single entry has a single order, so equal models give equal bytes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    version: u64,
    /// CRC-32 of the two texts, then of each tensor's bytes in the order of their names.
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
        Self::from_bytes(&std::fs::read(path).map_err(|cause| Error::reading(path, cause))?)
            .map_err(|error| in_file(path, error))
    }
}

impl ModelFile for Fitted {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        write(self, None)
    }

    /// A checkpoint is a model file too.
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        read(bytes).map(|(fitted, ..)| fitted)
    }
}

impl ModelFile for Checkpoint {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        write(self.fitted(), Some(self.parts()))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (fitted, state, vectors) = read(bytes)?;
        let state =
            state.ok_or_else(|| Error::Format("this is a model, not a checkpoint, so it cannot be resumed".into()))?;
        Self::assemble(fitted, decode(serde_json::from_str(&state).map_err(damaged)?)?, vectors)
    }
}

fn write(fitted: &Fitted, training: Option<(&TrainingState, &[Vec<f64>])>) -> Result<Vec<u8>> {
    let unwritable = |cause: &dyn std::fmt::Display| Error::Format(format!("the model cannot be written: {cause}"));
    let parameters = fitted.parameters();
    if parameters.raw().iter().any(|value| !value.is_finite()) {
        return Err(unwritable(&"a parameter is not finite"));
    }
    let encoded = |values: &[f64]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>();
    let mut contents = Vec::new();
    for path in parameters.paths() {
        // The store is column-major and the format row-major, so each tensor is its parameter's transpose.
        let (range, shape) = parameters.locate(path)?;
        contents.push((path.to_owned(), vec![shape.cols, shape.rows], encoded(&parameters.raw()[range])));
    }
    for (index, vector) in training.iter().flat_map(|(_, vectors)| *vectors).enumerate() {
        contents.push((format!("{OPTIMISER}{index}"), vec![vector.len()], encoded(vector)));
    }
    let views = contents
        .iter()
        .map(|(name, shape, bytes)| Ok((name.clone(), TensorView::new(Dtype::F64, shape.clone(), bytes)?)));
    let mut tensors =
        views.collect::<std::result::Result<Vec<_>, SafeTensorError>>().map_err(|cause| unwritable(&cause))?;
    let description = serde_json::to_string(fitted.description()).map_err(|cause| unwritable(&cause))?;
    let training =
        training.map(|(state, _)| serde_json::to_string(state)).transpose().map_err(|cause| unwritable(&cause))?;
    let mut envelope = Envelope { version: VERSION, checksum: 0, description, training };
    envelope.checksum = checksum(&envelope, &mut tensors);
    let metadata = [(KEY.to_owned(), serde_json::to_string(&envelope).map_err(|cause| unwritable(&cause))?)];
    safetensors::serialize(tensors, Some(metadata.into())).map_err(|cause| unwritable(&cause))
}

/// The model, and a checkpoint's state and vectors.
fn read(bytes: &[u8]) -> Result<(Fitted, Option<String>, Vec<Vec<f64>>)> {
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
    if envelope.version != VERSION || envelope.checksum != checksum(&envelope, &mut file.tensors()) {
        return Err(damaged(()));
    }
    let description = decode(serde_json::from_str(&envelope.description).map_err(damaged)?)?;
    let vectors = (0..).map_while(|index| {
        file.tensor(&format!("{OPTIMISER}{index}")).ok().filter(|tensor| tensor.dtype() == Dtype::F64)
    });
    let vectors: Vec<Vec<f64>> = vectors.map(|tensor| values(&tensor).collect()).collect();
    let count = file.iter().map(|(_, tensor)| tensor.data().len() / 8).sum::<usize>()
        - vectors.iter().map(Vec::len).sum::<usize>();
    Ok((Fitted::assemble(description, count, |parameters| fill(parameters, &file))?, envelope.training, vectors))
}

fn values<'a>(tensor: &TensorView<'a>) -> impl Iterator<Item = f64> + use<'a> {
    tensor.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes))
}

fn fill(parameters: &mut Parameters, file: &SafeTensors<'_>) -> Result<()> {
    for path in parameters.paths().map(str::to_owned).collect::<Vec<_>>() {
        let ((range, shape), tensor) = (parameters.locate(&path)?, file.tensor(&path).map_err(damaged)?);
        if tensor.dtype() != Dtype::F64 || tensor.shape() != [shape.cols, shape.rows] {
            return Err(damaged(()));
        }
        parameters.raw_mut()[range].iter_mut().zip(values(&tensor)).for_each(|(to, value)| *to = value);
    }
    Ok(())
}

fn checksum(envelope: &Envelope, tensors: &mut [(String, TensorView<'_>)]) -> u32 {
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let mut hasher = crc32fast::Hasher::new();
    [&envelope.description].into_iter().chain(&envelope.training).for_each(|text| hasher.update(text.as_bytes()));
    tensors.iter().for_each(|(_, tensor)| hasher.update(tensor.data()));
    hasher.finalize()
}

fn damaged<Cause>(_: Cause) -> Error {
    Error::Format("this is not a dkp model, or it is damaged or cut short; copy or fit it again".into())
}
