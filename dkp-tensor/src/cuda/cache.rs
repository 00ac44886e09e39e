//! Keeps compiled kernels on disk between commands. It only ever saves time, so a file that cannot be read or written is passed over.

use std::fs::{self, DirEntry};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use twox_hash::XxHash3_128;

/// Names the folder, in place of the user's usual one. If it is empty, nothing is kept.
const VARIABLE: &str = "DKP_CACHE";
const MOST_BYTES: u64 = 256 << 20;
const ENDING: &str = "cubin";

/// A folder with a file for each module: the hash of its code, and then the code.
pub(super) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn of_user() -> Option<Self> {
        let root = std::env::var_os(VARIABLE).map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("dkp")))?;
        (root != Path::new("")).then(|| Self { folder: root.join("kernels") })
    }

    /// The code that was kept under `key`, which must hold all that it depends on.
    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        let bytes = fs::read(self.path(key)).ok()?;
        let (hash, code) = bytes.split_first_chunk()?;
        (u128::from_le_bytes(*hash) == XxHash3_128::oneshot(code)).then(|| code.to_vec())
    }

    pub fn write(&self, key: &str, code: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&XxHash3_128::oneshot(code).to_le_bytes(), code].concat())?;
        file.persist(self.path(key))?;
        self.trim(MOST_BYTES)
    }

    /// Removes the oldest modules, until the rest fit in `most_bytes`.
    fn trim(&self, most_bytes: u64) -> io::Result<()> {
        let describe = |entry: DirEntry| {
            let (path, about) = (entry.path(), entry.metadata().ok()?);
            (path.extension()? == ENDING).then_some((about.modified().ok()?, about.len(), path))
        };
        let mut modules = Vec::from_iter(fs::read_dir(&self.folder)?.flatten().filter_map(describe));
        modules.sort();
        let mut total = 0;
        for (_, bytes, path) in modules.into_iter().rev() {
            total += bytes;
            if total > most_bytes {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{:032x}.{ENDING}", XxHash3_128::oneshot(key.as_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::SystemTime;

    #[test]
    fn only_whole_code_comes_back_and_only_under_its_own_key() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().join("kernels") };
        cache.write("first", b"its code").unwrap();
        assert_eq!((cache.read("first"), cache.read("second")), (Some(b"its code".to_vec()), None));

        let whole = fs::read(cache.path("first")).unwrap();
        for length in 0..whole.len() {
            fs::write(cache.path("first"), &whole[..length]).unwrap();
            assert_eq!(cache.read("first"), None);
        }
    }

    #[test]
    fn the_oldest_modules_go_first_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, other) = (Cache { folder: folder.path().into() }, folder.path().join("notes.txt"));
        fs::write(&other, [0; 500]).unwrap();
        for key in ["old", "new"] {
            cache.write(key, &[0; 100]).unwrap();
        }
        fs::File::options().write(true).open(cache.path("old")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        cache.trim(200).unwrap();
        assert!(cache.read("old").is_none() && cache.read("new").is_some() && other.exists());
    }
}
