//! Where the bulk of a data set waits until a batch needs it: in memory, or in a temporary file.

use bytemuck::Pod;
use dkp_core::{Error, Result};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Bytes are written once there are this many, so small data never reach the disk.
const WAITING_BYTES: usize = if cfg!(test) { 1 << 8 } else { 1 << 23 };

/// Keeps runs of values. By default they stay in memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Storage(Option<Disk>);

/// A run of values that a [`Storage`] has kept. Its copies share them.
#[derive(Clone, Debug)]
pub(crate) enum Stored<T> {
    InMemory(Arc<[T]>),
    OnDisk { disk: Disk, start: u64, len: usize },
}

impl Storage {
    /// The file has no name, so it goes when the process ends, however that happens.
    pub fn on_disk() -> Self {
        Self(Some(Disk::default()))
    }

    pub fn is_on_disk(&self) -> bool {
        self.0.is_some()
    }

    pub fn keep<T: Pod>(&self, values: &[T]) -> Stored<T> {
        let Some(disk) = &self.0 else { return Stored::InMemory(values.into()) };
        let start = disk.lock().append(bytemuck::cast_slice(values));
        Stored::OnDisk { disk: disk.clone(), start, len: values.len() }
    }

    /// The first failure of the disk so far. Since then, all values have been read as zeros.
    pub fn check(&self) -> Result<()> {
        let Some(cause) = self.0.as_ref().and_then(|disk| disk.lock().fault.clone()) else { return Ok(()) };
        Err(Error::Data(format!(
            "the data cannot be kept in {}: {cause}; set TMPDIR to a local folder with room for them",
            std::env::temp_dir().display()
        )))
    }
}

impl<T: Pod> Stored<T> {
    pub fn len(&self) -> usize {
        match self {
            Self::InMemory(values) => values.len(),
            Self::OnDisk { len, .. } => *len,
        }
    }

    pub fn read(&self) -> Vec<T> {
        self.read_part(0..self.len())
    }

    pub fn read_part(&self, part: Range<usize>) -> Vec<T> {
        match self {
            Self::InMemory(values) => values[part].to_vec(),
            Self::OnDisk { disk, start, .. } => {
                let mut values = vec![T::zeroed(); part.len()];
                disk.lock().read(start + (part.start * size_of::<T>()) as u64, bytemuck::cast_slice_mut(&mut values));
                values
            }
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Disk(Arc<Mutex<Contents>>);

impl Disk {
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for Disk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Disk").finish_non_exhaustive()
    }
}

/// The bytes in the file, and after them those that wait. No run is partly in each.
#[derive(Default)]
struct Contents {
    file: Option<File>,
    written: u64,
    waiting: Vec<u8>,
    fault: Option<String>,
}

impl Contents {
    /// Returns where the bytes start.
    fn append(&mut self, bytes: &[u8]) -> u64 {
        let start = self.written + self.waiting.len() as u64;
        self.waiting.extend_from_slice(bytes);
        if self.waiting.len() >= WAITING_BYTES {
            let mut waiting = std::mem::take(&mut self.waiting);
            self.at(self.written, |file| file.write_all(&waiting));
            self.written += waiting.len() as u64;
            waiting.clear();
            self.waiting = waiting;
        }
        start
    }

    fn read(&mut self, start: u64, into: &mut [u8]) {
        match start.checked_sub(self.written) {
            Some(start) => into.copy_from_slice(&self.waiting[start as usize..][..into.len()]),
            None => self.at(start, |file| file.read_exact(into)),
        }
        if self.fault.is_some() {
            into.fill(0);
        }
    }

    /// Reads or writes at this place in the file, unless something has failed already.
    fn at(&mut self, place: u64, access: impl FnOnce(&mut File) -> io::Result<()>) {
        if self.fault.is_some() {
            return;
        }
        let result = self.file.take().map_or_else(tempfile::tempfile, Ok).and_then(|file| {
            let file = self.file.insert(file);
            file.seek(SeekFrom::Start(place))?;
            access(file)
        });
        self.fault = result.err().map(|cause| cause.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_come_back_from_the_file_and_from_what_waits() {
        let storage = Storage::on_disk();
        let run = |index: u32| Vec::from_iter((0..index * 7 % 90).map(|at| index * 1000 + at));
        let mut kept = Vec::new();
        for index in 0..50 {
            kept.push(storage.keep(&run(index)));
            // Reads between the writes move the file's cursor.
            assert_eq!(kept[index as usize / 2].read(), run(index / 2));
        }
        assert!((0..50).all(|index| kept[index as usize].read() == run(index)));
        assert_eq!(kept[3].read_part(5..8), [3005, 3006, 3007]);
        assert!(storage.check().is_ok() && storage.0.unwrap().lock().written > 5_000);
    }

    #[test]
    fn a_failed_read_is_remembered() {
        let storage = Storage::on_disk();
        let kept = storage.keep(&[1.0; 100]);
        storage.0.as_ref().unwrap().lock().file.as_ref().unwrap().set_len(80).unwrap();
        assert_eq!(kept.read(), [0.0; 100]);
        assert!(storage.check().unwrap_err().to_string().contains("set TMPDIR"));
    }
}
