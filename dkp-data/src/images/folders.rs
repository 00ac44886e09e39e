//! PNG and JPEG files, in a folder for each class.

use super::{Found, MAX_IMAGE_VALUES, Pixels, check_size, fault};
use dkp_core::{Error, Result};
use image::{DynamicImage, ImageDecoder, ImageReader, Limits};
use ndarray::Array3;
use std::path::{Path, PathBuf};

const READ: [&str; 6] = ["png", "jpg", "jpeg", "jpe", "jfif", "jif"];
const MAX_FILE_BYTES: usize = 64 * MAX_IMAGE_VALUES;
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

fn decode(file: &Path) -> Result<Array3<u16>> {
    Ok(channels_of(upright(file, MAX_IMAGE_VALUES)?))
}

/// The image in a file, if it has at most this many pixels.
pub(super) fn upright(file: &Path, most_pixels: usize) -> Result<DynamicImage> {
    let read = |source| crate::bytes::read_up_to(&mut { source }, MAX_FILE_BYTES);
    let bytes = std::fs::File::open(file).and_then(read).map_err(|cause| Error::reading(file, cause))?;
    if is_cut_short(&bytes) {
        return Err(fault(file, "this image cannot be decoded, as its end is missing; replace or remove it"));
    }
    let mut reader = ImageReader::new(std::io::Cursor::new(bytes))
        .with_guessed_format()
        .map_err(|cause| Error::reading(file, cause))?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_FILE_BYTES.max(8 * most_pixels) as u64);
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
    let pixels = (height as usize).saturating_mul(width as usize);
    if !(1..=most_pixels).contains(&pixels) {
        return Err(fault(file, format!("an image has at most {most_pixels} values, not {pixels}; shrink them")));
    }
    let orientation = decoder.orientation().map_err(corrupt)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(corrupt)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// The image on white, indexed by channel, y and x. A grey one has one channel.
pub(super) fn channels_of(image: DynamicImage) -> Array3<u16> {
    let image = image.into_rgba16();
    let is_grey = image.pixels().all(|pixel| (pixel[0] == pixel[1] && pixel[1] == pixel[2]) || pixel[3] == 0);
    let size = (if is_grey { 1 } else { 3 }, image.height() as usize, image.width() as usize);
    Array3::from_shape_fn(size, |(channel, y, x)| {
        let pixel = image.get_pixel(x as u32, y as u32);
        let darkness = u32::from(u16::MAX - pixel[channel]) * u32::from(pixel[3]) / u32::from(u16::MAX);
        u16::MAX - darkness as u16
    })
}

/// A JPEG decoder paints whatever is missing grey, so look for the marker that ends the image after its first scan.
fn is_cut_short(bytes: &[u8]) -> bool {
    const SCAN: u8 = 0xda;
    const END: u8 = 0xd9;
    let Some(mut rest) = bytes.strip_prefix(&[0xff, 0xd8]) else { return false };
    // Segments are passed over by their lengths, since one may hold a thumbnail with an end of its own.
    loop {
        rest = match *rest {
            [0xff, 0xff, ..] => &rest[1..],
            [0xff, marker, high, low, ..] if marker != SCAN => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            _ => return !rest.windows(2).any(|pair| pair == [0xff, END]),
        };
    }
}
