//! A Gram or kernel matrix, in blocks.

use crate::{Context, Var};
use serde::{Deserialize, Serialize};

/// What the rows of a batch or of a [`Gram`] matrix stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Layout {
    /// Independent items.
    #[default]
    Points,
    /// Images. A batch has a row for each image, which holds its channels in turn, each line by line. A Gram matrix has
    /// a row for each (y, x, image), with the image changing fastest; see [`Var::convolve`].
    Image {
        /// Positions down an image.
        height: usize,
        /// Positions across an image.
        width: usize,
    },
    /// The nodes of one graph, which depend on each other and so are never split into chunks or minibatches.
    Graph,
    /// Sequences of tokens. A batch has a row for each, which ends with the numbers of its tokens and then zeros. A Gram matrix
    /// has a row for each token; see [`TokenRows`](crate::TokenRows).
    Sequences {
        /// The columns of a batch that are for tokens, and so the longest sequence.
        length: usize,
        /// The numbers that a token can have; see [`Vocabulary`](crate::Vocabulary).
        vocabulary: usize,
    },
}

impl Layout {
    /// Whether some of the rows can be worked on without the others, as a minibatch or a chunk.
    pub fn can_split_rows(self) -> bool {
        self != Self::Graph
    }

    /// Whether the rows come with the edges between them.
    pub fn has_edges(self) -> bool {
        self == Self::Graph
    }

    /// The positions in one item, each of which has a row of its own in a Gram matrix; `None` if an item is a single point,
    /// or if their number varies.
    pub fn positions(self) -> Option<usize> {
        match self {
            Self::Image { height, width } => Some(height.saturating_mul(width)),
            Self::Points | Self::Graph | Self::Sequences { .. } => None,
        }
    }

    /// How many of a batch's last columns are for tokens, if its items are sequences.
    pub fn token_columns(self) -> Option<usize> {
        match self {
            Self::Sequences { length, .. } => Some(length),
            Self::Points | Self::Image { .. } | Self::Graph => None,
        }
    }
}

/// A symmetric matrix over P inducing points and R data rows.
///
/// It travels as `ii` (P×P), `ti` (R×P) and the diagonal of `tt`. Only when rows are drawn jointly does it carry all
/// of `tt` too. A layer that builds its result from the methods here serves both cases without telling them apart.
#[derive(Clone, Copy, Debug)]
pub struct Gram {
    ii: Var,
    ti: Var,
    tt: Var,
    joint: Option<Var>,
    layout: Layout,
}

impl Gram {
    /// The Gram matrix with these blocks; `tt` is the R×1 diagonal.
    pub fn new(ii: Var, ti: Var, tt: Var) -> Self {
        let (rows, size) = (ti.rows(), ti.cols());
        Self { ii: ii.broadcast((size, size)), ti, tt: tt.broadcast((rows, 1)), joint: None, layout: Layout::Points }
    }

    /// G = F Fᵀ, from the features of the inducing points (P×N) and of the rows (R×N).
    pub fn from_features(inducing: Var, rows: Var, cx: &Context) -> Self {
        let gram = Self::new(inducing.dot(inducing.t()), rows.dot(inducing.t()), rows.square().row_sums());
        gram.with_joint(cx.is_joint().then(|| rows.dot(rows.t())))
    }

    /// Sets the whole R×R block, which a layer must give when [`Context::is_joint`].
    pub fn with_joint(self, joint: Option<Var>) -> Self {
        Self { joint: joint.map(|block| block.broadcast((self.rows(), self.rows()))), ..self }
    }

    /// Says what the rows stand for. Tokens keep no joint block, since pooling makes that of their sequences.
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, joint: self.joint.filter(|_| layout.token_columns().is_none()), ..self }
    }

    /// The block between inducing points, P×P.
    pub fn ii(&self) -> Var {
        self.ii
    }

    /// The block between rows and inducing points, R×P.
    pub fn ti(&self) -> Var {
        self.ti
    }

    /// The diagonal of the block between rows, R×1.
    pub fn tt(&self) -> Var {
        self.tt
    }

    /// The whole block between rows, R×R, when they are drawn jointly.
    pub fn joint(&self) -> Option<Var> {
        self.joint
    }

    /// What the rows stand for.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The number of inducing points, P.
    pub fn size(&self) -> usize {
        self.ti.cols()
    }

    /// The number of data rows, R.
    pub fn rows(&self) -> usize {
        self.ti.rows()
    }

    /// The squared distance of each data row from each inducing point, R×P.
    pub fn squared_distances(&self) -> Var {
        self.tt + self.ii.diagonal().t() - self.ti * 2.0
    }

    /// The same matrix, with only its first `inducing` inducing points.
    pub fn leading(&self, inducing: usize) -> Self {
        Self { ii: self.ii.block(0..inducing, 0..inducing), ti: self.ti.columns(0..inducing), ..*self }
    }

    /// Applies an element-wise function to every block.
    pub fn map(&self, function: impl Fn(Var) -> Var) -> Self {
        self.zip(self, |block, _| function(block))
    }

    /// Combines two Gram matrices over the same points, entry by entry.
    pub fn zip(&self, other: &Self, function: impl Fn(Var, Var) -> Var) -> Self {
        if self.ti.shape() != other.ti.shape() || self.layout != other.layout {
            Var::invalid(format!(
                "Gram matrices over different points cannot be combined ({} as {:?}, and {} as {:?})",
                self.ti.shape(),
                self.layout,
                other.ti.shape(),
                other.layout
            ));
        }
        let ti = function(self.ti, other.ti).broadcast(self.ti.shape());
        Self::new(function(self.ii, other.ii), ti, function(self.tt, other.tt))
            .with_joint(self.joint.zip(other.joint).map(|(a, b)| function(a, b)))
            .with_layout(self.layout)
    }

    /// Adds `diagonal` (R×1) to the diagonal of the block between rows, and `joint` (R×R) to the whole block.
    pub fn add_to_rows(&self, diagonal: Var, joint: Option<Var>) -> Self {
        Self { tt: self.tt + diagonal, joint: self.joint.zip(joint).map(|(block, more)| block + more), ..*self }
    }
}
