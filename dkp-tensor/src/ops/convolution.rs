//! The convolution of a batch of images.
//!
//! A batch of n images is a matrix with a column for each channel, in which position p of image i is row p n + i, and
//! positions run along each line in turn. With the images innermost, one vector holds one position of several images, so
//! borders and strides cost nothing and no patch is ever copied.

use crate::band::Band;
use crate::graph::Op;
use crate::{Shape, Var};

/// How a filter slides over an image. Each pair is (down, across), and the padding is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    image: (u16, u16),
    filter: (u16, u16),
    stride: u16,
    padding: u16,
}

impl Window {
    /// `None` if a length is zero or above 65,535, or the filter is larger than the padded image.
    pub fn new(image: (usize, usize), filter: (usize, usize), stride: usize, padding: usize) -> Option<Self> {
        let length = |length: usize| u16::try_from(length).ok().filter(|&length| length > 0);
        let pair = |(down, across)| length(down).zip(length(across));
        let window = Self {
            image: pair(image)?,
            filter: pair(filter)?,
            stride: length(stride)?,
            padding: padding.try_into().ok()?,
        };
        (filter.0 <= image.0 + 2 * padding && filter.1 <= image.1 + 2 * padding).then_some(window)
    }

    /// The height and width of the result.
    pub fn output(self) -> (usize, usize) {
        let length = |image: u16, filter: u16| {
            (usize::from(image) + 2 * usize::from(self.padding) - usize::from(filter)) / usize::from(self.stride) + 1
        };
        (length(self.image.0, self.filter.0), length(self.image.1, self.filter.1))
    }

    /// The number of positions in the filter.
    pub fn taps(self) -> usize {
        usize::from(self.filter.0) * usize::from(self.filter.1)
    }

    /// The image's height and width, the filter's, the stride and the padding.
    #[cfg(feature = "cuda")]
    pub(crate) fn lengths(self) -> [usize; 6] {
        [self.image.0, self.image.1, self.filter.0, self.filter.1, self.stride, self.padding].map(usize::from)
    }

    /// The positions in an image before and after.
    pub(crate) fn positions(self) -> (usize, usize) {
        (usize::from(self.image.0) * usize::from(self.image.1), self.output().0 * self.output().1)
    }

    /// Each position that `tap` reads inside the image, with the position of the result that it adds to.
    pub(crate) fn pairs(self, tap: usize) -> impl Iterator<Item = (usize, usize)> {
        let (filter_width, output_width) = (usize::from(self.filter.1), self.output().1);
        let source = move |at: usize, offset: usize, length: u16| {
            (at * usize::from(self.stride) + offset).checked_sub(self.padding.into()).filter(|&at| at < length.into())
        };
        (0..self.positions().1).filter_map(move |to| {
            let y = source(to / output_width, tap / filter_width, self.image.0)?;
            let x = source(to % output_width, tap % filter_width, self.image.1)?;
            Some((y * usize::from(self.image.1) + x, to))
        })
    }
}

/// Whether a convolution runs as it is, or as its transpose, from the result's positions and channels to the image's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Forward,
    Transposed,
}

impl Var {
    /// Y\[r\] = Σ_d X\[r + d\] W_d, with a matrix W_d (channels in × channels out) for each tap of the filter, line by line.
    ///
    /// In a batch of n images, position p of image i is row p n + i. It is fastest where n is a multiple of 16.
    pub fn convolve(self, window: Window, taps: &[Self]) -> Self {
        let (before, after) = window.positions();
        let channels = taps.first().map_or(0, |tap| tap.cols());
        let tap_shape = Shape { rows: self.cols(), cols: channels };
        if !self.rows().is_multiple_of(before) {
            return Self::invalid(format!("{} rows are no whole number of images of {before} positions", self.rows()));
        }
        if taps.len() != window.taps() || taps.iter().any(|tap| tap.shape() != tap_shape) {
            return Self::invalid(format!("this convolution needs {} taps, each {tap_shape}", window.taps()));
        }
        let shape = Shape { rows: self.rows() / before * after, cols: channels };
        Self::record(Op::Convolve(window, Direction::Forward), &[&[self], taps].concat(), shape, Band::FULL)
    }
}

pub(super) fn adjoint(window: Window, direction: Direction, node: Var, adjoint: Var, position: usize) -> Var {
    let (source, shape) = (node.operand(0), node.operand(position).shape());
    let (reversed, images_and_result) = match direction {
        Direction::Forward => (Direction::Transposed, [source, adjoint]),
        Direction::Transposed => (Direction::Forward, [adjoint, source]),
    };
    if position > 0 {
        return Var::record(Op::Correlate(window, position - 1), &images_and_result, shape, Band::FULL);
    }
    let operands: Vec<Var> = [adjoint].into_iter().chain((1..=window.taps()).map(|tap| node.operand(tap))).collect();
    Var::record(Op::Convolve(window, reversed), &operands, shape, Band::FULL)
}
