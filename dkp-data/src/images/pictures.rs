//! Decodes and resizes PNG and JPEG images, with the feature `images`.

use super::{MAX_IMAGE_VALUES, fault};
use dkp_core::{Error, Result};
use image::imageops::{FilterType, resize};
use image::{DynamicImage, GrayImage, ImageDecoder, ImageReader, Limits, Luma};
use ndarray::{Array3, ArrayView3};
use std::path::Path;

const MAX_FILE_BYTES: usize = 64 * MAX_IMAGE_VALUES;
const MOST_PIXELS_TO_SHRINK: usize = 1 << 26;

/// The image in a file, indexed by channel, y and x.
pub(super) fn decode(file: &Path) -> Result<Array3<u16>> {
    Ok(channels_of(upright(file, MAX_IMAGE_VALUES)?))
}

/// [`decode`], for a file that may be a large photograph. A side that is longer than `longest` is shrunk to that, by a
/// quick and coarse rule.
pub(super) fn decode_shrunk(file: &Path, longest: u32) -> Result<Array3<u16>> {
    let image = upright(file, MOST_PIXELS_TO_SHRINK)?;
    let [width, height] = [image.width(), image.height()].map(|side| side.min(longest));
    let is_small = (width, height) == (image.width(), image.height());
    Ok(channels_of(if is_small { image } else { image.thumbnail_exact(width, height) }))
}

/// An image at another size. Both are laid out by channel, y and x.
pub(super) fn resized(image: ArrayView3<'_, u8>, height: usize, width: usize) -> Result<Vec<u8>> {
    let (_, own_height, own_width) = image.dim();
    let channels = image.outer_iter().flat_map(|channel| {
        let pixel = |x: u32, y: u32| Luma([channel[[y as usize, x as usize]]]);
        let own = GrayImage::from_fn(own_width as u32, own_height as u32, pixel);
        resize(&own, width as u32, height as u32, FilterType::Triangle).into_raw()
    });
    Ok(channels.collect())
}

/// The image in a file, if it has at most this many pixels.
fn upright(file: &Path, most_pixels: usize) -> Result<DynamicImage> {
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
fn channels_of(image: DynamicImage) -> Array3<u16> {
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
