//! Labelled images of one size.

mod augment;
mod cifar;
mod folders;
mod idx;
#[cfg_attr(not(feature = "images"), path = "no_pictures.rs")]
mod pictures;
mod pixels;
mod thumbnails;
mod whiten;

pub(crate) use thumbnails::{Thumbnail, Thumbnails};
pub use whiten::Whiten;

use crate::dataset::{encode_labels, numbered};
use crate::storage::Storage;
use augment::Augmentation;
use dkp_core::wording::Phrase;
use dkp_core::{BatchSource, Error, Layout, Result, Schema, message};
use ndarray::{Array2, Array4, ArrayView2, ArrayViewMut2};
use pixels::Pixels;
use std::path::Path;

/// The most values in one image, and in all of them.
const MAX_IMAGE_VALUES: usize = 1 << 20;
const MAX_VALUES: u64 = 1 << 33;

/// Images with a class each, held as one or two bytes a value. A model sees each as one row: its channels in turn, each line by line, with
/// values from 0 to 255. They are centred and scaled for it unless they are [whitened](Self::whitened).
///
/// ```
/// use dkp_core::{BatchSource, ndarray::Array4};
/// use dkp_data::Images;
///
/// let pixels = Array4::from_shape_fn((4, 1, 8, 8), |(image, _, y, x)| (image * y * x) as u8);
/// let images = Images::new(pixels, ["flat", "steep", "flat", "steep"])?.whitened().cropped(1).flipped();
/// assert_eq!((images.rows(), images.schema().inputs().len()), (4, 64));
/// # Ok::<(), dkp_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Images {
    pixels: Pixels,
    /// NaN if the images have no labels.
    targets: Array2<f64>,
    files: Vec<String>,
    schema: Schema,
    augmentation: Augmentation,
}

/// What a reader finds. The last two may be empty.
struct Found {
    pixels: Pixels,
    labels: Vec<String>,
    files: Vec<String>,
}

impl Images {
    /// `pixels` is indexed by image, channel, y and x. Images that are only to be predicted need no labels.
    pub fn new(pixels: Array4<u8>, labels: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let (count, channels, height, width) = pixels.dim();
        check_size(count, [channels, height, width]).map_err(Error::Data)?;
        let mut stored = Pixels::empty(Storage::default());
        pixels.outer_iter().for_each(|image| stored.push(image, None));
        Self::of_pixels(stored, labels.into_iter().map(|label| label.to_string()).collect())
    }

    fn of_pixels(pixels: Pixels, labels: Vec<String>) -> Result<Self> {
        let (count, channels, height, width) = pixels.dim();
        check_size(count, [channels, height, width]).map_err(Error::Data)?;
        if !labels.is_empty() && labels.len() != count {
            return Err(Error::Data(format!(
                "there are {count} images but {} labels; do they belong together?",
                labels.len()
            )));
        }
        let (classes, targets) = encode_labels(&labels);
        let targets = if labels.is_empty() { Array2::from_elem((count, 1), f64::NAN) } else { targets };
        let schema = Schema::new(numbered("p", channels * height * width), vec!["label".into()])
            .with_classes(classes)
            .with_layout(Layout::Image { height, width })
            .with_transform(Some(Whiten::scaling(&pixels).into()));
        pixels.storage.check()?;
        Ok(Self { pixels, targets, files: Vec::new(), schema, augmentation: Augmentation::default() })
    }

    /// Reads any of these:
    ///
    /// - an IDX file, plain or gzipped, with its `labels` in another;
    /// - one of CIFAR-10's binary batches, or a folder with its `data_batch_N.bin`;
    /// - a folder with a folder of PNG or JPEG files for each class;
    /// - a folder of such files, or a single one, with no labels.
    pub fn open(path: impl AsRef<Path>, labels: Option<&Path>) -> Result<Self> {
        Self::open_into(Storage::default(), path.as_ref(), labels)
    }

    /// [`open`](Self::open), with the pixels kept in a temporary file, from which each batch is read.
    pub fn open_on_disk(path: impl AsRef<Path>, labels: Option<&Path>) -> Result<Self> {
        Self::open_into(Storage::on_disk(), path.as_ref(), labels)
    }

    fn open_into(storage: Storage, path: &Path, labels: Option<&Path>) -> Result<Self> {
        let pixels = Pixels::empty(storage);
        let mut found = if cifar::is_at(path) {
            cifar::read(path, pixels)?
        } else if path.is_dir() || folders::is_picture(path) {
            folders::read(path, pixels)?
        } else {
            Found { pixels: idx::images(path, pixels)?, labels: Vec::new(), files: Vec::new() }
        };
        if let Some(labels) = labels {
            if !found.labels.is_empty() {
                return Err(fault(path, message!("these images have labels of their own; {}", Phrase::LeaveOutLabels)));
            }
            found.labels = idx::labels(labels)?;
        }
        Ok(Self {
            files: found.files,
            ..Self::of_pixels(found.pixels, found.labels).map_err(|error| fault(path, error))?
        })
    }

    /// Whether `path` is something for [`open`](Self::open), and not a table.
    pub fn are_at(path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        if path.is_dir() {
            return !crate::table::holds_table(path, folders::is_picture);
        }
        folders::is_picture(path) || (path.is_file() && (cifar::is_batch(path) || idx::is_at(path)))
    }

    /// Gives the model the images after ZCA whitening that is fitted to these; see [`Whiten`].
    #[must_use]
    pub fn whitened(self) -> Self {
        Self { schema: self.schema.with_transform(Some(Whiten::zca(&self.pixels).into())), ..self }
    }

    /// Trains on random crops: each image is moved by up to `reach` pixels each way, and mirrored at its borders.
    #[must_use]
    pub fn cropped(self, reach: usize) -> Self {
        Self { augmentation: Augmentation { reach, ..self.augmentation }, ..self }
    }

    /// Trains on images that are flipped left to right half of the time.
    #[must_use]
    pub fn flipped(self) -> Self {
        Self { augmentation: Augmentation { flips: true, ..self.augmentation }, ..self }
    }

    /// The same images with the channels and classes of a fitted model, to predict or to score it on.
    pub fn like(mut self, schema: &Schema) -> Result<Self> {
        let (Layout::Image { height, width }, Some(classes)) = (schema.layout(), schema.classes()) else {
            return Err(Error::Data("these are images, but the model was not fitted to images".into()));
        };
        let (_, own_channels, own_height, own_width) = self.pixels.dim();
        let channels = schema.inputs().len() / height.saturating_mul(width).max(1);
        let stretched = self.pixels.with_channels(channels).filter(|_| (own_height, own_width) == (height, width));
        self.pixels = stretched.ok_or_else(|| {
            Error::Data(format!(
                "the images are {own_width}×{own_height} with {own_channels} channel(s), but the model takes {width}×{height} with {channels}"
            ))
        })?;
        let own = self.schema.classes().unwrap_or_default();
        let position = |class: &String| {
            let unknown = || Error::Data(format!("the model was not trained on the class `{class}`"));
            classes.iter().position(|known| known == class).ok_or_else(unknown)
        };
        let positions = own.iter().map(position).collect::<Result<Vec<_>>>()?;
        self.targets.mapv_inplace(|index| if index.is_nan() { index } else { positions[index as usize] as f64 });
        Ok(Self { schema: schema.clone(), ..self })
    }

    /// The same images with no labels.
    #[must_use]
    pub fn unlabelled(mut self) -> Self {
        self.targets.fill(f64::NAN);
        Self { schema: self.schema.with_classes(Vec::new()), ..self }
    }

    /// The file of each image, relative to the folder that was opened; empty if they came from one file of many.
    pub fn files(&self) -> &[String] {
        &self.files
    }
}

impl BatchSource for Images {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn inputs(&self, rows: &[usize], mut into: ArrayViewMut2<'_, f64>) {
        for (&row, mut to) in rows.iter().zip(into.rows_mut()) {
            to.assign(&self.pixels.image(row).flatten());
        }
    }

    fn check_reads(&self) -> Result<()> {
        self.pixels.storage.check()
    }

    fn batch(&self, rows: &[usize], schema: &Schema, noise: Option<u64>, mut into: ArrayViewMut2<'_, f64>) {
        let mut batch = Array2::zeros(into.dim());
        for (&row, to) in rows.iter().zip(batch.rows_mut()) {
            let noise = noise.map(|noise| (noise, row));
            self.pixels.write(row, to.into_slice().unwrap_or_default(), |image, into| {
                self.augmentation.apply(image, noise, into)
            });
        }
        schema.transform().inspect(|transform| transform.apply(batch.view_mut()));
        into.assign(&batch);
    }

    fn targets(&self) -> ArrayView2<'_, f64> {
        self.targets.view()
    }
}

fn fault(path: &Path, fault: impl std::fmt::Display) -> Error {
    Error::data(message!("{}: {fault}", path.display()))
}

/// The number of values in `count` images of this size, if that is within the limits.
fn check_size(count: usize, size: [usize; 3]) -> std::result::Result<usize, String> {
    let each = size.into_iter().fold(1, usize::saturating_mul);
    match count.saturating_mul(each) {
        0 => Err("there are no images, or they have no pixels".into()),
        _ if each > MAX_IMAGE_VALUES => {
            Err(format!("an image has at most {MAX_IMAGE_VALUES} values, not {each}; shrink them"))
        }
        all if all as u64 > MAX_VALUES => {
            Err(format!("all images together have at most {MAX_VALUES} values, not {all}"))
        }
        all => Ok(all),
    }
}
