//! The IDX format of MNIST: two zero bytes, a type, a number of dimensions, each as four big-endian bytes, and the values.

use super::{Pixels, check_size, fault};
use crate::bytes::{self, Bytes, read_up_to};
use dkp_core::wording::Phrase;
use dkp_core::{Error, Result, message};
use ndarray::ArrayView3;
use std::path::Path;

const UNSIGNED_BYTES: u8 = 8;

pub(super) fn is_at(path: &Path) -> bool {
    let start = bytes::open(path).ok().and_then(|mut source| read_up_to(&mut source, 4).ok());
    matches!(start.as_deref(), Some([0, 0, 8..=14, 1..=4]))
}

pub(super) fn images(path: &Path, mut pixels: Pixels) -> Result<Pixels> {
    let (dimensions, source) = header(path)?;
    let [count, height, width, channels] = match dimensions[..] {
        [count, height, width] => [count, height, width, 1],
        [count, height, width, channels @ 1..=4] => [count, height, width, channels],
        [_] => {
            return Err(fault(
                path,
                message!("this IDX file holds labels; {}, and the images in its place", Phrase::GiveAsLabels),
            ));
        }
        _ => return Err(fault(path, "IDX images have the dimensions image, y, x and, optionally, up to 4 channels")),
    };
    let length = check_size(count, [channels, height, width]).map_err(|cause| fault(path, cause))?;
    read_items(path, source, count, length / count, |bytes| {
        let image = ArrayView3::from_shape((height, width, channels), bytes).expect("an item is one image");
        pixels.push(image.permuted_axes([2, 0, 1]), None);
    })?;
    Ok(pixels)
}

pub(super) fn labels(path: &Path) -> Result<Vec<String>> {
    let (dimensions, source) = header(path)?;
    let [count @ 1..=usize::MAX] = dimensions[..] else {
        return Err(fault(path, "IDX labels have one dimension; is this the file of images?"));
    };
    let mut labels = Vec::new();
    read_items(path, source, count, 1, |label| labels.push(label[0].to_string()))?;
    Ok(labels)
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

/// Hands over each of the `count` items of `size` bytes, with which the file must end.
fn read_items(path: &Path, source: Bytes, count: usize, size: usize, mut take: impl FnMut(&[u8])) -> Result<()> {
    let mut source = std::io::BufReader::new(source);
    let mut next = || read_up_to(&mut source, size).map_err(|cause| Error::reading(path, cause));
    for number in 1..=count {
        let item = next()?;
        if item.len() < size {
            return Err(fault(path, format!("the file ends inside item {number} of {count}; copy it again")));
        }
        take(&item);
    }
    if next()?.is_empty() {
        Ok(())
    } else {
        Err(fault(path, format!("the file holds more than the {count} items that it declares")))
    }
}
