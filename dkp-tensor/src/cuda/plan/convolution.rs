//! A convolution and its two adjoints, each as one product with the matrix of patches that `convolution.cu` describes.

use super::layout::Rectangle;
use super::lowering::{Arguments, Lowering, Value};
use crate::band::Band;
use crate::cuda::kernels::{Family, THREADS};
use crate::graph::Id;
use crate::ops::Direction;
use crate::program::Step;
use crate::{Axes, Shape, Window};
use std::collections::HashMap;

/// As in `convolution.cu`.
const CHANNELS_EACH: usize = 4;

/// What several steps use, by the nodes that it is made from.
#[derive(Default)]
pub(super) struct Shared {
    stacked_taps: HashMap<Vec<Id>, Value>,
    /// The gradients of all of a convolution's taps, stacked in the same way.
    correlations: HashMap<(Window, Vec<Id>), Value>,
}

impl Lowering<'_> {
    pub fn convolve(&mut self, step: &Step, window: Window, direction: Direction) {
        let (source, result) = (self.value(step.reads[0]), self.value(step.writes[0]));
        let taps = self.stacked_taps(&step.reads[1..]);
        match direction {
            Direction::Forward => {
                let patches = self.patches(window, source);
                self.multiply([patches.plain(), taps.plain()], result, Band::FULL);
            }
            Direction::Transposed => {
                let patches = self.temporary((source.shape.rows, taps.shape.rows), result.axes);
                self.multiply([source.plain(), taps.transposed()], patches, Band::FULL);
                let arguments = self.patch_arguments(window, result, result.shape.rows).write(result).read(patches);
                self.launch(Family::Convolution.kernel("add_patches"), 0, arguments);
            }
        }
    }

    pub fn correlate(&mut self, step: &Step, window: Window, tap: usize) {
        let result = self.value(step.writes[0]);
        let key = (window, step.reads.clone());
        let of_all_taps = self.shared.correlations.get(&key).copied().unwrap_or_else(|| {
            let (images, adjoint) = (self.value(step.reads[0]), self.value(step.reads[1]));
            let patches = self.patches(window, images);
            let of_all_taps = self.temporary((patches.shape.cols, result.shape.cols), result.axes);
            self.multiply([patches.transposed(), adjoint.plain()], of_all_taps, Band::FULL);
            of_all_taps
        });
        self.shared.correlations.insert(key, of_all_taps);
        let whole = Rectangle::whole(result.shape, of_all_taps.shape.rows);
        self.copy(of_all_taps, result, Rectangle { first: tap * result.shape.rows, ..whole });
    }

    /// The taps, each below the one before.
    fn stacked_taps(&mut self, ids: &[Id]) -> Value {
        if let Some(&stacked) = self.shared.stacked_taps.get(ids) {
            return stacked;
        }
        let taps: Vec<Value> = ids.iter().map(|&id| self.value(id)).collect();
        let (shape, axes) = (taps[0].shape, taps.iter().fold(Axes::NONE, |axes, tap| axes | tap.axes));
        let stacked = self.temporary((shape.rows * taps.len(), shape.cols), axes);
        for (index, tap) in taps.into_iter().enumerate() {
            let batch = stacked.batch.shifted(index * shape.rows * self.precision.bytes());
            let rectangle = Rectangle { result_stride: stacked.shape.rows, ..Rectangle::whole(shape, shape.rows) };
            self.copy(tap, Value { batch, shape, axes }, rectangle);
        }
        self.shared.stacked_taps.insert(ids.to_vec(), stacked);
        stacked
    }

    fn patches(&mut self, window: Window, images: Value) -> Value {
        let (before, after) = window.positions();
        let shape = Shape { rows: images.shape.rows / before * after, cols: window.taps() * images.shape.cols };
        let patches = self.temporary(shape, images.axes);
        let arguments = self.patch_arguments(window, images, shape.rows).read(images).write(patches);
        self.launch(Family::Convolution.kernel("gather_patches"), 0, arguments);
        patches
    }

    /// The sizes, for a kernel that writes this many rows.
    fn patch_arguments(&self, window: Window, images: Value, rows: usize) -> Arguments {
        let (channels, count) = (images.shape.cols, images.shape.rows / window.positions().0);
        self.grid(images.axes, rows.div_ceil(THREADS) * channels.div_ceil(CHANNELS_EACH))
            .numbers(window.lengths())
            .numbers([window.output().0, window.output().1, count, channels])
    }
}
