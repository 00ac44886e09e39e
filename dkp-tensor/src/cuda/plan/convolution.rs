//! A convolution and its two adjoints, as products with the strips that `convolution.cu` describes.

use super::launch::Argument;
use super::layout::Rectangle;
use super::lowering::{Lowering, Value};
use super::product::Lines;
use super::totals::Terms;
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
    stacked_taps: HashMap<(Vec<Id>, Direction), Value>,
    /// The strips of a convolution's adjoint, which serve the gradients of both its images and its taps.
    adjoint_strips: HashMap<(Window, Id), Value>,
    /// The gradients of all of a convolution's taps.
    correlations: HashMap<(Window, Vec<Id>), Value>,
}

/// How a filter slides over images, as in `convolution.cu`. Each pair is (down, across).
#[derive(Clone, Copy)]
struct Slide {
    image: (usize, usize),
    filter: (usize, usize),
    stride: usize,
    /// Where the first patch begins in the image.
    corner: (i64, i64),
    result: (usize, usize),
}

impl Slide {
    fn forward(window: Window) -> Self {
        let [height, width, filter_height, filter_width, stride, padding] = window.lengths();
        let corner = (-(padding as i64), -(padding as i64));
        Self { image: (height, width), filter: (filter_height, filter_width), stride, corner, result: window.output() }
    }

    /// With a stride of one, the transpose of a convolution is another, whose taps are transposed and in reverse order.
    fn backward(window: Window) -> Option<Self> {
        let Self { image, filter, stride, corner, result } = Self::forward(window);
        let corner = (1 - filter.0 as i64 - corner.0, 1 - filter.1 as i64 - corner.1);
        (stride == 1).then_some(Self { image: result, filter, stride, corner, result: image })
    }

    /// The strips from one line of the result to the next. A line of the image that no patch holds has no strip.
    fn strips_a_line(self) -> usize {
        self.stride.min(self.filter.0)
    }

    fn strip_count(self) -> usize {
        (self.result.0 - 1) * self.strips_a_line() + self.filter.0
    }

    /// The patches of each line of the result, within `strips`.
    fn patches(self, strips: Value) -> Lines {
        let Shape { rows, cols } = strips.shape;
        let strip_cols = cols / self.strip_count();
        let shape = Shape { rows, cols: self.filter.0 * strip_cols };
        Lines::within(strips, shape, self.strips_a_line() * strip_cols * rows)
    }

    /// The rows of each line of `result`.
    fn lines(self, result: Value) -> Lines {
        let rows = result.shape.rows / self.result.0;
        Lines::within(result, Shape { rows, ..result.shape }, rows)
    }
}

impl Lowering<'_> {
    pub fn convolve(&mut self, step: &Step, window: Window, direction: Direction) {
        let (source, result) = (self.value(step.reads[0]), self.value(step.writes[0]));
        let forward = Slide::forward(window);
        let (slide, strips) = match (direction, Slide::backward(window)) {
            (Direction::Forward, _) => (forward, self.strips(forward, source)),
            (Direction::Transposed, Some(backward)) => (backward, self.adjoint_strips(window, backward, step.reads[0])),
            (Direction::Transposed, None) => return self.spread_patches(step, forward),
        };
        let taps = self.stacked_taps(&step.reads[1..], direction);
        let on_every_line = Lines::within(taps, taps.shape, 0);
        self.multiply_lines([slide.patches(strips), on_every_line, slide.lines(result)], slide.result.0);
    }

    /// The transpose of a convolution with a stride. Few of its patches overlap, so they take no more room than strips would.
    fn spread_patches(&mut self, step: &Step, slide: Slide) {
        let (source, images) = (self.value(step.reads[0]), self.value(step.writes[0]));
        let taps = self.stacked_taps(&step.reads[1..], Direction::Forward);
        let patches = self.temporary((source.shape.rows, taps.shape.rows), images.axes);
        self.multiply([source.plain(), taps.transposed()], patches, Band::FULL);
        let ends = [Argument::Write(images.batch), Argument::Read(patches.batch)];
        self.slide_kernel("add_patches", slide, images, images.shape.rows, ends);
    }

    pub fn correlate(&mut self, step: &Step, window: Window, tap: usize) {
        let result = self.value(step.writes[0]);
        let Shape { rows, cols } = result.shape;
        // The strips are of the adjoint, which has them already, unless it has more channels than the images.
        let backward = Slide::backward(window).filter(|_| cols <= rows);
        let key = (window, step.reads.clone());
        let of_all_taps = self.shared.correlations.get(&key).copied().unwrap_or_else(|| {
            let (images, adjoint) = (self.value(step.reads[0]), self.value(step.reads[1]));
            if let Some(slide) = backward {
                let strips = self.adjoint_strips(window, slide, step.reads[1]);
                return self.sum_over_lines(slide.lines(images), slide.patches(strips), slide.result.0, result.axes);
            }
            let slide = Slide::forward(window);
            let strips = self.strips(slide, images);
            self.sum_over_lines(slide.patches(strips), slide.lines(adjoint), slide.result.0, result.axes)
        });
        self.shared.correlations.insert(key, of_all_taps);
        let first = if backward.is_some() { (window.taps() - 1 - tap) * rows * cols } else { tap * rows };
        self.copy(of_all_taps, result, Rectangle { first, ..Rectangle::whole(result.shape, of_all_taps.shape.rows) });
    }

    /// Σ Aᵀ B, over `count` lines of each.
    fn sum_over_lines(&mut self, left: Lines, right: Lines, count: usize, axes: Axes) -> Value {
        let shape = Shape { rows: left.shape.cols, cols: right.shape.cols };
        let (terms, sum) = (self.temporary((shape.rows, shape.cols * count), axes), self.temporary(shape, axes));
        self.multiply_lines(
            [Lines { is_transposed: true, ..left }, right, Lines::within(terms, shape, shape.size())],
            count,
        );
        self.combine(Terms::of_sum(terms, count, shape.size()), sum, Band::FULL);
        sum
    }

    /// The taps of the convolution that runs in `direction`, each below the one before.
    fn stacked_taps(&mut self, ids: &[Id], direction: Direction) -> Value {
        let key = (ids.to_vec(), direction);
        if let Some(&stacked) = self.shared.stacked_taps.get(&key) {
            return stacked;
        }
        let mut taps: Vec<Value> = ids.iter().map(|&id| self.value(id)).collect();
        let (mut shape, axes) = (taps[0].shape, taps.iter().fold(Axes::NONE, |axes, tap| axes | tap.axes));
        let mut steps = [1, shape.rows];
        if direction == Direction::Transposed {
            taps.reverse();
            steps.reverse();
            shape = Shape { rows: shape.cols, cols: shape.rows };
        }
        let stacked = self.temporary((shape.rows * taps.len(), shape.cols), axes);
        for (index, tap) in taps.into_iter().enumerate() {
            let batch = stacked.batch.shifted(index * shape.rows * self.precision.bytes());
            let rectangle = Rectangle { steps, result_stride: stacked.shape.rows, ..Rectangle::whole(shape, 0) };
            self.copy(tap, Value { batch, shape, axes }, rectangle);
        }
        self.shared.stacked_taps.insert(key, stacked);
        stacked
    }

    fn adjoint_strips(&mut self, window: Window, slide: Slide, id: Id) -> Value {
        let strips = self.shared.adjoint_strips.get(&(window, id)).copied().unwrap_or_else(|| {
            let adjoint = self.value(id);
            self.strips(slide, adjoint)
        });
        self.shared.adjoint_strips.insert((window, id), strips);
        strips
    }

    fn strips(&mut self, slide: Slide, images: Value) -> Value {
        let rows = images.shape.rows / (slide.image.0 * slide.image.1) * slide.result.1;
        let strips = self.temporary((rows, slide.strip_count() * slide.filter.1 * images.shape.cols), images.axes);
        let ends = [Argument::Read(images.batch), Argument::Write(strips.batch)];
        self.slide_kernel("gather_strips", slide, images, rows * slide.strip_count(), ends);
        strips
    }

    /// Launches a kernel with a thread for each of this many rows, in each group of channels.
    fn slide_kernel(&mut self, name: &str, slide: Slide, images: Value, rows: usize, ends: [Argument; 2]) {
        let Slide { image, filter, stride, corner, result } = slide;
        let (channels, count) = (images.shape.cols, images.shape.rows / (image.0 * image.1));
        let arguments = self
            .grid(images.axes, rows.div_ceil(THREADS) * channels.div_ceil(CHANNELS_EACH))
            .numbers([image.0, image.1, filter.0, filter.1, stride, result.0, result.1, count, channels])
            .with([corner.0, corner.1].map(|side| Argument::Number(side as u64)))
            .with(ends);
        self.launch(Family::Convolution.kernel(name), 0, arguments);
    }
}
