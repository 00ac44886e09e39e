//! Layers with no prior of their own.

mod convolution;
mod dropout;
mod fixed;
mod graph_convolution;
mod normalise;
mod pooling;
mod skip;
mod whole_graphs;

pub use convolution::{Convolution, Flatten};
pub use dropout::Dropout;
pub use fixed::Fixed;
pub use graph_convolution::GraphConvolution;
pub use normalise::Normalise;
pub use pooling::AveragePool;
pub use skip::{InputSkip, Residual};
pub use whole_graphs::{GraphMean, GraphSum, Neighbours};

use dkp_core::{Conditional, Context, Gram, Var};

/// L, and the diagonal of S without the rows' jitter, which the next factorisation would add a second time.
pub(crate) fn residual_variances(gram: &Gram, cx: &Context) -> (Var, Var) {
    let conditional = Conditional::new(gram, cx);
    (conditional.factor(), (gram.tt() - conditional.whitened().square().row_sums()).max(0.0))
}
