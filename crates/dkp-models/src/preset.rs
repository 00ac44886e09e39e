//! The models of the papers, by name.

use crate::prelude::*;
use dkp_core::Result;
use std::fmt;
use std::str::FromStr;

/// The kinds of model that have a [`Preset`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// `gp`: a sparse Gaussian process, with no hidden layer.
    Gp,
    /// `nngp`: a GP whose kernel is that of an infinitely wide network.
    Nngp,
    /// `dgp`: a deep GP, with the prior of the deep Wishart process.
    Dgp,
    /// `dwp`: a deep Wishart process.
    Dwp,
    /// `diwp`: a deep inverse Wishart process.
    Diwp,
    /// `dkm`: a deep kernel machine.
    Dkm,
}

/// The inducing points of the noise function, which is smooth.
const NOISE_INDUCING: usize = 24;

const NAMES: [(&str, Family); 6] = [
    ("gp", Family::Gp),
    ("nngp", Family::Nngp),
    ("dgp", Family::Dgp),
    ("dwp", Family::Dwp),
    ("diwp", Family::Diwp),
    ("dkm", Family::Dkm),
];

impl FromStr for Family {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown =
            || Error::Model(format!("there is no preset `{text}`; use {}", NAMES.map(|(name, _)| name).join(", ")));
        NAMES.iter().find(|(name, _)| *name == text).map(|&(_, family)| family).ok_or_else(unknown)
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|(_, family)| family == self).map_or("", |(name, _)| name))
    }
}

/// A model of one [`Family`], with the same kernel in every layer, an [`Ard`] input and a [`GlobalInducing`] read-out.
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
    depth: usize,
    input: Ard,
    width: Option<usize>,
    strength: f64,
    full_rank: bool,
    adaptive: bool,
    skip: f64,
    kernel: Option<Box<dyn Kernel>>,
    posterior: Option<Box<dyn ApproxPosterior>>,
    likelihood: Box<dyn Likelihood>,
}

impl Preset {
    /// Depth 2, 100 inducing points, squared exponential kernels (arc-cosine for the NNGP) and Gaussian noise.
    pub fn new(family: Family) -> Self {
        let likelihood = Gaussian::new().into();
        Self {
            family,
            depth: 2,
            input: Ard::new(),
            width: None,
            strength: 1.0,
            full_rank: false,
            adaptive: false,
            skip: 0.5,
            kernel: None,
            posterior: None,
            likelihood,
        }
    }

    /// Sets the number of layers, the output's included. A GP has one, whatever this says.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// Sets the number of inducing points.
    pub fn inducing(self, inducing: usize) -> Self {
        Self { input: self.input.inducing(inducing), ..self }
    }

    /// Sets where the input's lengthscales start.
    pub fn lengthscale(self, lengthscale: f64) -> Self {
        Self { input: self.input.lengthscale(lengthscale), ..self }
    }

    /// Sets the width ν of a deep GP's or deep Wishart process's layers. By default it is the number of inputs.
    pub fn width(self, width: usize) -> Self {
        Self { width: Some(width), ..self }
    }

    /// Sets the ν of a deep kernel machine's layers. The default is one.
    pub fn strength(self, strength: f64) -> Self {
        Self { strength, ..self }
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
    /// - the output has a [`Matern`] kernel, and for real targets a [`Modulated`] read-out;
    /// - a likelihood's noise function has its own head; see [`TwoHeads`].
    pub fn adaptive(self) -> Self {
        Self { adaptive: true, ..self }
    }

    /// Sets where the share of each [`Residual`] block of an adaptive model starts. The default is one half.
    pub fn skip(self, skip: f64) -> Self {
        Self { skip, ..self }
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
        let hidden_layers = self.depth.checked_sub(1);
        let hidden_layers =
            hidden_layers.ok_or_else(|| Error::Model("depth counts the output layer, so it is at least 1".into()))?;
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
                if self.adaptive {
                    AGw::new().share(0.0).deviation(0.1).near_identity(false).into()
                } else {
                    AbGw::new().into()
                },
            )),
            Family::Diwp => Some(hidden(InverseWishart::new().into(), InverseWishartPosterior::new().into())),
            Family::Dkm => Some(hidden(KlPenalty::new(self.strength).into(), GaussianDkm::new().into())),
        };
        let layer = layer.map(|layer| if self.adaptive { Residual::new(layer).share(self.skip).into() } else { layer });
        let builder = layer.into_iter().fold(Model::builder(), |builder, layer| builder.repeat(hidden_layers, layer));
        let input = if self.adaptive { self.input.clone().warped() } else { self.input.clone() };
        let is_matern = self.adaptive && self.kernel.is_none() && self.family != Family::Nngp;
        let last = if is_matern { Matern::new().into() } else { kernel() };
        let builder = match self.full_rank {
            true => builder.input(input.every_row()).output(last, Exact::new()),
            false => builder.input(input).output(last, self.readout()),
        };
        builder.likelihood(self.likelihood).build()
    }

    fn readout(&self) -> Box<dyn Readout> {
        if !self.adaptive || self.likelihood.targets() != TargetKind::Real {
            return GlobalInducing::new().into();
        }
        let signal = Modulated::new(GlobalInducing::new());
        if self.likelihood.latent_width(1) == 1 {
            return signal.into();
        }
        TwoHeads::new(signal, SquaredExponential::new().variance(0.1), GlobalInducing::new())
            .inducing(NOISE_INDUCING)
            .into()
    }
}
