//! The images of a table's rows, all brought to one small size.

use super::pictures::{decode_shrunk, resized};
use crate::Dataset;
use crate::appended::Appended;
use dkp_core::{BatchSource, Error, Field, FieldKind, Layout, Result};
use ndarray::{Array3, ArrayView3, ArrayView4, Axis};
use std::path::Path;
use std::sync::Arc;

/// The most pixels along a side, since the work grows with their number.
const MOST_PIXELS: usize = 32;

/// Laid out by channel, y and x.
pub(crate) type Thumbnail = Arc<[u8]>;

/// Gathers images of any sizes.
#[derive(Debug, Default)]
pub(crate) struct Thumbnails {
    /// The height and the width of all: those of a fitted model, or else of the first image as far as they are allowed.
    size: Option<(usize, usize)>,
    /// A fitted model's.
    channels: Option<usize>,
    images: Vec<Thumbnail>,
}

impl Thumbnails {
    /// For the images of a model's `field`.
    pub fn like(field: &Field) -> Self {
        let FieldKind::Image { channels, height, width } = *field.kind() else { return Self::default() };
        Self { size: Some((height, width)), channels: Some(channels), images: Vec::new() }
    }

    pub fn read(&mut self, file: &Path) -> Result<()> {
        let image = decode_shrunk(file, 8 * MOST_PIXELS as u32)?;
        self.push(image.mapv(|value| (value >> 8) as u8).view())
    }

    /// Adds an image that is indexed by channel, y and x.
    pub fn push(&mut self, image: ArrayView3<'_, u8>) -> Result<()> {
        let (channels, own_height, own_width) = image.dim();
        if image.is_empty() || ![1, 3].contains(&channels) {
            return Err(Error::Data(format!(
                "an image has some pixels, and 1 or 3 channels; not {channels} of {own_width}×{own_height}"
            )));
        }
        let (height, width) = *self.size.get_or_insert((own_height.min(MOST_PIXELS), own_width.min(MOST_PIXELS)));
        let grey: Array3<u8>;
        let mut image = image.view();
        if self.channels == Some(1) && channels > 1 {
            grey = (image.mapv(u16::from).sum_axis(Axis(0)) / 3).mapv(|mean| mean as u8).insert_axis(Axis(0));
            image = grey.view();
        }
        self.images.push(resized(image, height, width)?.into());
        Ok(())
    }

    /// The field of the column `name`, and the images that were added since the last call.
    pub fn take(&mut self, name: &str) -> (Field, Appended) {
        let (height, width) = self.size.unwrap_or((1, 1));
        let most_channels = self.images.iter().map(|image| image.len() / (height * width)).max();
        let channels = self.channels.or(most_channels).unwrap_or(1);
        let field = Field::fit(name.to_owned(), FieldKind::Image { channels, height, width }, &[]);
        (field, Appended::Images(std::mem::take(&mut self.images), channels * height * width))
    }
}

impl Dataset {
    /// Gives each row an image, in a last column named `image`. They are indexed by row, channel, y and x, and are shrunk to at most 32
    /// pixels a side. A `branch` of a model graph reads them.
    pub fn with_images(self, images: ArrayView4<'_, u8>) -> Result<Self> {
        let schema = self.schema();
        if images.dim().0 != self.rows()
            || schema.layout() != Layout::Points
            || schema.image().or(schema.group()).is_some()
        {
            let (rows, given) = (self.rows(), images.dim().0);
            return Err(Error::Data(format!(
                "a plain table of {rows} rows takes as many images, once; {given} were given"
            )));
        }
        let mut thumbnails = Thumbnails::default();
        images.outer_iter().try_for_each(|image| thumbnails.push(image))?;
        let (field, last) = thumbnails.take("image");
        Ok(self.with_last_column(field, last))
    }
}
