//! Writes a model file one tensor at a time, so that a large one is never whole in memory.

use super::{Checksum, DRAWS, Envelope, KEPT, KEY, OPTIMISER, VERSION};
use dkp_core::ndarray::{ArrayView2, ShapeBuilder};
use dkp_core::{Error, Result};
use dkp_data::AtomicFile;
use dkp_infer::{Checkpoint, Fitted, LiveMatrix, TrainingState};
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;

/// The most that a safetensors reader takes.
const LONGEST_HEADER: usize = 100_000_000;

pub(super) struct Writer<'a> {
    fitted: &'a Fitted,
    training: Option<&'a TrainingState>,
    tensors: BTreeMap<String, Source<'a>>,
}

/// Where a tensor's values are.
enum Source<'a> {
    Parameter(&'a str),
    Matrix(ArrayView2<'a, f64>),
    Live(&'a LiveMatrix<'a>),
}

/// A matrix as the file holds it. Matrices are column-major and the format is row-major, so the tensor is the transpose.
struct Tensor {
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Tensor {
    fn new(matrix: ArrayView2<'_, f64>) -> Self {
        let entries: Vec<[u8; 8]> = matrix.t().iter().map(|value| value.to_le_bytes()).collect();
        Self { shape: vec![matrix.ncols(), matrix.nrows()], bytes: entries.into_flattened() }
    }
}

impl<'a> Writer<'a> {
    pub fn of_model(fitted: &'a Fitted) -> Self {
        let parameters = fitted.parameters().paths().map(|path| (path.to_owned(), Source::Parameter(path)));
        let kept = KEPT.into_iter().zip(fitted.description().kept_rows().into_iter().flatten());
        let kept = kept.map(|(name, matrix)| (name.to_owned(), Source::Matrix(matrix.view())));
        let draws = fitted.parameters().raw_draws();
        let draws = draws.map(|(path, matrix)| (format!("{DRAWS}{path}"), Source::Matrix(matrix.view())));
        Self { fitted, training: None, tensors: parameters.chain(kept).chain(draws).collect() }
    }

    pub fn of_checkpoint(checkpoint: &'a Checkpoint, live: &'a [LiveMatrix<'a>]) -> Self {
        let (training, matrices) = checkpoint.parts();
        let held = matrices.iter().map(|(name, matrix)| (name, Source::Matrix(matrix.view())));
        let own = held.chain(live.iter().map(|matrix| (&matrix.name, Source::Live(matrix))));
        let mut writer = Self { training: Some(training), ..Self::of_model(checkpoint.fitted()) };
        writer.tensors.extend(own.map(|(name, source)| (format!("{OPTIMISER}{name}"), source)));
        writer
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = self.header()?;
        for source in self.tensors.values() {
            bytes.extend(self.tensor(source)?.bytes);
        }
        Ok(bytes)
    }

    pub fn save(self, path: &Path) -> Result<()> {
        let header = self.header()?;
        let mut file = AtomicFile::create(path)?;
        let mut write = |bytes: &[u8]| file.write_all(bytes).map_err(|cause| Error::writing(path, cause));
        write(&header)?;
        for source in self.tensors.values() {
            write(&self.tensor(source)?.bytes)?;
        }
        file.commit()
    }

    fn tensor(&self, source: &Source<'_>) -> Result<Tensor> {
        Ok(match source {
            Source::Parameter(path) => {
                let parameters = self.fitted.parameters();
                let (range, shape) = parameters.locate(path)?;
                let matrix = ArrayView2::from_shape((shape.rows, shape.cols).f(), &parameters.raw()[range]);
                Tensor::new(matrix.map_err(unwritable)?)
            }
            Source::Matrix(matrix) => Tensor::new(matrix.view()),
            Source::Live(matrix) => Tensor::new(matrix.read()?.view()),
        })
    }

    /// All that stands before the tensors. It holds their checksum, so they are read once for that.
    fn header(&self) -> Result<Vec<u8>> {
        if self.fitted.parameters().raw().iter().any(|value| !value.is_finite()) {
            return Err(unwritable("a parameter is not finite"));
        }
        let mut envelope = self.envelope()?;
        let (mut checksum, mut places, mut end) = (Checksum::new(&envelope), Vec::new(), 0);
        for (name, source) in &self.tensors {
            let Tensor { shape, bytes } = self.tensor(source)?;
            checksum.add(name, &bytes);
            places
                .push((name.clone(), TensorInfo { dtype: Dtype::F64, shape, data_offsets: (end, end + bytes.len()) }));
            end += bytes.len();
        }
        envelope.checksum = checksum.finish();

        let entry = [(KEY.to_owned(), to_json(&envelope)?)];
        let mut text = to_json(&Metadata::new(Some(entry.into()), places).map_err(unwritable)?)?.into_bytes();
        text.resize(text.len().next_multiple_of(size_of::<f64>()), b' ');
        if text.len() > LONGEST_HEADER {
            return Err(unwritable("its names and settings are longer than the format allows"));
        }
        Ok([&(text.len() as u64).to_le_bytes()[..], &text].concat())
    }

    fn envelope(&self) -> Result<Envelope> {
        Ok(Envelope {
            version: VERSION,
            checksum: 0,
            description: to_json(self.fitted.description())?,
            training: self.training.map(to_json).transpose()?,
        })
    }
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(unwritable)
}

fn unwritable(cause: impl Display) -> Error {
    Error::Format(format!("the model cannot be written: {cause}"))
}
