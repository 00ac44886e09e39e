//! What each layer makes of the rows.

use super::chart::bounds;
use super::page::Page;
use super::{Subject, spread};
use base64::Engine as _;
use dkp_models::Result;
use dkp_models::front_end::SortByNumber;
use dkp_models::ndarray::Axis;
use dkp_models::prelude::{Array2, Error};
use image::ImageEncoder;

const ROWS: usize = 60;
const DRAWS: usize = 16;
const FIGURES: usize = 24;

pub(super) fn add(page: &mut Page, subject: &Subject<'_>) -> Result<()> {
    let mut order: Vec<usize> = (0..subject.y.nrows()).collect();
    order.sort_by_number(|&row| subject.y[[row, 0]]);
    let layers = subject.fitted.sampler().draws(DRAWS).grams(&subject.x.select(Axis(0), &spread(&order, ROWS)))?;
    page.section(
        "Gram matrices",
        &format!("How alike each layer finds up to {ROWS} rows, sorted by their target: blue is alike, and red opposed. What a layer has learned is how its Gram matrix differs from the kernel beside it. Each is a mean of {DRAWS} draws, on its own scale."),
    );
    let kernel_of = |path: &str| layers.iter().find(|other| other.path.strip_suffix(".kernel") == Some(path));
    let is_paired = |path: &str| layers.iter().any(|other| path.strip_suffix(".kernel") == Some(&other.path));
    for layer in layers.iter().filter(|layer| !is_paired(&layer.path)).take(FIGURES) {
        match kernel_of(&layer.path) {
            Some(kernel) => page.figure(
                &(picture(&kernel.mean())? + &picture(&layer.mean())?),
                &format!("{}: its kernel, and its Gram matrix", layer.path),
            ),
            None => page.figure(&picture(&layer.mean())?, &layer.path),
        }
    }
    Ok(())
}

fn picture(matrix: &Array2<f64>) -> Result<String> {
    let (low, high) = bounds(matrix.iter().copied());
    // A matrix with no negative entry runs from its least, so that a large constant doesn't hide the rest.
    let (white, reach) = if low >= 0.0 { (low, high - low) } else { (0.0, high.max(-low)) };
    let colour = |&value: &f64| {
        let (depth, ink) = (
            ((value - white).abs() / reach.max(1e-300)).sqrt(),
            if value < white { [178.0, 34.0, 34.0] } else { [16.0, 66.0, 126.0] },
        );
        ink.map(|full: f64| (255.0 + depth * (full - 255.0)) as u8)
    };
    let (pixels, side, mut png) = (Vec::from_iter(matrix.iter().flat_map(colour)), matrix.nrows() as u32, Vec::new());
    image::codecs::png::PngEncoder::new(&mut png)
        .write_image(&pixels, side, side, image::ExtendedColorType::Rgb8)
        .map_err(|cause| Error::Numerical(format!("a matrix cannot be drawn: {cause}")))?;
    Ok(format!(
        "<img alt=\"A matrix as colours\" src=\"data:image/png;base64,{}\">",
        base64::prelude::BASE64_STANDARD.encode(png)
    ))
}
