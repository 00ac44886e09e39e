//! Stands in for the reader of workbooks, without the feature `workbooks`.

use super::{Fault, Format, Rows};
use std::fs::File;

pub(super) fn open(_: File, _: &Format) -> Result<Box<dyn Rows>, Fault> {
    Err(Fault::File("this build reads no workbooks; turn on the Cargo feature `workbooks`, or save it as CSV".into()))
}
