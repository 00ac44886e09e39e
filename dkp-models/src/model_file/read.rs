//! Reads a model file, and refuses one that is damaged.

use super::{Checksum, DRAWS, Envelope, FIRST_VERSION, KEPT, KEY, Matrices, OPTIMISER, VERSION};
use crate::spec::decode_exactly;
use dkp_core::ndarray::{Array2, ShapeBuilder};
use dkp_core::{Error, Parameters, Result};
use dkp_infer::{Checkpoint, Description, Fitted};
use safetensors::tensor::{Dtype, SafeTensors, TensorView};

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

    pub fn fitted(&self) -> Result<Fitted> {
        let mut description: Description =
            decode_exactly(&serde_json::from_str(&self.envelope.description).map_err(damaged)?)?;
        if let [Ok(table), Ok(sites)] = KEPT.map(|name| self.file.tensor(name)) {
            description = description.with_kept_rows(matrix(&table)?, matrix(&sites)?)?;
        }
        let is_other = |name: &str| name.starts_with(OPTIMISER) || name.starts_with(DRAWS) || KEPT.contains(&name);
        let parameters = self.file.iter().filter(|(name, _)| !is_other(name));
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
            if let Ok(draws) = self.file.tensor(&format!("{DRAWS}{path}")) {
                parameters.set_raw_draws(&path, matrix(&draws)?.view()).map_err(damaged)?;
            }
        }
        Ok(())
    }

    pub fn checkpoint(&self) -> Result<Checkpoint> {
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

fn damaged<Cause>(_: Cause) -> Error {
    Error::Format("this is not a dkp model, or it is damaged or cut short; copy or fit it again".into())
}
