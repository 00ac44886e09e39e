//! Files that are replaced whole or not at all.

use dkp_core::{Error, Result};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Writes beside the destination, and takes its place only on [`commit`](Self::commit). If it is dropped first, or the
/// process dies, the previous file stays whole.
#[derive(Debug)]
pub struct AtomicFile {
    writer: BufWriter<File>,
    /// `None` for a device or a pipe, which is written directly.
    temporary: Option<tempfile::TempPath>,
    destination: PathBuf,
}

impl AtomicFile {
    /// Opens the temporary file, so that a path which cannot be written is found at once.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref()).map_err(|cause| Error::writing(path.as_ref(), cause))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok(Self {
                writer: BufWriter::new(File::create(path)?),
                temporary: None,
                destination: path.to_owned(),
            });
        }
        // Follow a link, so that it is the file which is replaced.
        let destination = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = destination.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let (file, temporary) =
            tempfile::Builder::new().prefix(".dkp-").make_in(folder, |name| File::create_new(name))?.into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { writer: BufWriter::new(file), temporary: Some(temporary), destination })
    }

    /// Flushes the file to the disk, and puts it in place.
    pub fn commit(mut self) -> Result<()> {
        let mut finish = || {
            self.writer.flush()?;
            let Some(temporary) = self.temporary.take() else { return Ok(()) };
            self.writer.get_ref().sync_all()?;
            temporary.persist(&self.destination).map_err(|failure| failure.error)
        };
        finish().map_err(|cause| Error::writing(&self.destination, cause))
    }

    /// Replaces the file at `path` by `contents`.
    pub fn replace(path: impl AsRef<Path>, contents: &[u8]) -> Result<()> {
        let mut file = Self::create(&path)?;
        file.write_all(contents).map_err(|cause| Error::writing(path.as_ref(), cause))?;
        file.commit()
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
