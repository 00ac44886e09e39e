//! The recipes for tables, which differ in their hidden layer: the papers' chain, and that layer on the default's features.

use super::choices::{Preset, TableShape};
use super::family::Family;
use dkp_auto::table::{Candidate, Design, Slots, read_out, wishart_kernel, wishart_posterior};
use dkp_core::ndarray::array;
use dkp_core::{ApproxPosterior, Hidden, Kernel, Layer, Model, ModelBuilder, Result, Schema, TargetKind};
use dkp_kernels::{ArcCosine, Ard, Combine, Constant, Fixed, Linear, SquaredExponential};
use dkp_posteriors::{
    AbGw, Exact, GaussianDkm, GlobalInducing, GpLayer, InverseWishart, InverseWishartPosterior, PerTarget, TwoHeads,
    Wishart,
};

/// The inducing points of the noise function, which is smooth.
const NOISE_INDUCING: usize = 24;
/// The variance of the noise function starts this low. With more at first, it would take a large signal for noise.
const NOISE_START: f64 = 0.01;
/// The most ramps of one column, and of all together. Inducing points cannot tell many more apart.
const MOST_BINS: usize = 8;
const MOST_RAMPS: usize = 64;
const DKM_STRENGTH: f64 = 1.0;

impl Preset {
    pub(super) fn table_model(&self) -> Result<ModelBuilder> {
        self.table.map_or_else(|| Ok(self.papers_chain()), |shape| self.default_graph(shape))
    }

    fn papers_chain(&self) -> ModelBuilder {
        let kernel = self.family_kernel(SquaredExponential::new());
        let mut input = self.lengthscale.into_iter().fold(Ard::new(), Ard::lengthscale);
        input = self.inducing.into_iter().fold(input, Ard::inducing);
        let layers =
            Model::builder().repeat(self.table_depth() - 1, self.hidden_layer(kernel.clone(), self.width, AbGw::new()));
        if self.full_rank {
            layers.input(input.every_row()).output(kernel, Exact::new())
        } else {
            layers.input(input).output(kernel, GlobalInducing::new())
        }
    }

    fn default_graph(&self, TableShape { rows, numeric_columns }: TableShape) -> Result<ModelBuilder> {
        let likelihood = Candidate::given(self.likelihood.clone(), &Schema::new(Vec::new(), vec!["y".into()]));
        let mut slots = Slots {
            kernel: self.kernel.clone(),
            width: self.width,
            posterior: self.posterior.clone(),
            ..Slots::default()
        };
        if self.family != Family::Dwp || self.kernel.is_some() {
            let kernel = self.family_kernel(wishart_kernel());
            slots.hidden = Some(self.hidden_layer(kernel, Some(slots.width()), wishart_posterior()));
        }
        let design = Design {
            slots,
            most_ramps: MOST_RAMPS.min(MOST_BINS * numeric_columns),
            has_point_estimates: self.family == Family::Dkm,
            ..Design::new(likelihood, self.table_depth(), rows, numeric_columns)
        };
        let (mut prior, _) = design.prior()?;
        if let Some(lengthscale) = self.lengthscale {
            let start = array![[-lengthscale.ln(), -lengthscale.ln()]];
            prior = prior.parameter("features.shared", design.integrated().values(&start));
        }
        if self.full_rank {
            return Ok(read_out(prior.every_row(), Exact::new()));
        }
        Ok(self.with_inducing_read_out(self.inducing.into_iter().fold(prior, ModelBuilder::inducing), &design))
    }

    fn with_inducing_read_out(&self, mut prior: ModelBuilder, design: &Design) -> ModelBuilder {
        let global = GlobalInducing::new().integrated(true);
        if self.likelihood.targets() == TargetKind::Class {
            return read_out(prior, global);
        }
        let main = PerTarget::new(global.clone());
        if self.likelihood.latent_width(1) == 1 {
            return read_out(prior, main);
        }
        if self.likelihood.targets() != TargetKind::Real {
            // Every row says whether it is zero, but only some say how large, so the two share no scale or precision.
            return read_out(prior, TwoHeads::new(main, Linear::new(), global));
        }
        if design.likelihood.has_parameter("variance") {
            prior = prior.parameter("likelihood.variance", design.noise_variance());
        }
        if design.likelihood.has_parameter("scatter") {
            prior = prior.parameter("likelihood.scatter", design.uncertain(0.5, 0.7));
        }
        let heads = TwoHeads::new(main, SquaredExponential::new(), global).inducing(NOISE_INDUCING);
        read_out(prior, heads)
            .parameter("output.readout.kernel.variance", design.uncertain(0.1, 2.0).value(NOISE_START))
            .parameter("output.readout.kernel.lengthscale", design.uncertain(1.0, 1.0))
    }

    fn table_depth(&self) -> usize {
        if self.family == Family::Gp { 1 } else { self.hidden_layers() + 1 }
    }

    /// The kernel that was set, or else the NNGP's own, or else the `usual` one.
    fn family_kernel(&self, usual: impl Into<Box<dyn Kernel>>) -> Box<dyn Kernel> {
        match self.family {
            // Without a bias, an arc-cosine kernel gives only functions that are zero at the origin.
            Family::Nngp => self.kernel_or(ArcCosine::new().plus(Constant::new())),
            _ => self.kernel_or(usual),
        }
    }

    /// The family's layer. With no `width` it is as wide as the inputs, and `of_wishart` is a Wishart layer's usual posterior.
    fn hidden_layer(
        &self,
        kernel: Box<dyn Kernel>,
        width: Option<usize>,
        of_wishart: impl Into<Box<dyn ApproxPosterior>>,
    ) -> Box<dyn Layer> {
        match (self.family, self.penalty(DKM_STRENGTH)) {
            (Family::Dgp, _) => width.into_iter().fold(GpLayer::new(kernel), GpLayer::width).into(),
            (Family::Dwp, _) => {
                let prior = width.map_or_else(Wishart::as_wide_as_input, Wishart::new);
                Hidden::new(kernel, prior, self.posterior_or(of_wishart)).into()
            }
            (Family::Diwp, _) => {
                Hidden::new(kernel, InverseWishart::new(), self.posterior_or(InverseWishartPosterior::new())).into()
            }
            (Family::Dkm, Some(penalty)) => Hidden::new(kernel, penalty, self.posterior_or(GaussianDkm::new())).into(),
            _ => Fixed::new(kernel).into(),
        }
    }
}
