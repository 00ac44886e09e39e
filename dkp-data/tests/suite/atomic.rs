//! Files that are replaced whole or not at all.

use dkp_models::AtomicFile;
use dkp_test_support::assert_error;
use std::io::Write;

#[test]
fn an_unfinished_write_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    AtomicFile::replace(&path, b"old").unwrap();
    let mut file = AtomicFile::create(&path).unwrap();
    file.write_all(&[0; 100_000]).unwrap();
    drop(file);
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_error(AtomicFile::create(folder.path().join("missing/file")), &["cannot write", "missing"]);
}

#[test]
fn a_file_that_its_disk_has_no_room_for_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.dkp");
    AtomicFile::check_room(&path, 1).unwrap();
    dkp_test_support::assert_error(AtomicFile::check_room(&path, u64::MAX), &["model.dkp needs at least", "make room"]);
}
