//! What a user or the defaults have chosen of a preset.

use super::family::Family;
use dkp_core::{ApproxPosterior, Kernel, LayerPrior, Likelihood};
use dkp_posteriors::{Categorical, Gaussian, KlPenalty, StochasticPenalty};

/// A model of one [`Family`], with the same kernel in every layer. [`new`](Self::new) gives the papers' model, and
/// [`Defaults::preset`](crate::Defaults::preset) one that suits some data.
///
/// ```
/// use dkp_models::prelude::*;
///
/// let model = Preset::new(Family::Diwp).depth(4).inducing(50).kernel(Matern::new()).build()?;
/// assert_eq!(model.layers().len(), 3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Preset {
    pub(super) family: Family,
    pub(super) depth: Option<usize>,
    pub(super) inducing: Option<usize>,
    pub(super) stages: [usize; 3],
    pub(super) lengthscale: Option<f64>,
    pub(super) width: Option<usize>,
    pub(super) strength: Option<f64>,
    pub(super) stochastic: bool,
    pub(super) sequence_form: SequenceForm,
    pub(super) full_rank: bool,
    pub(super) has_few_labels: bool,
    /// Set if the model is on the default's features.
    pub(super) table: Option<TableShape>,
    /// Set if each of several graphs has one target.
    pub(super) graphs: Option<GraphShape>,
    /// Set if the images are a column of a table.
    pub(super) image_table: Option<ImageTable>,
    pub(super) kernel: Option<Box<dyn Kernel>>,
    pub(super) posterior: Option<Box<dyn ApproxPosterior>>,
    pub(super) likelihood: Box<dyn Likelihood>,
}

/// What the default's features need to know of a table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TableShape {
    pub rows: usize,
    pub numeric_columns: usize,
}

/// The usual size of one of several graphs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GraphShape {
    pub nodes: f64,
    /// Those of a node.
    pub neighbours: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ImageTable {
    pub has_other_columns: bool,
}

/// What in a sequence its target is taken to depend on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Reading {
    /// Patterns, wherever they stand.
    #[default]
    Anywhere,
    /// The tokens at each of this many places, as in variants of one protein.
    ByPlace(usize),
    /// What the last token finds when it looks back, as in a question about what came before.
    ToTheEnd,
    /// The sum of what patterns add, along about this many tokens.
    AddingUp(usize),
}

impl Reading {
    /// What its trial is called.
    pub fn title(self) -> &'static str {
        match self {
            Self::Anywhere => "patterns anywhere",
            Self::ByPlace(_) => "aligned places",
            Self::ToTheEnd => "reading to the end",
            Self::AddingUp(_) => "adding up",
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SequenceForm {
    pub reading: Reading,
    /// The known tokens, if the data have been seen.
    pub tokens: Option<usize>,
}

impl Preset {
    /// Depth 2, 100 inducing points, squared exponential kernels (arc-cosine for the NNGP) and Gaussian noise.
    ///
    /// A convolutional DKM has depth 20, stages of 16, 32 and 64 points, normalised polynomial kernels and ν = 0.01. It and
    /// the graph DKM predict classes. A transformer DKM has 32 points, and one block of attention.
    pub fn new(family: Family) -> Self {
        let is_classifier = matches!(family, Family::ConvDkm | Family::GraphDkm);
        let likelihood = if is_classifier { Categorical::new().into() } else { Gaussian::new().into() };
        Self {
            family,
            depth: None,
            inducing: None,
            stages: [16, 32, 64],
            lengthscale: None,
            width: None,
            strength: None,
            stochastic: false,
            sequence_form: SequenceForm::default(),
            full_rank: false,
            has_few_labels: false,
            table: None,
            graphs: None,
            image_table: None,
            kernel: None,
            posterior: None,
            likelihood,
        }
    }

    /// Sets the number of layers, the output's included. A GP has one, whatever this says.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth: Some(depth), ..self }
    }

    /// Sets the number of inducing points. In a convolutional DKM it doubles with each stage.
    pub fn inducing(self, inducing: usize) -> Self {
        let stages = [1, 2, 4].map(|multiple| inducing.saturating_mul(multiple));
        Self { inducing: Some(inducing), stages, ..self }
    }

    /// Sets the number of inducing points in each stage of a convolutional DKM.
    pub fn stages(self, stages: [usize; 3]) -> Self {
        Self { stages, ..self }
    }

    /// Gives a deep kernel machine's layers the [`StochasticPenalty`], with its Taylor objective.
    pub fn stochastic(self) -> Self {
        Self { stochastic: true, ..self }
    }

    /// Sets where the input's lengthscales start.
    pub fn lengthscale(self, lengthscale: f64) -> Self {
        Self { lengthscale: Some(lengthscale), ..self }
    }

    /// Sets the width ν of a deep GP's or deep Wishart process's layers. In the papers it is the number of inputs.
    pub fn width(self, width: usize) -> Self {
        Self { width: Some(width), ..self }
    }

    /// Sets the ν of a deep kernel machine's layers. The default is one for tables, and three for graphs. With
    /// infinity, no Gram matrix is learned.
    pub fn strength(self, strength: f64) -> Self {
        Self { strength: Some(strength), ..self }
    }

    /// Makes every training row an inducing point, and uses the [`Exact`](dkp_posteriors::Exact) read-out.
    pub fn full_rank(self) -> Self {
        Self { full_rank: true, ..self }
    }

    /// Suits a graph DKM to a few labelled nodes, which would overfit it: its inducing points stay where they start, and its
    /// nodes have [`Dropout`](dkp_kernels::Dropout).
    pub fn few_labels(self) -> Self {
        Self { has_few_labels: true, ..self }
    }

    /// Sets the kernel of every layer.
    pub fn kernel(self, kernel: impl Into<Box<dyn Kernel>>) -> Self {
        Self { kernel: Some(kernel.into()), ..self }
    }

    /// Replaces the posterior of the hidden layers, which in the papers is `ab-gw`, `inverse-wishart` or `gaussian-dkm`.
    pub fn posterior(self, posterior: impl Into<Box<dyn ApproxPosterior>>) -> Self {
        Self { posterior: Some(posterior.into()), ..self }
    }

    /// Sets the likelihood.
    pub fn likelihood(self, likelihood: impl Into<Box<dyn Likelihood>>) -> Self {
        Self { likelihood: likelihood.into(), ..self }
    }

    /// Puts the family's hidden layers on the features and priors of a table's default model.
    pub(crate) fn on_default_features(self, shape: TableShape) -> Self {
        Self { table: Some(shape), ..self }
    }

    pub(crate) fn of_whole_graphs(self, shape: GraphShape) -> Self {
        Self { graphs: Some(shape), ..self }
    }

    pub(crate) fn on_image_table(self, image_table: Option<ImageTable>) -> Self {
        Self { image_table, ..self }
    }

    pub(crate) fn sequence_form(self, sequence_form: SequenceForm) -> Self {
        Self { sequence_form, ..self }
    }

    pub(crate) fn family(&self) -> Family {
        self.family
    }

    pub(super) fn hidden_layers(&self) -> usize {
        self.depth.unwrap_or(2) - 1
    }

    /// The kernel that was set, or else the recipe's own.
    pub(super) fn kernel_or(&self, usual: impl Into<Box<dyn Kernel>>) -> Box<dyn Kernel> {
        self.kernel.clone().unwrap_or_else(|| usual.into())
    }

    /// The posterior that was set, or else the recipe's own.
    pub(super) fn posterior_or(&self, usual: impl Into<Box<dyn ApproxPosterior>>) -> Box<dyn ApproxPosterior> {
        self.posterior.clone().unwrap_or_else(|| usual.into())
    }

    /// What holds a deep kernel machine's Gram matrix to its kernel; `None` if ν is infinite, so that none is learned.
    pub(super) fn penalty(&self, usual_strength: f64) -> Option<Box<dyn LayerPrior>> {
        let strength = self.strength.unwrap_or(usual_strength);
        if strength == f64::INFINITY {
            None
        } else if self.stochastic {
            Some(StochasticPenalty::new().strength(strength).into())
        } else {
            Some(KlPenalty::new(strength).into())
        }
    }
}
