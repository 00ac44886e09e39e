//! Reads a column of images.

use super::Table;
use super::rows::Record;
use crate::appended::Appended;
use crate::images::Thumbnails;
use dkp_core::{Field, Result};
use ndarray::{Array4, Axis};
use std::path::PathBuf;

/// What the cells of such a column stand for.
pub(super) enum Pictures {
    /// Paths of PNG or JPEG files, from this folder.
    InFolder(PathBuf),
    /// Places among these, from zero.
    InMemory(Array4<u8>),
}

#[derive(Debug)]
pub(super) struct ImageReader {
    pub column: usize,
    thumbnails: Thumbnails,
}

impl ImageReader {
    /// For training, or else for the `field` of a fitted model.
    pub fn new(column: usize, field: Option<&Field>) -> Self {
        Self { column, thumbnails: field.map(Thumbnails::like).unwrap_or_default() }
    }

    pub fn read(&mut self, table: &Table, record: &Record) -> Result<()> {
        let (cell, column) = (&*record.text(self.column), self.column);
        let missing = || table.cell_error(record, column, "the image is missing; name its file, or remove the row");
        let read = match &table.pictures {
            _ if cell.is_empty() => return Err(missing()),
            Pictures::InFolder(folder) => self.thumbnails.read(&folder.join(cell)),
            Pictures::InMemory(all) => {
                let place = cell.parse().ok().filter(|&place: &usize| place < all.dim().0).ok_or_else(missing)?;
                self.thumbnails.push(all.index_axis(Axis(0), place))
            }
        };
        read.map_err(|cause| table.cell_error(record, column, cause))
    }

    /// Its field, and the images that were read since the last call.
    pub fn take(&mut self, table: &Table) -> (Field, Appended) {
        self.thumbnails.take(&table.names[self.column])
    }
}

impl Table {
    /// Makes the cells of its [column of images](super::Columns::image) places among these, from zero, and not the names of files.
    /// They are indexed by image, channel, y and x.
    #[must_use]
    pub fn with_pictures(self, pictures: Array4<u8>) -> Self {
        Self { pictures: Pictures::InMemory(pictures), ..self }
    }
}
