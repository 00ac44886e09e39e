//! From a row for each token to a row for each sequence.
//!
//! With a weight a for each token, ti′ = aᵀ ti and tt′ = |aᵀ U|² + Σ a² S.

use super::token_rows;
use crate::layers::residual_variances;
use dkp_core::{Constraint, Context, Gram, Layer, TokenRows, Var};

/// Scores are kept within this of zero, so that their exponentials can be summed in single precision.
const LARGEST_SCORE: f64 = 20.0;

dkp_core::settings! {
    /// The Gram matrix of the mean features of each sequence's tokens.
    pub struct MeanPool {}
}

#[typetag::serde(name = "dkp.mean-pool")]
impl Layer for MeanPool {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        pooled(gram, cx, |rows, _| rows.mask())
    }
}

dkp_core::settings! {
    /// The Gram matrix of each sequence's last token.
    pub struct LastToken {}
}

#[typetag::serde(name = "dkp.last-token")]
impl Layer for LastToken {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        pooled(gram, cx, |rows, _| rows.positions_from_end().less_than(0.5))
    }
}

dkp_core::settings! {
    /// The Gram matrix of each sequence's features, weighed by a = softmax(U q). The query q is learned, and starts at zero.
    pub struct AttentionPool {}
}

#[typetag::serde(name = "dkp.attention-pool")]
impl Layer for AttentionPool {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let query = cx.parameter("query", Constraint::Real, Var::full((gram.size(), 1), 0.0));
        pooled(gram, cx, |_, whitened| ((whitened.dot(query) / LARGEST_SCORE).tanh() * LARGEST_SCORE).exp())
    }
}

dkp_core::settings! {
    /// The Gram matrix of the sum of the features of each sequence's tokens, for a target that adds up along it.
    pub struct SumPool {
        /// Sets what the sum is divided by, which is best near the root of the usual length.
        per: f64 = 1.0,
    }
}

#[typetag::serde(name = "dkp.sum-pool")]
impl Layer for SumPool {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let per = cx.positive_setting("per", self.per);
        weighed(gram, cx, |rows, _| rows.mask() / per)
    }

    fn adds_up(&self) -> bool {
        true
    }
}

/// `weigh` gives weights in any proportion, from the rows and U.
fn pooled(gram: &Gram, cx: &Context, weigh: impl Fn(&TokenRows, Var) -> Var) -> Gram {
    weighed(gram, cx, |rows, whitened| {
        let sizes = weigh(rows, whitened);
        sizes * rows.mask() / rows.mask().select(rows.spread(rows.sum(sizes)), 1.0)
    })
}

/// `weigh` gives the weights themselves.
fn weighed(gram: &Gram, cx: &Context, weigh: impl Fn(&TokenRows, Var) -> Var) -> Gram {
    let Some(rows) = token_rows(gram, cx) else { return *gram };
    let (factor, residual) = residual_variances(gram, cx);
    let weights = weigh(&rows, factor.solve_lower_rows(gram.ti()));

    let (ti, unexplained) = (rows.sum(gram.ti() * weights), rows.sum(residual * weights.square()));
    let whitened = factor.solve_lower_rows(ti);
    let joint = cx.is_joint().then(|| whitened.dot(whitened.t()) + unexplained.on_diagonal((ti.rows(), ti.rows())));
    Gram::new(gram.ii(), ti, whitened.square().row_sums() + unexplained).with_joint(joint)
}
