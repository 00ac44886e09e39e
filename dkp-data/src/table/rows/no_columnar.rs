//! Stands in for the readers of Parquet and Arrow, without the feature `parquet`.

use super::{Fault, Rows};
use crate::bytes::Source;
use std::path::Path;

pub(super) use self::{open_parquet as open_arrow_file, open_parquet as open_arrow_stream};

pub(super) fn open_parquet(_: Source) -> Result<Box<dyn Rows>, Fault> {
    Err(left_out())
}

pub(in crate::table) fn open_folder(_: &Path) -> Result<Box<dyn Rows>, Fault> {
    Err(left_out())
}

fn left_out() -> Fault {
    Fault::File("this build reads no Parquet or Arrow; turn on the Cargo feature `parquet`, or save it as CSV".into())
}
