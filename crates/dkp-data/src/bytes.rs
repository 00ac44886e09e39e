//! Opens sources of bytes, whether or not they are gzipped.

use dkp_core::{Error, Result};
use std::io::{self, Cursor, Read};
use std::path::Path;

pub(crate) type Bytes = Box<dyn Read + Send>;

pub(crate) fn open(path: &Path) -> Result<Bytes> {
    std::fs::File::open(path).and_then(|file| unzipped(Box::new(file))).map_err(|cause| Error::reading(path, cause))
}

pub(crate) fn unzipped(source: Bytes) -> io::Result<Bytes> {
    let (start, source) = peek(source, 2)?;
    Ok(if start == [0x1f, 0x8b] { Box::new(flate2::read::MultiGzDecoder::new(source)) } else { source })
}

/// Up to `count` bytes from the start, and the source with them still in it.
pub(crate) fn peek(mut source: Bytes, count: usize) -> io::Result<(Vec<u8>, Bytes)> {
    let start = read_up_to(&mut source, count)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(source))))
}

/// Memory grows only with what is really there, so `count` may come from an untrusted header.
pub(crate) fn read_up_to(source: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(count as u64).read_to_end(&mut bytes).map(|_| bytes)
}
