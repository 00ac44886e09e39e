//! Reads Parquet and Arrow, with the feature `parquet`.

mod batches;
mod cells;
mod folder;
mod pandas;
mod parquet_file;

use super::{Fault, Rows};
use crate::bytes::Source;
use batches::Batches;
use std::path::Path;

pub(super) fn open_parquet(source: Source) -> Result<Box<dyn Rows>, Fault> {
    Ok(Box::new(Batches::of_parquet(source.into_file()?)?))
}

pub(super) fn open_arrow_file(source: Source) -> Result<Box<dyn Rows>, Fault> {
    Ok(Box::new(Batches::of_file(source.into_file()?)?))
}

pub(super) fn open_arrow_stream(source: Source) -> Result<Box<dyn Rows>, Fault> {
    Ok(Box::new(Batches::of_stream(source.bytes)?))
}

pub(in crate::table) fn open_folder(path: &Path) -> Result<Box<dyn Rows>, Fault> {
    Ok(Box::new(folder::open(path)?))
}
