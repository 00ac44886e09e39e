//! PNG and JPEG files, in a folder for each class.

use super::{Found, MAX_IMAGE_VALUES, check_size, fault};
use dkp_core::{Error, Result};
use image::{DynamicImage, ImageDecoder, ImageReader, Limits, RgbImage};
use ndarray::{Array4, s};
use std::path::{Path, PathBuf};

const READ: [&str; 3] = ["png", "jpg", "jpeg"];
const MAX_FILE_BYTES: usize = 64 * MAX_IMAGE_VALUES;
/// Images that would otherwise be passed over without a word.
const NOT_READ: [&str; 7] = ["bmp", "gif", "tif", "tiff", "webp", "heic", "avif"];

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|extension| known.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub(super) fn is_picture(path: &Path) -> bool {
    has_extension(path, &READ)
}

pub(super) fn read(path: &Path) -> Result<Found> {
    let (files, labels) = list(path)?;
    let first =
        files.first().ok_or_else(|| fault(path, "there are no PNG or JPEG files here, or in the folders inside"))?;
    let (width, height) = decode(first)?.dimensions();
    let size = [3, height as usize, width as usize];
    check_size(files.len(), size).map_err(|cause| fault(first, cause))?;
    let (mut values, mut is_grey) = (Vec::new(), true);
    for file in &files {
        let image = decode(file)?;
        if image.dimensions() != (width, height) {
            let (found, first) = (format!("{}×{}", image.width(), image.height()), first.display());
            return Err(fault(
                file,
                format!("it is {found}, but {first} is {width}×{height}; give all images one size"),
            ));
        }
        is_grey &= image.pixels().all(|pixel| pixel[0] == pixel[1] && pixel[1] == pixel[2]);
        (0..3).for_each(|channel| values.extend(image.pixels().map(|pixel| pixel[channel])));
    }
    let pixels =
        Array4::from_shape_vec([files.len(), 3, size[1], size[2]], values).map_err(|cause| fault(path, cause))?;
    let pixels = if is_grey { pixels.slice(s![.., ..1, .., ..]).to_owned() } else { pixels };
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

/// The image, upright, with any transparency dropped.
fn decode(file: &Path) -> Result<RgbImage> {
    let read = |source| crate::bytes::read_up_to(&mut { source }, MAX_FILE_BYTES);
    let bytes = std::fs::File::open(file).and_then(read).map_err(|cause| Error::reading(file, cause))?;
    if is_cut_short(&bytes) {
        return Err(fault(file, "this image cannot be decoded, as its end is missing; replace or remove it"));
    }
    let mut reader = ImageReader::new(std::io::Cursor::new(bytes))
        .with_guessed_format()
        .map_err(|cause| Error::reading(file, cause))?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_FILE_BYTES as u64);
    reader.limits(limits);
    let corrupt = |cause: image::ImageError| {
        fault(
            file,
            format!(
                "this image cannot be decoded ({}); replace or remove it",
                cause.to_string().replace('\n', " ").trim()
            ),
        )
    };
    let mut decoder = reader.into_decoder().map_err(corrupt)?;
    let (width, height) = decoder.dimensions();
    check_size(1, [3, height as usize, width as usize]).map_err(|cause| fault(file, cause))?;
    let orientation = decoder.orientation().map_err(corrupt)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(corrupt)?;
    image.apply_orientation(orientation);
    Ok(image.into_rgb8())
}

/// A JPEG decoder paints whatever is missing grey, so look for the marker that ends the image after its last scan.
fn is_cut_short(bytes: &[u8]) -> bool {
    let last = |marker: u8| bytes.windows(2).rposition(|pair| pair == [0xff, marker]);
    bytes.starts_with(&[0xff, 0xd8]) && last(0xd9) <= last(0xda)
}
