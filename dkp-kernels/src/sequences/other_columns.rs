//! What a table says of each sequence, beside its tokens.

use dkp_core::{Constraint, Context, Gram, Layer, Layout, Var};

/// The length at which the feature of a sequence's length is zero.
const USUAL_LENGTH: f64 = 30.0;

dkp_core::settings! {
    /// G′ = G + X̃ X̃ᵀ / N, for pooled sequences. X̃ holds the table's N − 1 other inputs and the logarithm of the
    /// sequence's length, which pooling has lost, each times a learned scale. The inducing points learn their own values
    /// of those.
    pub struct OtherColumns {
        /// Sets where each scale starts.
        scale: f64 = 0.5,
    }
}

#[typetag::serde(name = "dkp.other-columns")]
impl Layer for OtherColumns {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let Some(rows) = cx.token_rows().filter(|_| gram.layout() == Layout::Points) else {
            cx.require(false, "this layer needs a row for each sequence; put it after the pooling");
            return *gram;
        };
        let length = (rows.lengths() / USUAL_LENGTH).ln();
        let columns = rows.other_columns(cx).map_or(length, |others| others.beside(length));
        let count = columns.cols();
        let scales =
            cx.parameter("scales", Constraint::Positive, Var::full((1, count), self.scale)) / (count as f64).sqrt();
        let inducing = cx.parameter("inducing", Constraint::Real, cx.normal("inducing", (gram.size(), count)));
        gram.zip(&Gram::from_features(inducing * scales, columns * scales, cx), |pooled, other| pooled + other)
    }
}
