//! Files that are replaced whole or not at all.

use dkp_core::{Error, Result};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Writes beside the destination, and takes its place only on [`commit`](Self::commit). If it is dropped first, or the
/// process dies, the previous file stays whole.
#[derive(Debug)]
pub struct AtomicFile {
    writer: BufWriter<File>,
    /// `None` for a device or a pipe, which is written directly.
    temporary: Option<Temporary>,
    destination: PathBuf,
}

impl AtomicFile {
    /// The path that stands for the process's standard output, also on a system that has no such file.
    pub const STANDARD_OUTPUT: &str = "/dev/stdout";

    /// Opens the temporary file, so that a path which cannot be written is found at once.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref(), false).map_err(|cause| Error::writing(path.as_ref(), cause))
    }

    /// [`create`](Self::create), for a file that only its owner may read, where the system has such permissions.
    pub fn create_private(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref(), true).map_err(|cause| Error::writing(path.as_ref(), cause))
    }

    /// Refuses a path that cannot be written, and leaves it as it was. A pipe is not opened, since its reader would take
    /// the closing for the end.
    pub fn check(path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if Self::is_stream(path) && !path.is_dir() { Ok(()) } else { Self::create(path).map(drop) }
    }

    /// Refuses a path whose disk is known to have less than this many bytes free.
    pub fn check_room(path: impl AsRef<Path>, bytes: u64) -> Result<()> {
        let path = path.as_ref();
        // Some network and virtual disks give zero for every size.
        let disk = fs4::statvfs(folder_of(&Self::behind_links(path))).ok().filter(|disk| disk.total_space() > 0);
        let Some(free) = disk.map(|disk| disk.available_space()).filter(|&free| free < bytes && !Self::is_stream(path))
        else {
            return Ok(());
        };
        let [needed, free] = [bytes, free].map(|bytes| bytes as f64 / 1e6);
        Err(Error::Setting(format!(
            "{} needs at least {needed:.1} MB, but its disk has {free:.1} MB free; make room there, or name another folder",
            path.display()
        )))
    }

    /// Whether `path` is a pipe, a device or an open file's other name, and so is written to and never replaced.
    pub fn is_stream(path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let is_alias = links_from(path).any(|link| link.starts_with("/proc") || link.starts_with("/dev/fd"));
        is_alias
            || path == Path::new(Self::STANDARD_OUTPUT)
            || fs::metadata(path).is_ok_and(|existing| !existing.is_file())
    }

    /// The file that is replaced, or made: the one at `path`, or at the end of the links that start there.
    pub fn behind_links(path: impl AsRef<Path>) -> PathBuf {
        links_from(path.as_ref()).last().unwrap_or_default()
    }

    /// Removes the temporary files of all that have not been committed, for a process that is about to end.
    pub fn discard_all() {
        unfinished().iter().for_each(|path| drop(fs::remove_file(path)));
    }

    fn open(path: &Path, is_private: bool) -> io::Result<Self> {
        if Self::is_stream(path) {
            let writer = BufWriter::new(open_stream(path)?);
            return Ok(Self { writer, temporary: None, destination: path.to_owned() });
        }
        let existing = fs::metadata(path).ok().filter(|_| !is_private);
        let destination = Self::behind_links(path);
        let folder = folder_of(&destination);
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix(".dkp-");
        // The crate's own files are private from the start.
        let made = if is_private {
            builder.tempfile_in(folder)
        } else {
            builder.make_in(folder, |name| File::create_new(name))
        };
        let (file, temporary) = made?.into_parts();
        let temporary = Temporary::new(temporary);
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { writer: BufWriter::new(file), temporary: Some(temporary), destination })
    }

    /// Flushes the file to the disk, and puts it in place.
    pub fn commit(mut self) -> Result<()> {
        let mut finish = || {
            self.writer.flush()?;
            let Some(Temporary(temporary, _listed)) = self.temporary.take() else { return Ok(()) };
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

fn open_stream(path: &Path) -> io::Result<File> {
    if path != Path::new(AtomicFile::STANDARD_OUTPUT) {
        // Whatever a shell has already sent there stays.
        return File::options().append(true).open(path);
    }
    // A copy of the open handle serves where the name cannot be opened: on Windows, or if the output is a socket.
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    #[cfg(not(windows))]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path, and each that a link leads to from there.
fn links_from(path: &Path) -> impl Iterator<Item = PathBuf> {
    const MOST_LINKS: usize = 40;
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS)
}

fn unfinished() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary file, which is among the [`unfinished`] until this is dropped.
#[derive(Debug)]
struct Temporary(tempfile::TempPath, Listed);

#[derive(Debug)]
struct Listed(PathBuf);

impl Temporary {
    fn new(path: tempfile::TempPath) -> Self {
        unfinished().insert(path.to_path_buf());
        let listed = Listed(path.to_path_buf());
        Self(path, listed)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        unfinished().remove(&self.0);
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
