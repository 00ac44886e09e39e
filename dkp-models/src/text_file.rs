//! A small file of settings, as a person may have saved it.

use dkp_core::{Error, Result};
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 1 << 22;

/// The text of the file at `path`, with plain line ends. `kind` says what it is, as in "a spec".
pub(crate) fn read_text(path: &Path, kind: &str) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::reading(path, cause))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::Format(format!("{}: {kind} is at most 4 MB", path.display())));
    }
    // A byte-order mark overrides the encoding. A stray byte in a comment does no harm.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}
