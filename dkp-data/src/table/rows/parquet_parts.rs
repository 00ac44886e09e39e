//! Recognises Parquet files, and the folders that hold a table of them.

use crate::bytes::read_up_to;
use std::fs::File;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// Whether a file that begins so is Parquet, encrypted or not. A table's first name may begin with the same letters.
pub(super) fn is_parquet(start: &[u8]) -> bool {
    matches!(start, [b'P', b'A', b'R', b'1' | b'E', next @ 0..=0x1f, ..] if !b"\t\n\r".contains(next))
}

/// Whether the folder holds Parquet files, and none for which `is_rival` is true.
pub(crate) fn holds_table(folder: &Path, is_rival: fn(&Path) -> bool) -> bool {
    let mut others = Vec::new();
    for file in files(folder).flatten() {
        if is_rival(&file) {
            return false;
        }
        others.push(file);
    }
    others.iter().any(|file| is_part(file))
}

/// Writers leave marks and checksums beside the data, under names that begin with a point or an underscore.
pub(super) fn files(folder: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
    let is_data = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || name.contains('=') || !name.starts_with(['.', '_'])
    };
    let entries = WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_data);
    entries.filter(|entry| entry.as_ref().map_or(true, |it| it.file_type().is_file())).map(|it| Ok(it?.into_path()))
}

/// A damaged part still counts, by its name, so that its rows are not lost in silence.
pub(super) fn is_part(file: &Path) -> bool {
    let start = || File::open(file).and_then(|mut file| read_up_to(&mut file, 8));
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet"))
        || start().is_ok_and(|start| is_parquet(&start))
}
