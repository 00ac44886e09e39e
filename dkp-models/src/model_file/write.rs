//! Writes a model file one tensor at a time, so that a large one is never whole in memory.

use super::envelope::{Checksum, Envelope, KEY, OPTIMISER};
use dkp_core::ndarray::ArrayView2;
use dkp_core::{Error, Result};
use dkp_data::AtomicFile;
use dkp_infer::{Checkpoint, FORMAT_VERSION, Fitted, LiveMatrix};
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;

/// The most that a safetensors reader takes.
const LONGEST_HEADER: usize = 100_000_000;

pub(super) struct Writer<'a> {
    /// `None` for a file that only names the one with the rows.
    fitted: Option<&'a Fitted>,
    checkpoint: Option<&'a Checkpoint>,
    /// As in the [`Envelope`].
    rows: Option<u32>,
    tensors: BTreeMap<String, Source<'a>>,
}

/// Where a tensor's values are.
enum Source<'a> {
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
        let tensors = fitted.tensors().map(|(name, matrix)| (name, Source::Matrix(matrix))).collect();
        Self { fitted: Some(fitted), checkpoint: None, rows: None, tensors }
    }

    /// What can be said of a model without its rows, whose own file has the checksum `rows`.
    pub fn without_rows(fitted: Option<&'a Fitted>, rows: u32) -> Self {
        let nothing = Self { fitted: None, checkpoint: None, rows: None, tensors: BTreeMap::new() };
        Self { rows: Some(rows), ..fitted.map_or(nothing, Self::of_model) }
    }

    pub fn of_checkpoint(checkpoint: &'a Checkpoint, live: &'a [LiveMatrix<'a>]) -> Self {
        let held = checkpoint.memory().matrices.iter().map(|(name, matrix)| (name, Source::Matrix(matrix.view())));
        let own = held.chain(live.iter().map(|matrix| (&matrix.name, Source::Live(matrix))));
        let mut writer = Self { checkpoint: Some(checkpoint), ..Self::of_model(checkpoint.fitted()) };
        writer.tensors.extend(own.map(|(name, source)| (format!("{OPTIMISER}{name}"), source)));
        writer
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let (mut bytes, _) = self.header()?;
        for source in self.tensors.values() {
            bytes.extend(self.tensor(source)?.bytes);
        }
        Ok(bytes)
    }

    pub fn checksum(&self) -> Result<u32> {
        Ok(self.header()?.1)
    }

    /// Writes the file that `create` opens at `path`, and gives its checksum.
    pub fn save<'p>(self, path: &'p Path, create: impl FnOnce(&'p Path) -> Result<AtomicFile>) -> Result<u32> {
        let (header, checksum) = self.header()?;
        let mut file = create(path)?;
        let mut write = |bytes: &[u8]| file.write_all(bytes).map_err(|cause| Error::writing(path, cause));
        write(&header)?;
        for source in self.tensors.values() {
            write(&self.tensor(source)?.bytes)?;
        }
        file.commit().map(|()| checksum)
    }

    fn tensor(&self, source: &Source<'_>) -> Result<Tensor> {
        Ok(match source {
            Source::Matrix(matrix) => Tensor::new(matrix.view()),
            Source::Live(matrix) => Tensor::new(matrix.read()?.view()),
        })
    }

    /// All that stands before the tensors. It holds their checksum, which is given too, so they are read once for that.
    fn header(&self) -> Result<(Vec<u8>, u32)> {
        if self
            .fitted
            .iter()
            .flat_map(|fitted| fitted.tensors())
            .any(|(_, tensor)| tensor.iter().any(|value| !value.is_finite()))
        {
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
        Ok(([&(text.len() as u64).to_le_bytes()[..], &text].concat(), envelope.checksum))
    }

    fn envelope(&self) -> Result<Envelope> {
        Ok(Envelope {
            version: FORMAT_VERSION,
            checksum: 0,
            description: self
                .fitted
                .map(Fitted::text)
                .transpose()?
                .map_or(Envelope::NO_MODEL.into(), |text| text.to_string()),
            rows: self.rows,
            training: self.checkpoint.map(Checkpoint::text).transpose()?.map(|text| text.to_string()),
        })
    }
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(unwritable)
}

fn unwritable(cause: impl Display) -> Error {
    Error::Format(format!("the model cannot be written: {cause}"))
}
