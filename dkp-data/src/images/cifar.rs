//! CIFAR-10's binary batches: for each image, a label and then three planes of 32×32 bytes.

use super::{Found, Pixels, check_size, fault};
use crate::bytes;
use dkp_core::{Error, Result};
use ndarray::ArrayView3;
use std::path::{Path, PathBuf};

const SIZE: [usize; 3] = [3, 32, 32];
const RECORD: usize = 1 + 3 * 32 * 32;
const CLASSES: usize = 10;
const NAMES_BYTES: usize = 1 << 12;

pub(super) fn is_at(path: &Path) -> bool {
    !batches(path).is_empty()
}

/// Whether a file is named as a batch and starts as one, with a label where text would have a letter or a tab.
pub(super) fn is_batch(path: &Path) -> bool {
    let start = bytes::open(path)
        .ok()
        .filter(|_| is_at(path))
        .and_then(|mut source| bytes::read_up_to(&mut source, RECORD).ok());
    match start.as_deref() {
        Some([b'\t', rest @ ..]) => rest.len() + 1 == RECORD && !rest.is_ascii(),
        Some([label, ..]) => usize::from(*label) < CLASSES,
        _ => false,
    }
}

fn batches(path: &Path) -> Vec<PathBuf> {
    if path.extension().is_some_and(|extension| extension == "bin") && !path.is_dir() {
        return vec![path.to_owned()];
    }
    (1..=5).map(|number| path.join(format!("data_batch_{number}.bin"))).filter(|batch| batch.is_file()).collect()
}

pub(super) fn read(path: &Path, mut pixels: Pixels) -> Result<Found> {
    let mut labels = Vec::new();
    for batch in batches(path) {
        let (mut source, names) = (bytes::open(&batch)?, class_names(&batch));
        for number in 1.. {
            let record = bytes::read_up_to(&mut source, RECORD).map_err(|cause| Error::reading(&batch, cause))?;
            let Some((&label, image)) = record.split_first() else { break };
            if record.len() < RECORD {
                return Err(fault(
                    &batch,
                    format!("the file ends inside image {number}; it is cut short, or not a CIFAR-10 batch"),
                ));
            }
            let name = names.get(usize::from(label));
            labels.push(
                name.ok_or_else(|| {
                    fault(&batch, format!("image {number} has the label {label}, not one from 0 to 9"))
                })?
                .clone(),
            );
            check_size(labels.len(), SIZE).map_err(|cause| fault(&batch, cause))?;
            pixels.push(ArrayView3::from_shape(SIZE, image).map_err(|cause| fault(&batch, cause))?, None);
        }
    }
    Ok(Found { pixels, labels, files: Vec::new() })
}

/// The names in the file that comes with the batches, or failing that the numbers.
fn class_names(batch: &Path) -> Vec<String> {
    let text = bytes::open(&batch.with_file_name("batches.meta.txt"))
        .ok()
        .and_then(|mut source| bytes::read_up_to(&mut source, NAMES_BYTES).ok());
    let names: Vec<String> =
        String::from_utf8_lossy(&text.unwrap_or_default()).split_whitespace().map(str::to_owned).collect();
    if names.len() == CLASSES { names } else { (0..CLASSES).map(|label| label.to_string()).collect() }
}
