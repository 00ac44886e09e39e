//! The IDX format of MNIST: two zero bytes, a type, a number of dimensions, each as four big-endian bytes, and the values.

use super::{check_size, fault};
use crate::bytes::{self, Bytes, read_up_to};
use dkp_core::wording::Phrase;
use dkp_core::{Error, Result};
use ndarray::Array4;
use std::path::Path;

const UNSIGNED_BYTES: u8 = 8;

pub(super) fn is_at(path: &Path) -> bool {
    let start = bytes::open(path).ok().and_then(|mut source| read_up_to(&mut source, 4).ok());
    matches!(start.as_deref(), Some([0, 0, 8..=14, 1..=4]))
}

pub(super) fn images(path: &Path) -> Result<Array4<u8>> {
    let (dimensions, source) = header(path)?;
    let [count, height, width, channels] = match dimensions[..] {
        [count, height, width] => [count, height, width, 1],
        [count, height, width, channels @ 1..=4] => [count, height, width, channels],
        [_] => {
            return Err(fault(
                path,
                format!("this IDX file holds labels; {}, and the images in its place", Phrase::GiveAsLabels),
            ));
        }
        _ => return Err(fault(path, "IDX images have the dimensions image, y, x and, optionally, up to 4 channels")),
    };
    let length = check_size(count, [channels, height, width]).map_err(|cause| fault(path, cause))?;
    let pixels = Array4::from_shape_vec((count, height, width, channels), values(path, source, length, count)?);
    Ok(pixels.map_err(|cause| fault(path, cause))?.permuted_axes([0, 3, 1, 2]))
}

pub(super) fn labels(path: &Path) -> Result<Vec<String>> {
    let (dimensions, source) = header(path)?;
    let [count @ 1..=usize::MAX] = dimensions[..] else {
        return Err(fault(path, "IDX labels have one dimension; is this the file of images?"));
    };
    Ok(values(path, source, count, count)?.iter().map(u8::to_string).collect())
}

fn header(path: &Path) -> Result<(Vec<usize>, Bytes)> {
    let mut source = bytes::open(path)?;
    let mut read = |count| read_up_to(&mut source, count).map_err(|cause| Error::reading(path, cause));
    let count = match read(4)?[..] {
        [0, 0, UNSIGNED_BYTES, count] => usize::from(count),
        [0, 0, 9..=14, _] => return Err(fault(path, "only IDX files of unsigned bytes are read")),
        _ => return Err(fault(path, "this is not an IDX file, a CIFAR batch or a folder of images")),
    };
    let dimensions: Vec<usize> =
        read(4 * count)?.as_chunks().0.iter().map(|&bytes| u32::from_be_bytes(bytes) as usize).collect();
    if dimensions.len() < count {
        Err(fault(path, "the file ends inside its header; copy it again"))
    } else {
        Ok((dimensions, source))
    }
}

fn values(path: &Path, mut source: Bytes, length: usize, items: usize) -> Result<Vec<u8>> {
    let values = read_up_to(&mut source, length.saturating_add(1)).map_err(|cause| Error::reading(path, cause))?;
    match values.len() {
        found if found < length => Err(fault(
            path,
            format!("the file ends inside item {} of {items}; copy it again", found / (length / items) + 1),
        )),
        found if found > length => {
            Err(fault(path, format!("the file holds more than the {items} items that it declares")))
        }
        _ => Ok(values),
    }
}
