//! The recipe for the nodes of a graph.

use super::choices::Preset;
use dkp_core::{Hidden, Model, ModelBuilder, limits};
use dkp_kernels::{ArcCosine, Directions, Dropout, Fixed, GraphConvolution, Linear};
use dkp_posteriors::{GaussianDkm, GlobalInducing};

const STRENGTH: f64 = 3.0;
const INDUCING: usize = 100;
/// The graph convolutions before each kernel.
const HOPS: usize = 3;
/// Where a node's share in its own next value starts.
const OWN_SHARE: f64 = 0.3;

impl Preset {
    /// Cosines of the rows; then graph convolutions, a learned Gram matrix and a kernel for each hidden layer; and more
    /// graph convolutions.
    pub(super) fn graph_dkm(&self) -> ModelBuilder {
        let step = if self.has_few_labels { 0.0 } else { 0.1 };
        let input = Directions::new().inducing(self.inducing.unwrap_or(INDUCING)).step(step);
        let convolution = GraphConvolution::new().share(OWN_SHARE);

        let mut builder = Model::builder().input(input);
        if self.has_few_labels {
            builder = builder.layer(Dropout::new());
        }
        for _ in 0..self.hidden_layers().min(limits::LAYERS) {
            builder = builder.repeat(HOPS, convolution.clone());
            if let Some(penalty) = self.penalty(STRENGTH) {
                builder = builder.layer(Hidden::without_kernel(penalty, self.posterior_or(GaussianDkm::new())));
            }
            builder = builder.layer(Fixed::new(self.kernel_or(ArcCosine::new())));
        }
        builder.repeat(HOPS, convolution).output(Linear::new().variance(10.0), GlobalInducing::new())
    }
}
