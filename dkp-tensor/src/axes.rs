//! The two directions in which a recorded graph is repeated.

/// A direction in which a program repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Axis {
    /// Monte Carlo draws: the same inputs with fresh noise.
    Draw,
    /// Chunks of a batch: the same parameters with other rows.
    Chunk,
}

impl Axis {
    pub(crate) fn other(self) -> Self {
        match self {
            Self::Draw => Self::Chunk,
            Self::Chunk => Self::Draw,
        }
    }
}

/// The set of axes along which a value varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axes(u8);

impl Axes {
    /// One value for the whole run.
    pub const NONE: Self = Self(0);
    /// One value a draw.
    pub const DRAW: Self = Self(1);
    /// One value a chunk.
    pub const CHUNK: Self = Self(2);

    /// Whether the value varies along `axis`.
    pub fn contains(self, axis: Axis) -> bool {
        self.0 & Self::from(axis).0 != 0
    }

    pub(crate) fn intersect(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(crate) fn without(self, axis: Axis) -> Self {
        Self(self.0 & !Self::from(axis).0)
    }
}

impl From<Axis> for Axes {
    fn from(axis: Axis) -> Self {
        match axis {
            Axis::Draw => Self::DRAW,
            Axis::Chunk => Self::CHUNK,
        }
    }
}

impl std::ops::BitOr for Axes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How many times a program repeats along each axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extents {
    pub draws: usize,
    pub chunks: usize,
}

impl Extents {
    pub fn of(self, axis: Axis) -> usize {
        match axis {
            Axis::Draw => self.draws,
            Axis::Chunk => self.chunks,
        }
    }

    /// The number of distinct values of something that varies along `axes`, or `usize::MAX` if that overflows.
    pub fn instances(self, axes: Axes) -> usize {
        let along = |axis: Axis| if axes.contains(axis) { self.of(axis) } else { 1 };
        along(Axis::Draw).saturating_mul(along(Axis::Chunk))
    }
}

/// One draw of one chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instance {
    pub draw: usize,
    pub chunk: usize,
}

impl Instance {
    pub const FIRST: Self = Self { draw: 0, chunk: 0 };

    pub fn along(self, axis: Axis) -> usize {
        match axis {
            Axis::Draw => self.draw,
            Axis::Chunk => self.chunk,
        }
    }

    pub fn with(self, axis: Axis, index: usize) -> Self {
        match axis {
            Axis::Draw => Self { draw: index, ..self },
            Axis::Chunk => Self { chunk: index, ..self },
        }
    }
}
