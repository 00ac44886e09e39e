//! The models of the papers, by name. A [`Preset`] holds the choices, and each family has a recipe that builds from them.

mod family;
mod graphs;
mod images;
mod parts;
mod sequences;
mod tables;

pub use family::Family;
pub(crate) use sequences::{Reading, SequenceForm};

use crate::prelude::*;
use crate::search::check_depth;
use dkp_core::Result;
use parts::Parts;

/// A model of one [`Family`], with the same kernel in every layer. Those for tables have an [`Ard`] input and a
/// [`GlobalInducing`] read-out.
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
    family: Family,
    depth: Option<usize>,
    inducing: Option<usize>,
    stages: [usize; 3],
    input: Ard,
    width: Option<usize>,
    strength: Option<f64>,
    stochastic: bool,
    sequence_form: SequenceForm,
    full_rank: bool,
    parts: Parts,
    kernel: Option<Box<dyn Kernel>>,
    posterior: Option<Box<dyn ApproxPosterior>>,
    likelihood: Box<dyn Likelihood>,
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
            input: Ard::new(),
            width: None,
            strength: None,
            stochastic: false,
            sequence_form: SequenceForm::default(),
            full_rank: false,
            parts: Parts::PAPERS,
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
        Self { input: self.input.lengthscale(lengthscale), ..self }
    }

    /// Sets the width ν of a deep GP's or deep Wishart process's layers. By default it is the number of inputs.
    pub fn width(self, width: usize) -> Self {
        Self { width: Some(width), ..self }
    }

    /// Sets the ν of a deep kernel machine's layers. The default is one for tables, and three for graphs. With
    /// infinity, no Gram matrix is learned.
    pub fn strength(self, strength: f64) -> Self {
        Self { strength: Some(strength), ..self }
    }

    /// Makes every training row an inducing point, and uses the [`Exact`] read-out.
    pub fn full_rank(self) -> Self {
        Self { full_rank: true, ..self }
    }

    /// Uses the architecture of [`Defaults`](crate::Defaults) in place of the papers'. Each part starts as the identity
    /// and earns its place through the objective:
    ///
    /// - the input columns are [warped](Ard::warped);
    /// - every hidden layer lies inside a [`Residual`] block, and a Wishart layer's posterior is a whitened [`AGw`];
    /// - the output adds a [`Matern`] kernel to the squared exponential, and has for real targets a [`Modulated`] read-out;
    /// - a likelihood's noise function has its own head; see [`TwoHeads`].
    pub fn adaptive(self) -> Self {
        Self { parts: self.parts.adaptive(), ..self }
    }

    /// Suits an [adaptive](Self::adaptive) model to a small table, which seldom pays for a hidden layer. Each starts all
    /// but skipped, and grows if it helps. A Wishart layer's posterior is a whitened [`Gw`], which unlike [`AGw`] settles
    /// on the prior at no cost, and the read-outs are [integrated](GlobalInducing::integrated).
    ///
    /// A graph DKM keeps its inducing points where they start, since a few labelled nodes would overfit them, and has
    /// [`Dropout`] on its nodes.
    pub fn cautious(self) -> Self {
        let parts = match self.family {
            Family::GraphDkm => self.parts.for_few_labels(),
            _ => self.parts.for_few_rows(),
        };
        Self { parts, ..self }
    }

    /// Sets the kernel of every layer.
    pub fn kernel(self, kernel: impl Into<Box<dyn Kernel>>) -> Self {
        Self { kernel: Some(kernel.into()), ..self }
    }

    /// Replaces the posterior of the hidden layers: by default [`AbGw`], [`InverseWishartPosterior`] or [`GaussianDkm`].
    pub fn posterior(self, posterior: impl Into<Box<dyn ApproxPosterior>>) -> Self {
        Self { posterior: Some(posterior.into()), ..self }
    }

    /// Sets the likelihood.
    pub fn likelihood(self, likelihood: impl Into<Box<dyn Likelihood>>) -> Self {
        Self { likelihood: likelihood.into(), ..self }
    }

    /// The model.
    pub fn build(self) -> Result<Model> {
        self.depth.map_or(Ok(()), check_depth)?;
        if self.full_rank && matches!(self.family, Family::ConvDkm | Family::GraphDkm | Family::TransformerDkm) {
            return Err(Error::Model(format!("a {} has no full-rank form", self.family)));
        }
        let builder = match self.family {
            Family::Gp => self.gp(),
            Family::Nngp => self.nngp(),
            Family::Dgp => self.dgp(),
            Family::Dwp => self.dwp(),
            Family::Diwp => self.diwp(),
            Family::Dkm => self.dkm(),
            Family::ConvDkm => self.conv_dkm()?,
            Family::GraphDkm => self.graph_dkm(),
            Family::TransformerDkm => self.transformer_dkm(),
        };
        builder.likelihood(self.likelihood).build()
    }

    pub(crate) fn family(&self) -> Family {
        self.family
    }

    fn hidden_layers(&self) -> usize {
        self.depth.unwrap_or(2) - 1
    }

    /// The kernel that was set, or else the recipe's own.
    fn kernel_or(&self, usual: impl Into<Box<dyn Kernel>>) -> Box<dyn Kernel> {
        self.kernel.clone().unwrap_or_else(|| usual.into())
    }

    /// The posterior that was set, or else the recipe's own.
    fn posterior_or(&self, usual: impl Into<Box<dyn ApproxPosterior>>) -> Box<dyn ApproxPosterior> {
        self.posterior.clone().unwrap_or_else(|| usual.into())
    }

    /// What holds a deep kernel machine's Gram matrix to its kernel; `None` if ν is infinite, so that none is learned.
    fn penalty(&self, usual_strength: f64) -> Option<Box<dyn LayerPrior>> {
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
