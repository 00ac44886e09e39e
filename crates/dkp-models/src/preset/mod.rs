//! The models of the papers, by name.

mod family;
mod structured;

pub use family::Family;

use crate::prelude::*;
use dkp_core::Result;

/// The inducing points of the noise function, which is smooth.
const NOISE_INDUCING: usize = 24;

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
    full_rank: bool,
    adaptive: bool,
    cautious: bool,
    kernel: Option<Box<dyn Kernel>>,
    posterior: Option<Box<dyn ApproxPosterior>>,
    likelihood: Box<dyn Likelihood>,
}

impl Preset {
    /// Depth 2, 100 inducing points, squared exponential kernels (arc-cosine for the NNGP) and Gaussian noise.
    ///
    /// A convolutional DKM has depth 20, stages of 16, 32 and 64 points, normalised polynomial kernels and ν = 0.01. It and
    /// the graph DKM predict classes.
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
            full_rank: false,
            adaptive: false,
            cautious: false,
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
        Self { inducing: Some(inducing), ..self }.stages([1, 2, 4].map(|multiple| inducing.saturating_mul(multiple)))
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
        Self { adaptive: true, ..self }
    }

    /// Suits an [adaptive](Self::adaptive) model to a small table, which seldom pays for a hidden layer. Each starts all
    /// but skipped, and grows if it helps. A Wishart layer's posterior is a whitened [`Gw`], which unlike [`AGw`] settles
    /// on the prior at no cost, and the read-outs are [integrated](GlobalInducing::integrated).
    ///
    /// A graph DKM keeps its inducing points where they start, since a few labelled nodes would overfit them, and has
    /// [`Dropout`] on its nodes.
    pub fn cautious(self) -> Self {
        Self { cautious: true, ..self }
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
        let hidden_layers = self.depth.unwrap_or(2).checked_sub(1);
        let hidden_layers =
            hidden_layers.ok_or_else(|| Error::Model("depth counts the output layer, so it is at least 1".into()))?;
        let builder = match self.family {
            Family::ConvDkm | Family::GraphDkm if self.full_rank => {
                return Err(Error::Model(format!("a {} has no full-rank form", self.family)));
            }
            Family::ConvDkm => self.for_images()?,
            Family::GraphDkm => self.for_graphs(hidden_layers),
            _ => self.for_tables(hidden_layers),
        };
        builder.likelihood(self.likelihood).build()
    }

    fn for_tables(&self, hidden_layers: usize) -> ModelBuilder {
        let kernel = || match (&self.kernel, self.family) {
            (Some(kernel), _) => kernel.clone(),
            // Without a bias, an arc-cosine kernel gives only functions that are zero at the origin.
            (None, Family::Nngp) => ArcCosine::new().plus(Constant::new()).into(),
            (None, _) => SquaredExponential::new().into(),
        };
        let hidden = |prior: Box<dyn LayerPrior>, posterior| {
            Hidden::new(kernel(), prior, self.posterior.clone().unwrap_or(posterior)).into()
        };
        let layer: Option<Box<dyn Layer>> = match self.family {
            Family::Gp => None,
            Family::Nngp => Some(Fixed::new(kernel()).into()),
            Family::Dgp => Some(self.width.into_iter().fold(GpLayer::new(kernel()), GpLayer::width).into()),
            Family::Dwp => Some(hidden(
                self.width.map_or_else(Wishart::as_wide_as_input, Wishart::new).into(),
                match (self.adaptive, self.cautious) {
                    (false, _) => AbGw::new().into(),
                    (true, false) => AGw::new().share(0.0).deviation(0.1).near_identity(false).into(),
                    (true, true) => Gw::new().share(0.0).deviation(0.1).near_identity(false).into(),
                },
            )),
            Family::Diwp => Some(hidden(InverseWishart::new().into(), InverseWishartPosterior::new().into())),
            _ if self.strength == Some(f64::INFINITY) => Some(Fixed::new(kernel()).into()),
            _ => Some(hidden(self.penalty(self.strength.unwrap_or(1.0)), GaussianDkm::new().into())),
        };
        let skip = if self.cautious { 0.9999 } else { 0.5 };
        let layer = layer.map(|layer| if self.adaptive { Residual::new(layer).share(skip).into() } else { layer });
        let builder = layer.into_iter().fold(Model::builder(), |builder, layer| builder.repeat(hidden_layers, layer));
        let input = self.inducing.into_iter().fold(self.input.clone(), Ard::inducing);
        let input = if self.adaptive { input.warped() } else { input };
        let is_mixed = self.adaptive && self.kernel.is_none() && self.family != Family::Nngp;
        let last = if is_mixed { SquaredExponential::new().plus(Matern::new().variance(0.1)).into() } else { kernel() };
        match self.full_rank {
            true => builder.input(input.every_row()).output(last, Exact::new()),
            false => builder.input(input).output(last, self.readout()),
        }
    }

    fn penalty(&self, strength: f64) -> Box<dyn LayerPrior> {
        if self.stochastic {
            StochasticPenalty::new().strength(strength).into()
        } else {
            KlPenalty::new(strength).into()
        }
    }

    fn readout(&self) -> Box<dyn Readout> {
        let global = || GlobalInducing::new().integrated(self.cautious);
        if !self.adaptive || self.likelihood.targets() != TargetKind::Real {
            return global().into();
        }
        let signal = Modulated::new(global());
        if self.likelihood.latent_width(1) == 1 {
            return signal.into();
        }
        TwoHeads::new(signal, SquaredExponential::new().variance(0.1), global()).inducing(NOISE_INDUCING).into()
    }
}
