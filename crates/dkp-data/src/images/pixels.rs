//! The values of a set of images, from 0 to 255.

use ndarray::{Array4, ArrayView3, Axis};

/// Indexed by image, channel, y and x, and laid out in that order.
#[derive(Clone, Debug)]
pub(super) struct Pixels {
    high: Array4<u8>,
    /// The low byte of each value, if any image has 16 bits. A value is then (256 high + low) / 257.
    low: Option<Array4<u8>>,
}

impl Pixels {
    pub fn new(high: Array4<u8>, low: Option<Array4<u8>>) -> Self {
        let standard = |bytes: Array4<u8>| {
            if bytes.is_standard_layout() { bytes } else { bytes.as_standard_layout().into_owned() }
        };
        Self { high: standard(high), low: low.map(standard) }
    }

    pub fn dim(&self) -> (usize, usize, usize, usize) {
        self.high.dim()
    }

    pub fn at(&self, index: [usize; 4]) -> f64 {
        let high = self.high[index].into();
        self.low.as_ref().map_or(high, |low| joined(high, low[index].into()))
    }

    /// Fills `into` with an image's values, as `arrange` lays out its bytes.
    pub fn write(&self, image: usize, into: &mut [f64], arrange: impl Fn(ArrayView3<'_, u8>, &mut [f64])) {
        arrange(self.high.index_axis(Axis(0), image), into);
        if let Some(low) = &self.low {
            let mut lows = vec![0.0; into.len()];
            arrange(low.index_axis(Axis(0), image), &mut lows);
            into.iter_mut().zip(lows).for_each(|(value, low)| *value = joined(*value, low));
        }
    }

    /// The same images with this many channels, if they have one or that many.
    pub fn with_channels(self, channels: usize) -> Option<Self> {
        let (count, own, height, width) = self.dim();
        if own == channels {
            return Some(self);
        }
        let stretched = |bytes: &Array4<u8>| Some(bytes.broadcast((count, channels, height, width))?.to_owned());
        Some(Self::new(stretched(&self.high)?, self.low.as_ref().and_then(stretched)))
    }
}

fn joined(high: f64, low: f64) -> f64 {
    (256.0 * high + low) / 257.0
}
