//! Stands in for the decoding and resizing of images, without the feature `images`.

use super::fault;
use dkp_core::{Error, Result};
use ndarray::{Array3, ArrayView3};
use std::path::Path;

const REMEDY: &str = "turn on the Cargo feature `images`";

pub(super) fn decode(file: &Path) -> Result<Array3<u16>> {
    Err(fault(file, format!("this build reads no PNG or JPEG files; {REMEDY}")))
}

pub(super) fn decode_shrunk(file: &Path, _: u32) -> Result<Array3<u16>> {
    decode(file)
}

pub(super) fn resized(_: ArrayView3<'_, u8>, _: usize, _: usize) -> Result<Vec<u8>> {
    Err(Error::Data(format!("this build cannot give a table's rows images; {REMEDY}")))
}
