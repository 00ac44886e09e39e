//! The recipe for images.

use super::choices::Preset;
use dkp_core::{Error, Hidden, Layer, Model, ModelBuilder, Result};
use dkp_kernels::{AveragePool, Convolution, Fixed, Linear, Normalise, NormalisedPolynomial, Patches, Residual};
use dkp_posteriors::{GaussianDkm, SparseGaussian};

/// ν of the published convolutional model.
const STRENGTH: f64 = 0.01;
const DEPTH: usize = 20;
/// The factor of each Gram matrix starts at this multiple of its kernel's. A random convolution leaves most of a patch
/// unexplained by the inducing points, and at one that part would drown the signal within a few layers.
const GAIN: f64 = 20.0;
/// A block that keeps its inducing points starts mostly skipped, so that a deep stack trains like a shallow one at first.
const SKIP_SHARE: f64 = 0.8;

impl Preset {
    /// One layer, then three stages of two-layer residual blocks that each open with stride 2, and pooling.
    pub(super) fn conv_dkm(&self) -> Result<ModelBuilder> {
        let depth = self.depth.unwrap_or(DEPTH);
        if !(8..=200).contains(&depth) || !(depth - 2).is_multiple_of(6) {
            return Err(Error::Model(format!(
                "a conv-dkm's depth is 6n + 2, for n blocks a stage: 8, 14, 20, … 200; not {depth}"
            )));
        }
        let blocks_per_stage = (depth - 2) / 6;

        let mut layers = self.learned_and_normalised();
        for inducing in self.stages {
            layers.push(self.opening_block(inducing).into());
            for _ in 1..blocks_per_stage {
                layers.push(self.block(inducing, 1).share(SKIP_SHARE).into());
            }
        }
        layers.push(self.nonlinearity().into());
        layers.push(AveragePool::new().into());
        layers.extend(self.learned_and_normalised());

        let mut builder = Model::builder().input(Patches::new().inducing(self.stages[0]));
        for layer in layers {
            builder = builder.layer(layer);
        }
        Ok(builder.output(Linear::new().variance(10.0), SparseGaussian::new()))
    }

    /// A block that halves the image's sides, so that its shortcut needs a convolution too.
    fn opening_block(&self, inducing: usize) -> Residual {
        let projection = Convolution::new().inducing(inducing).side(1).stride(2);
        let mut block = self.block(inducing, 2).shortcut(projection);
        for layer in self.learned_and_normalised() {
            block = block.shortcut(layer);
        }
        block
    }

    /// Two convolutions, of which the first has this stride.
    fn block(&self, inducing: usize, stride: usize) -> Residual {
        let mut block = Residual::default();
        for stride in [stride, 1] {
            let convolution = Convolution::new().inducing(inducing).stride(stride);
            block = block.then(self.nonlinearity()).then(convolution);
            for layer in self.learned_and_normalised() {
                block = block.then(layer);
            }
        }
        block
    }

    pub(super) fn nonlinearity(&self) -> Fixed {
        Fixed::new(self.kernel_or(NormalisedPolynomial::new().offset(0.1)))
    }

    /// A Gram matrix that is learned about the one before it, unless ν is infinite, and then normalised.
    pub(super) fn learned_and_normalised(&self) -> Vec<Box<dyn Layer>> {
        let mut layers: Vec<Box<dyn Layer>> = Vec::new();
        if let Some(penalty) = self.penalty(STRENGTH) {
            let posterior = self.posterior_or(GaussianDkm::new().gain(GAIN));
            layers.push(Hidden::without_kernel(penalty, posterior).into());
        }
        layers.push(Normalise::new().each_item(true).into());
        layers
    }
}
