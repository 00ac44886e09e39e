//! PNG and JPEG files, in a folder for each class.

use super::pictures::decode;
use super::{Found, Pixels, check_size, fault};
use dkp_core::{Error, Result};
use std::path::{Path, PathBuf};

const READ: [&str; 6] = ["png", "jpg", "jpeg", "jpe", "jfif", "jif"];
/// Images that would otherwise be passed over without a word.
const NOT_READ: [&str; 7] = ["bmp", "gif", "tif", "tiff", "webp", "heic", "avif"];

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|extension| known.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub(super) fn is_picture(path: &Path) -> bool {
    has_extension(path, &READ)
}

pub(super) fn read(path: &Path, mut pixels: Pixels) -> Result<Found> {
    let (files, labels) = list(path)?;
    let first =
        files.first().ok_or_else(|| fault(path, "there are no PNG or JPEG files here, or in the folders inside"))?;
    let (_, height, width) = decode(first)?.dim();
    for file in &files {
        let image = decode(file)?;
        let (channels, own_height, own_width) = image.dim();
        if (own_height, own_width) != (height, width) {
            let (found, first) = (format!("{own_width}×{own_height}"), first.display());
            return Err(fault(
                file,
                format!("it is {found}, but {first} is {width}×{height}; give all images one size"),
            ));
        }
        check_size(files.len(), [channels, height, width]).map_err(|cause| fault(file, cause))?;
        let [high, low] = [0, 1].map(|byte| image.mapv(|value| value.to_be_bytes()[byte]));
        // A value of eight bits has two equal bytes.
        pixels.push(high.view(), (high != low).then(|| low.view()));
    }
    let name =
        |file: &PathBuf| file.strip_prefix(path).ok().filter(|_| file != path).unwrap_or(file).display().to_string();
    Ok(Found { pixels, labels, files: files.iter().map(name).collect() })
}

/// The files in the order of their paths, and the folder of each if they are in folders.
fn list(path: &Path) -> Result<(Vec<PathBuf>, Vec<String>)> {
    if !path.is_dir() {
        return Ok((vec![path.to_owned()], Vec::new()));
    }
    let (loose, folders) = contents(path)?;
    let (mut files, mut labels) = (Vec::new(), Vec::new());
    for folder in folders {
        let (pictures, deeper) = contents(&folder)?;
        if let Some(deeper) = deeper.first() {
            return Err(fault(
                deeper,
                "a class folder holds images, not folders; name the folder that holds the classes",
            ));
        }
        labels.extend(pictures.iter().map(|_| folder.file_name().unwrap_or_default().to_string_lossy().into_owned()));
        files.extend(pictures);
    }
    match loose.first() {
        Some(stray) if !files.is_empty() => Err(fault(stray, "it is in no class folder; move it into one, or away")),
        Some(_) => Ok((loose, labels)),
        None => Ok((files, labels)),
    }
}

/// The pictures and the folders in a folder, without the hidden ones.
fn contents(folder: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let entries = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|cause| Error::reading(folder, cause))?;
    paths.retain(|path| {
        path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".") && name != "__MACOSX")
    });
    paths.sort();
    if let Some(other) = paths.iter().find(|path| has_extension(path, &NOT_READ)) {
        return Err(fault(other, "only PNG and JPEG images are read; convert it, or move it away"));
    }
    let (pictures, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| is_picture(path));
    Ok((pictures, others.into_iter().filter(|path| path.is_dir()).collect()))
}
