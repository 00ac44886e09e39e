//! The recipe for many graphs that have one target each.

use super::choices::{GraphShape, Preset};
use dkp_core::{Hidden, Model, ModelBuilder, TargetScaling, limits};
use dkp_kernels::{
    Combine, Constant, Fixed, GraphMean, GraphSum, Linear, Neighbours, Normalise, NormalisedPolynomial, nodes,
};
use dkp_posteriors::{GaussianDkm, GlobalInducing};

const INDUCING: usize = 24;
/// Each hidden layer looks one edge further.
const DEPTH: usize = 3;
const STRENGTH: f64 = 1.0;
/// The multiples of their kernels' factors at which the Gram matrices of nodes and of graphs start. As in a convolution, what the inducing
/// points leave unexplained would otherwise drown the signal.
const GAINS: [f64; 2] = [5.0, 20.0];

impl Preset {
    /// Layers that each join a node to its neighbours. The last one's features are summed over the graph, and averaged too, so that the
    /// target may add up over its parts or not.
    pub(super) fn whole_graph_dkm(&self, shape: GraphShape) -> ModelBuilder {
        let (inducing, features) = (self.inducing.unwrap_or(INDUCING), nodes::SmoothAndRough::default().bins(0));
        let mut builder =
            Model::builder().node("nodes0", nodes::FreePoints::new().features(features).points(inducing).dropout(0.0));
        let mut last = "nodes0".to_owned();
        for number in 1..self.depth.unwrap_or(DEPTH).min(limits::LAYERS) {
            let [joined, bent, next] = ["joined", "bent", "nodes"].map(|part| format!("{part}{number}"));
            builder = builder
                .layer_from(&joined, &last, Neighbours::new().inducing(inducing).per(shape.neighbours.max(1.0).sqrt()))
                .layer_from(&bent, &joined, Fixed::new(self.kernel_or(NormalisedPolynomial::new())));
            builder = self.learned_from(builder, [&bent, &next], GAINS[0], Normalise::new().each_item(true));
            last = next;
        }
        builder = builder
            .layer_from("sums", &last, GraphSum::new().per(shape.nodes))
            .layer_from("means", &last, GraphMean::new())
            .node_from("pooled", ["sums", "means"], nodes::Sum::new());
        self.learned_from(builder, ["pooled", "graphs"], GAINS[1], Normalise::new())
            .output_from("graphs", Linear::new().plus(Constant::new()), GlobalInducing::new())
            .targets(TargetScaling::Standardised)
    }

    /// Adds the node `name`: a Gram matrix that is learned about that of the node `from`, unless ν is infinite, and then normalised.
    fn learned_from(
        &self,
        builder: ModelBuilder,
        [from, name]: [&str; 2],
        gain: f64,
        normalise: Normalise,
    ) -> ModelBuilder {
        let Some(penalty) = self.penalty(STRENGTH) else { return builder.layer_from(name, from, normalise) };
        let (learned, posterior) = (format!("learned_{name}"), self.posterior_or(GaussianDkm::new().gain(gain)));
        builder
            .layer_from(&learned, from, Hidden::without_kernel(penalty, posterior))
            .layer_from(name, &learned, normalise)
    }
}
