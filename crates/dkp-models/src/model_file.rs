//! The model file: a safetensors file with the model's description in its metadata.

use crate::spec::{decode_exactly, in_file, needs_second_version};
use dkp_core::ndarray::{Array2, ShapeBuilder};
use dkp_core::{Error, Parameters, Result};
use dkp_data::AtomicFile;
use dkp_infer::{Checkpoint, Description, Fitted, TrainingState};
use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

/// The newest version. It knows a checkpoint's matrices by name, lets a summary tell of extra jitter, and holds a
/// spec of version 2, the adaptive rule of integration, and rows' weights, offsets and censoring.
const VERSION: u64 = 2;
/// The version of a model that needs nothing newer, so that older releases can open it too.
const FIRST_VERSION: u64 = 1;
const KEY: &str = "dkp";
/// What the names of a checkpoint's own tensors start with. No parameter's path has a slash before its first dot.
const OPTIMISER: &str = "optimiser/";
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
        Contents::read(bytes)?.fitted()
    }
}

impl ModelFile for Checkpoint {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        write(self.fitted(), Some(self.parts()))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Contents::read(bytes)?.checkpoint()
    }
}

/// A matrix as the file holds it. Matrices are column-major and the format is row-major, so the tensor is the transpose.
struct Tensor {
    name: String,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Tensor {
    fn new<'a>(name: String, (rows, cols): (usize, usize), by_column: impl IntoIterator<Item = &'a f64>) -> Self {
        let bytes = by_column.into_iter().flat_map(|value| value.to_le_bytes()).collect();
        Self { name, shape: vec![cols, rows], bytes }
    }

    fn view(&self) -> Result<(String, TensorView<'_>)> {
        let view = TensorView::new(Dtype::F64, self.shape.clone(), &self.bytes).map_err(unwritable)?;
        Ok((self.name.clone(), view))
    }
}

fn write(fitted: &Fitted, training: Option<(&TrainingState, &Matrices)>) -> Result<Vec<u8>> {
    let parameters = fitted.parameters();
    if parameters.raw().iter().any(|value| !value.is_finite()) {
        return Err(unwritable("a parameter is not finite"));
    }
    let mut tensors = Vec::new();
    for path in parameters.paths() {
        let (range, shape) = parameters.locate(path)?;
        tensors.push(Tensor::new(path.to_owned(), (shape.rows, shape.cols), &parameters.raw()[range]));
    }
    for (name, matrix) in KEPT.into_iter().zip(fitted.description().kept_rows().into_iter().flatten()) {
        tensors.push(Tensor::new(name.to_owned(), matrix.dim(), matrix.t()));
    }
    for (name, matrix) in training.iter().flat_map(|(_, matrices)| *matrices) {
        tensors.push(Tensor::new(format!("{OPTIMISER}{name}"), matrix.dim(), matrix.t()));
    }
    let mut views = tensors.iter().map(Tensor::view).collect::<Result<Vec<_>>>()?;

    let needs_newest = training.is_some()
        || fitted.summary().extra_jitter.is_some()
        || fitted.description().has_newer_targets()
        || needs_second_version(fitted.model())?;
    let mut envelope = Envelope {
        version: if needs_newest { VERSION } else { FIRST_VERSION },
        checksum: 0,
        description: to_json(fitted.description())?,
        training: training.map(|(state, _)| to_json(state)).transpose()?,
    };
    envelope.checksum = checksum(&envelope, &mut views);
    let metadata = [(KEY.to_owned(), to_json(&envelope)?)];
    safetensors::serialize(views, Some(metadata.into())).map_err(unwritable)
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(unwritable)
}

/// A file of a known version, whose checksum is right.
struct Contents<'a> {
    envelope: Envelope,
    file: SafeTensors<'a>,
}

impl<'a> Contents<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self> {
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
        if envelope.version < FIRST_VERSION || envelope.checksum != checksum(&envelope, &mut file.tensors()) {
            return Err(damaged(()));
        }
        Ok(Self { envelope, file })
    }

    fn fitted(&self) -> Result<Fitted> {
        let mut description: Description =
            decode_exactly(&serde_json::from_str(&self.envelope.description).map_err(damaged)?)?;
        if let [Ok(table), Ok(sites)] = KEPT.map(|name| self.file.tensor(name)) {
            description = description.with_kept_rows(matrix(&table)?, matrix(&sites)?)?;
        }
        let parameters = self.file.iter().filter(|(name, _)| !name.starts_with(OPTIMISER) && !KEPT.contains(name));
        let count = parameters.map(|(_, tensor)| tensor.data().len() / size_of::<f64>()).sum();
        Fitted::assemble(description, count, |parameters| self.fill(parameters))
    }

    fn fill(&self, parameters: &mut Parameters) -> Result<()> {
        let paths: Vec<String> = parameters.paths().map(str::to_owned).collect();
        for path in paths {
            let (range, shape) = parameters.locate(&path)?;
            let tensor = self.file.tensor(&path).map_err(damaged)?;
            if tensor.shape() != [shape.cols, shape.rows] {
                return Err(damaged(()));
            }
            for (raw, value) in parameters.raw_mut()[range].iter_mut().zip(values(&tensor)?) {
                *raw = value;
            }
        }
        Ok(())
    }

    fn checkpoint(&self) -> Result<Checkpoint> {
        let fitted = self.fitted()?;
        let Some(state) = &self.envelope.training else {
            return Err(Error::Format("this is a model, not a checkpoint, so it cannot be resumed".into()));
        };
        let state = serde_json::from_str(state).map_err(damaged)?;
        if self.envelope.version == FIRST_VERSION {
            return Checkpoint::from_version_one(fitted, state, self.numbered_vectors()?);
        }
        Checkpoint::assemble(fitted, decode_exactly(&state)?, self.named_matrices()?)
    }

    fn named_matrices(&self) -> Result<Matrices> {
        let mut matrices = Matrices::new();
        for (name, tensor) in self.file.iter() {
            let Some(name) = name.strip_prefix(OPTIMISER) else { continue };
            matrices.insert(name.to_owned(), matrix(&tensor)?);
        }
        Ok(matrices)
    }

    /// A checkpoint's own tensors in version 1.
    fn numbered_vectors(&self) -> Result<Vec<Vec<f64>>> {
        let tensors = (0..).map_while(|index| self.file.tensor(&format!("{OPTIMISER}{index}")).ok());
        tensors.map(|tensor| Ok(values(&tensor)?.collect())).collect()
    }
}

fn matrix(tensor: &TensorView<'_>) -> Result<Array2<f64>> {
    let &[cols, rows] = tensor.shape() else { return Err(damaged(())) };
    Array2::from_shape_vec((rows, cols).f(), values(tensor)?.collect()).map_err(damaged)
}

fn values<'a>(tensor: &TensorView<'a>) -> Result<impl Iterator<Item = f64> + use<'a>> {
    if tensor.dtype() != Dtype::F64 {
        return Err(damaged(()));
    }
    Ok(tensor.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)))
}

fn checksum(envelope: &Envelope, tensors: &mut [(String, TensorView<'_>)]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(envelope.description.as_bytes());
    if let Some(training) = &envelope.training {
        hasher.update(training.as_bytes());
    }
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    for (name, tensor) in tensors {
        // An optimiser's state may be missing, so a damaged name could otherwise pass for that.
        if envelope.version > FIRST_VERSION {
            hasher.update(name.as_bytes());
        }
        hasher.update(tensor.data());
    }
    hasher.finalize()
}

fn unwritable(cause: impl Display) -> Error {
    Error::Format(format!("the model cannot be written: {cause}"))
}

fn damaged<Cause>(_: Cause) -> Error {
    Error::Format("this is not a dkp model, or it is damaged or cut short; copy or fit it again".into())
}
