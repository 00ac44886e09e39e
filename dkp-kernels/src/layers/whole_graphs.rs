//! Layers for many graphs that have one target each.

use super::residual_variances;
use dkp_core::{Constraint, Context, Gram, Layer, Layout, Var, limits};

dkp_core::settings! {
    /// ii′ = (C₀ ii C₀ᵀ + C₁ ii C₁ᵀ) / 2 and ti′ = (ti C₀ᵀ + A ti C₁ᵀ / `per`) / 2: the Gram matrix of a node's features beside the sum of its neighbours'.
    ///
    /// Unlike a [`GraphConvolution`](super::GraphConvolution), it tells a node from its neighbours, and counts them. A is the adjacency matrix, and the
    /// parameter `taps.d` is √P C_dᵀ, for P old points.
    pub struct Neighbours {
        /// Sets the number of inducing points in the result.
        inducing: usize = 32,
        /// Sets what the sum is divided by, which is best the usual number of neighbours.
        per: f64 = 1.0,
    }
}

#[typetag::serde(name = "dkp.neighbours")]
impl Layer for Neighbours {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        require_nodes(gram, cx);
        let (shape, per) =
            ((gram.size(), cx.size("inducing", self.inducing, limits::INDUCING)), cx.positive_setting("per", self.per));
        let [own, others] = ["taps.0", "taps.1"]
            .map(|name| cx.parameter(name, Constraint::Real, cx.normal(name, shape)) / (shape.0 as f64).sqrt());
        let summed =
            |values: Var| cx.adjacency().map_or(values * 0.0, |adjacency| adjacency.sum_over_neighbours(values)) / per;

        let ((factor, residual), ti) = (residual_variances(gram, cx), summed(gram.ti()));
        let tt = factor.solve_lower_rows(ti).square().row_sums() + summed(residual).max(0.0) / per;
        let ii = own.t().dot(gram.ii().dot(own)) + others.t().dot(gram.ii().dot(others));
        Gram::new(ii.mirror_lower(), gram.ti().dot(own) + ti.dot(others), gram.tt() + tt)
            .map(|block| block * 0.5)
            .with_layout(gram.layout())
    }
}

dkp_core::settings! {
    /// Gives each node the Gram matrix of the mean features of its graph: ti′ = mean ti and tt′ = |mean U|² + Σ S / n², over the graph's n nodes.
    ///
    /// After a kernel, and under a linear output, a graph's target is then the average of one function over its rows.
    pub struct GraphMean {}
}

#[typetag::serde(name = "dkp.graph-mean")]
impl Layer for GraphMean {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        pooled(gram, cx, |sizes| sizes)
    }
}

dkp_core::settings! {
    /// A [`GraphMean`] with the sum over the nodes in place of their mean, for a target that adds up.
    pub struct GraphSum {
        /// Sets what the sum is divided by, which is best the usual number of nodes.
        per: f64 = 1.0,
    }
}

#[typetag::serde(name = "dkp.graph-sum")]
impl Layer for GraphSum {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let per = cx.positive_setting("per", self.per);
        pooled(gram, cx, |_| Var::scalar(per))
    }

    fn adds_up(&self) -> bool {
        true
    }
}

fn require_nodes(gram: &Gram, cx: &Context) {
    cx.require(!cx.is_joint(), "nodes cannot be drawn jointly, as that needs every pair of them; use `predict`");
    let has_data =
        cx.signature().columns().first().is_some_and(|input| !input.is_unknown()) || cx.adjacency().is_some();
    cx.require(
        gram.layout() == Layout::Graph || !has_data,
        "this layer needs rows that are the nodes of graphs; say which graph each is in",
    );
}

/// The sums over each graph, over the `divisor` of its size.
fn pooled(gram: &Gram, cx: &Context, divisor: impl Fn(Var) -> Var) -> Gram {
    require_nodes(gram, cx);
    let Some(adjacency) = cx.adjacency() else { return *gram };
    let summed = |values: Var| {
        let fault = "this layer needs rows that are the nodes of several graphs; say which graph each is in";
        adjacency.sum_over_graph(values).unwrap_or_else(|| Var::invalid(fault))
    };
    let ((factor, residual), divisor) =
        (residual_variances(gram, cx), divisor(summed(Var::full((gram.rows(), 1), 1.0))));
    let ti = summed(gram.ti()) / divisor;
    let tt = factor.solve_lower_rows(ti).square().row_sums() + summed(residual) / divisor.square();
    Gram::new(gram.ii(), ti, tt).with_layout(Layout::Graph)
}
