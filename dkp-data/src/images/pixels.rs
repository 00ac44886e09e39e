//! The values of a set of images, from 0 to 255.

use crate::storage::{Storage, Stored};
use ndarray::{Array3, ArrayView3};

/// Images of one height and width. Each has all the channels, or one that stands for them all.
#[derive(Clone, Debug)]
pub(super) struct Pixels {
    pub storage: Storage,
    images: Vec<Image>,
    channels: usize,
    height: usize,
    width: usize,
}

/// Laid out by channel, y and x.
#[derive(Clone, Debug)]
struct Image {
    high: Stored<u8>,
    /// The low byte of each value, if the image has 16 bits. A value is then (256 high + low) / 257.
    low: Option<Stored<u8>>,
}

impl Pixels {
    pub fn empty(storage: Storage) -> Self {
        Self { storage, images: Vec::new(), channels: 0, height: 0, width: 0 }
    }

    /// Adds an image, which is indexed by channel, y and x, and has the height and width of the others.
    pub fn push(&mut self, high: ArrayView3<'_, u8>, low: Option<ArrayView3<'_, u8>>) {
        let (channels, height, width) = high.dim();
        (self.channels, self.height, self.width) = (self.channels.max(channels), height, width);
        let keep =
            |bytes: ArrayView3<'_, u8>| self.storage.keep(bytes.as_standard_layout().as_slice().unwrap_or_default());
        let image = Image { high: keep(high), low: low.map(keep) };
        self.images.push(image);
    }

    /// The number of images, and their channels, height and width.
    pub fn dim(&self) -> (usize, usize, usize, usize) {
        (self.images.len(), self.channels, self.height, self.width)
    }

    /// An image's values, indexed by channel, y and x.
    pub fn image(&self, image: usize) -> Array3<f64> {
        let mut values = Array3::zeros((self.channels, self.height, self.width));
        self.write(image, values.as_slice_mut().unwrap_or_default(), |image, into| {
            into.iter_mut().zip(image).for_each(|(to, &byte)| *to = byte.into());
        });
        values
    }

    /// Fills `into` with an image's values, as `arrange` lays out its bytes.
    pub fn write(&self, image: usize, into: &mut [f64], arrange: impl Fn(ArrayView3<'_, u8>, &mut [f64])) {
        let Image { high, low } = &self.images[image];
        arrange(self.with_all_channels(high).view(), into);
        if let Some(low) = low {
            let mut lows = vec![0.0; into.len()];
            arrange(self.with_all_channels(low).view(), &mut lows);
            into.iter_mut().zip(lows).for_each(|(value, low)| *value = (256.0 * *value + low) / 257.0);
        }
    }

    /// The same images with this many channels, if they have one or that many.
    pub fn with_channels(self, channels: usize) -> Option<Self> {
        [1, channels].contains(&self.channels).then_some(Self { channels, ..self })
    }

    fn with_all_channels(&self, bytes: &Stored<u8>) -> Array3<u8> {
        let copies = self.channels * self.height * self.width / bytes.len();
        Array3::from_shape_vec((self.channels, self.height, self.width), bytes.read().repeat(copies))
            .expect("an image has one channel, or all of them")
    }
}
