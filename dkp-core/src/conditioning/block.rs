//! The training rows that a model is conditioned on.

use super::{Counts, RowSummary};
use crate::{Context, Gram, Var};

/// B training rows, as the likelihood sees them, for a model with C latent functions.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// Preprocessed.
    pub inputs: Var,
    /// Encoded.
    pub targets: Var,
    /// A column for each target, or one for classes. It is zero where the target is missing.
    pub weights: Var,
    /// If the rows have weights or repeats: the relative weight of each, which is the part of `weights` that is not repeats.
    pub relative: Option<Var>,
    /// Whether those are not all one.
    pub is_uneven: bool,
    /// What is added to each latent function, B×C.
    pub offsets: Option<Var>,
    /// Side data, such as error bars.
    pub side: Option<Var>,
    /// If any row is censored: the bounds that [`Model::censored_fit`](crate::Model::censored_fit) takes, and then whether the row is.
    pub bounds: Option<Var>,
    /// Whether any row is censored on both sides.
    pub has_intervals: bool,
    /// The λ of each function's site exp(η f − ½ λ f²), and then the η: B×2C.
    pub sites: Var,
    /// If the block holds made-up points with no weight, what the training rows say of the functions there.
    pub summary: Option<RowSummary>,
}

impl Block {
    /// Two rows, on which a model can declare its parameters. They are constant, so they make no layer seem random.
    pub(crate) fn example(width: usize, cx: &Context) -> Self {
        Self {
            inputs: Var::from_fn((2, cx.signature().inputs()), |row, _| row as f64),
            targets: cx.start_targets(2),
            weights: Var::full((2, 1), 1.0),
            relative: None,
            is_uneven: false,
            offsets: None,
            side: None,
            bounds: None,
            has_intervals: false,
            sites: Var::full((2, 2 * width), 1.0),
            summary: None,
        }
    }

    /// How much each row counts for each of `width` functions, unless every row counts once.
    pub(super) fn counts(&self, width: usize) -> Option<Counts> {
        let relative = self.relative?.broadcast((self.weights.rows(), width));
        Some(Counts { totals: self.weights_of(width), relative: self.is_uneven.then_some(relative) })
    }

    /// The weight of each row for each of `width` functions, which go through the targets in turn.
    pub(super) fn weights_of(&self, width: usize) -> Var {
        let targets = self.weights.cols();
        let owners = Var::from_fn((targets, width), |target, function| f64::from(function % targets == target));
        self.weights.dot(owners)
    }
}

impl Context {
    /// Whether the model's read-out conditions on training rows.
    pub fn conditions_on_rows(&self) -> bool {
        self.own_inducing.get().is_some()
    }

    /// The summary that stands for the training rows, if the model is without them or they are too many. Its points are then the inducing rows.
    pub fn row_summary(&self) -> Option<RowSummary> {
        self.block.get()?.summary
    }

    /// The Gram matrix of one of the solver's [nodes](crate::engine::Solver::nodes), with only the block on its inducing side.
    pub fn node_gram(&self, name: &str) -> Option<Gram> {
        self.gram_at(name).map(|gram| self.without_own_inducing(gram))
    }

    pub(crate) fn without_own_inducing(&self, gram: Gram) -> Gram {
        let Some(own) = self.own_inducing.get().filter(|own| (1..gram.size()).contains(own)) else { return gram };
        let block = own..gram.size();
        Gram::new(gram.ii().block(block.clone(), block.clone()), gram.ti().columns(block), gram.tt())
            .with_joint(gram.joint())
            .with_layout(gram.layout())
    }

    /// Records the likelihood at the rows of `block`, whose side data are not the batch's.
    pub(super) fn at_block<T>(&self, block: &Block, record: impl FnOnce(&Self) -> T) -> T {
        let of_batch = self.side.replace(block.side);
        let result = self.at("", record);
        self.side.set(of_batch);
        result
    }
}
