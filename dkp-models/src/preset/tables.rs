//! The recipes for tables, which differ in their hidden layer.

use super::parts::WishartForm;
use crate::prelude::*;

/// The inducing points of the noise function, which is smooth.
const NOISE_INDUCING: usize = 24;
const DKM_STRENGTH: f64 = 1.0;

impl Preset {
    pub(super) fn gp(&self) -> ModelBuilder {
        self.with_ends(Model::builder(), self.output_kernel())
    }

    pub(super) fn nngp(&self) -> ModelBuilder {
        // Without a bias, an arc-cosine kernel gives only functions that are zero at the origin.
        let kernel = self.kernel_or(ArcCosine::new().plus(Constant::new()));
        let layers = self.stack(Fixed::new(kernel.clone()));
        self.with_ends(layers, kernel)
    }

    pub(super) fn dgp(&self) -> ModelBuilder {
        let mut layer = GpLayer::new(self.hidden_kernel());
        if let Some(width) = self.width {
            layer = layer.width(width);
        }
        self.with_ends(self.stack(layer), self.output_kernel())
    }

    pub(super) fn dwp(&self) -> ModelBuilder {
        let prior = match self.width {
            Some(width) => Wishart::new(width),
            None => Wishart::as_wide_as_input(),
        };
        let posterior = self.posterior_or(self.wishart_posterior());
        let layer = Hidden::new(self.hidden_kernel(), prior, posterior);
        self.with_ends(self.stack(layer), self.output_kernel())
    }

    pub(super) fn diwp(&self) -> ModelBuilder {
        let posterior = self.posterior_or(InverseWishartPosterior::new());
        let layer = Hidden::new(self.hidden_kernel(), InverseWishart::new(), posterior);
        self.with_ends(self.stack(layer), self.output_kernel())
    }

    pub(super) fn dkm(&self) -> ModelBuilder {
        let kernel = self.hidden_kernel();
        let layers = match self.penalty(DKM_STRENGTH) {
            Some(penalty) => self.stack(Hidden::new(kernel, penalty, self.posterior_or(GaussianDkm::new()))),
            None => self.stack(Fixed::new(kernel)),
        };
        self.with_ends(layers, self.output_kernel())
    }

    fn wishart_posterior(&self) -> Box<dyn ApproxPosterior> {
        if !self.parts.whitened_wishart {
            return AbGw::new().into();
        }
        match self.parts.whitened_form {
            WishartForm::Gw => Gw::new().share(0.0).deviation(0.1).near_identity(false).into(),
            WishartForm::AGw => AGw::new().share(0.0).deviation(0.1).near_identity(false).into(),
        }
    }

    fn hidden_kernel(&self) -> Box<dyn Kernel> {
        self.kernel_or(SquaredExponential::new())
    }

    fn output_kernel(&self) -> Box<dyn Kernel> {
        if self.parts.rough_output {
            self.kernel_or(SquaredExponential::new().plus(Matern::new().variance(0.1)))
        } else {
            self.hidden_kernel()
        }
    }

    /// A copy of `layer` for each hidden layer.
    fn stack(&self, layer: impl Into<Box<dyn Layer>>) -> ModelBuilder {
        let mut layer = layer.into();
        if self.parts.residual_blocks {
            layer = Residual::new(layer).share(self.parts.skip_share).into();
        }
        Model::builder().repeat(self.hidden_layers(), layer)
    }

    /// Puts the input before `layers`, and the output after them.
    fn with_ends(&self, layers: ModelBuilder, output_kernel: Box<dyn Kernel>) -> ModelBuilder {
        let mut input = self.input.clone();
        if let Some(inducing) = self.inducing {
            input = input.inducing(inducing);
        }
        if self.parts.warped_inputs {
            input = input.warped();
        }
        if self.full_rank {
            layers.input(input.every_row()).output(output_kernel, Exact::new())
        } else {
            layers.input(input).output(output_kernel, self.readout())
        }
    }

    fn readout(&self) -> Box<dyn Readout> {
        let global = GlobalInducing::new().integrated(self.parts.integrated_readouts);
        let mut signal: Box<dyn Readout> = global.clone().into();
        if self.parts.noise_head && self.likelihood.targets() == TargetKind::NonNegative {
            // Every row says whether it is zero, but only some say how large, so the two share no kernel or precision.
            return TwoHeads::new(signal, self.output_kernel(), global).into();
        }
        if self.likelihood.targets() != TargetKind::Real {
            return signal;
        }
        if self.parts.modulated_signal {
            signal = Modulated::new(signal).into();
        }
        let has_noise_function = self.likelihood.latent_width(1) != 1;
        if self.parts.noise_head && has_noise_function {
            let noise_kernel = SquaredExponential::new().variance(0.1);
            return TwoHeads::new(signal, noise_kernel, global).inducing(NOISE_INDUCING).into();
        }
        signal
    }
}
