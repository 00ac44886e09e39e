//! The deep kernel machines for images and for graphs.

use super::Preset;
use crate::prelude::*;
use dkp_core::Result;

/// ν of the published convolutional model.
const IMAGE_STRENGTH: f64 = 0.01;
/// The factor of each Gram matrix starts at this multiple of its kernel's. A random convolution leaves most of a patch
/// unexplained by the inducing points, and at one that part would drown the signal within a few layers.
const GAIN: f64 = 20.0;

/// A block that keeps its inducing points starts mostly skipped, so that a deep stack trains like a shallow one at first.
const SKIP: f64 = 0.8;
const GRAPH_STRENGTH: f64 = 3.0;
/// The graph convolutions before each kernel.
const HOPS: usize = 3;
/// Where a node's share in its own next value starts.
const OWN_SHARE: f64 = 0.3;

impl Preset {
    /// One layer, then three stages of two-layer residual blocks that each open with stride 2, and pooling.
    pub(super) fn for_images(&self) -> Result<ModelBuilder> {
        let depth = self.depth.unwrap_or(20);
        if depth < 8 || !(depth - 2).is_multiple_of(6) || depth > 200 {
            return Err(Error::Model(format!(
                "a conv-dkm's depth is 6n + 2, for n blocks a stage: 8, 14, 20, … 200; not {depth}"
            )));
        }
        let kernel =
            || Fixed::new(self.kernel.clone().unwrap_or_else(|| NormalisedPolynomial::new().offset(0.1).into()));
        let learned = || {
            self.learned_gram(IMAGE_STRENGTH, GaussianDkm::new().gain(GAIN))
                .into_iter()
                .chain([Normalise::new().each_item(true).into()])
        };
        let layer = |convolution: Convolution| [kernel().into(), convolution.into()].into_iter().chain(learned());
        let mut builder =
            learned().fold(Model::builder().input(Patches::new().inducing(self.stages[0])), ModelBuilder::layer);
        for inducing in self.stages {
            let convolution = Convolution::new().inducing(inducing);
            let block = |stride| {
                let layers = layer(convolution.clone().stride(stride)).chain(layer(convolution.clone()));
                layers.fold(Residual::default(), Residual::then)
            };
            let opening = learned().fold(block(2).shortcut(convolution.clone().side(1).stride(2)), Residual::shortcut);
            builder = builder.layer(opening).repeat((depth - 8) / 6, block(1).share(SKIP));
        }
        let pooled = learned().fold(builder.layer(kernel()).layer(AveragePool::new()), ModelBuilder::layer);
        Ok(pooled.output(Linear::new().variance(10.0), SparseGaussian::new()))
    }

    /// Cosines of the rows; then graph convolutions, a learned Gram matrix and a kernel for each hidden layer; and more
    /// graph convolutions.
    pub(super) fn for_graphs(&self, hidden_layers: usize) -> ModelBuilder {
        let kernel = || self.kernel.clone().unwrap_or_else(|| ArcCosine::new().into());
        let spread = |builder: ModelBuilder| builder.repeat(HOPS, GraphConvolution::new().share(OWN_SHARE));
        let input =
            Directions::new().inducing(self.inducing.unwrap_or(100)).step(if self.cautious { 0.0 } else { 0.1 });
        let mut builder = Model::builder().input(input).repeat(usize::from(self.cautious), Dropout::new());
        for _ in 0..hidden_layers.min(dkp_core::limits::LAYERS) {
            let learned = self.learned_gram(GRAPH_STRENGTH, GaussianDkm::new());
            builder = learned.into_iter().fold(spread(builder), ModelBuilder::layer).layer(Fixed::new(kernel()));
        }
        spread(builder).output(Linear::new().variance(10.0), GlobalInducing::new())
    }

    /// The layer that learns a Gram matrix about the one before it; none if ν is infinite.
    fn learned_gram(&self, usual_strength: f64, usual_posterior: GaussianDkm) -> Option<Box<dyn Layer>> {
        let strength = self.strength.unwrap_or(usual_strength);
        let posterior = self.posterior.clone().unwrap_or_else(|| usual_posterior.into());
        (strength != f64::INFINITY).then(|| Hidden::without_kernel(self.penalty(strength), posterior).into())
    }
}
