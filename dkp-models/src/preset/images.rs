//! The recipe for images.

use super::choices::{ImageTable, Preset};
use dkp_core::{Error, Hidden, Layer, Model, ModelBuilder, Result};
use dkp_kernels::{
    AveragePool, Combine, Constant, Convolution, Fixed, Linear, Normalise, NormalisedPolynomial, Patches, Residual,
    SquaredExponential, nodes,
};
use dkp_posteriors::{GaussianDkm, SparseGaussian};

/// ν of the published convolutional model.
const STRENGTH: f64 = 0.01;
const DEPTH: usize = 20;
/// A table has far fewer rows than a set of images has, and its fit has several members.
const DEPTH_IN_TABLE: usize = 8;
/// The factor of each Gram matrix starts at this multiple of its kernel's. A random convolution leaves most of a patch
/// unexplained by the inducing points, and at one that part would drown the signal within a few layers.
const GAIN: f64 = 20.0;
/// A block that keeps its inducing points starts mostly skipped, so that a deep stack trains like a shallow one at first.
const SKIP_SHARE: f64 = 0.8;

impl Preset {
    /// One layer, then three stages of two-layer residual blocks that each open with stride 2, and pooling.
    pub(super) fn conv_dkm(&self) -> Result<ModelBuilder> {
        let depth = self.depth.unwrap_or(if self.image_table.is_some() { DEPTH_IN_TABLE } else { DEPTH });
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

        let patches = Patches::new().inducing(self.stages[0]);
        if let Some(table) = self.image_table {
            return Ok(
                self.beside_columns(layers.into_iter().fold(nodes::Branch::new(patches), nodes::Branch::then), table)
            );
        }
        let builder = layers.into_iter().fold(Model::builder().input(patches), ModelBuilder::layer);
        Ok(builder.output(Linear::new().variance(10.0), SparseGaussian::new()))
    }

    /// The sum of a function of each row's `image`, and one of the table's other columns.
    fn beside_columns(&self, image: nodes::Branch, table: ImageTable) -> ModelBuilder {
        let builder = Model::builder().inducing(self.stages[2]).node("image", image);
        if !table.has_other_columns {
            return builder.output_from("image", Linear::new().variance(10.0), SparseGaussian::new());
        }
        builder
            .node("features", nodes::SmoothAndRough::default())
            .layer_from(
                "columns",
                "features",
                Fixed::new(SquaredExponential::new().plus(Linear::new()).plus(Constant::new())),
            )
            .node_from("signal", ["image", "columns"], nodes::Sum::new())
            .output_from("signal", Linear::new(), SparseGaussian::new())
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
        self.learned().into_iter().chain([Normalise::new().each_item(true).into()]).collect()
    }

    /// The same, not normalised.
    pub(super) fn learned(&self) -> Option<Box<dyn Layer>> {
        let posterior = self.posterior_or(GaussianDkm::new().gain(GAIN));
        self.penalty(STRENGTH).map(|penalty| Hidden::without_kernel(penalty, posterior).into())
    }
}
