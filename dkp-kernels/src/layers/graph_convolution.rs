//! The layer that mixes each node with its neighbours.

use super::residual_variances;
use dkp_core::{Context, Gram, Layer, Layout};

dkp_core::settings! {
    /// ti′ = A ti and tt′\[r\] = |(A U)\[r\]|² + Σₛ A²ᵣₛ Sₛ, with A = w I + (1 − w) Â and the share w learned.
    ///
    /// That is A K Aᵀ, if inducing points are nodes with no edges and what they leave undetermined is independent from one
    /// node to the next. Â is the data's [`Adjacency`](dkp_core::Adjacency).
    pub struct GraphConvolution {
        /// Sets where w starts.
        share: f64 = 0.1,
    }
}

#[typetag::serde(name = "graph-convolution")]
impl Layer for GraphConvolution {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        cx.require(!cx.is_joint(), "nodes cannot be drawn jointly, as that needs every pair of them; use `predict`");
        let own = cx.share("share", self.share);
        let Some(adjacency) = cx.adjacency() else { return *gram };
        cx.require(gram.layout() == Layout::Graph, "this layer needs the nodes of a graph");
        let (rest, (factor, residual)) = (1.0 - own, residual_variances(gram, cx));
        let ti = gram.ti() * own + adjacency.spread(gram.ti()) * rest;
        let scatter = residual * (own.square() + adjacency.diagonal() * (2.0 * own * rest))
            + adjacency.spread_variances(residual) * rest.square();
        Gram::new(gram.ii(), ti, factor.solve_lower_rows(ti).square().row_sums() + scatter).with_layout(Layout::Graph)
    }
}
