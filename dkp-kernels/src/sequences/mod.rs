//! The input and the layers for sequences.
//!
//! Inducing points have no position. What they leave undetermined is taken as independent from one token to the next.

mod attention;
mod convolution;
mod other_columns;
mod pooling;
mod tokens;

pub use attention::Attention;
pub use convolution::SequenceConvolution;
pub use other_columns::OtherColumns;
pub use pooling::{AttentionPool, LastToken, MeanPool, SumPool};
pub use tokens::Tokens;

use dkp_core::{Context, Gram, TokenRows};

/// The rows of `gram`, or `None` after refusing the model.
pub(crate) fn token_rows(gram: &Gram, cx: &Context) -> Option<TokenRows> {
    let rows = gram.layout().token_columns().and_then(|_| cx.token_rows());
    cx.require(rows.is_some(), "this layer needs sequences; put it after the `tokens` input and before any pooling");
    rows
}
