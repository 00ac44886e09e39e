//! The product of Gram matrices.

use dkp_core::{ChosenColumns, Context, Gram, ModelNode};

dkp_core::settings! {
    /// G = Πₖ Gₖ, entry by entry: an interaction, such as a season whose shape drifts over the years.
    pub struct Product {}
}

#[typetag::serde(name = "dkp.product")]
impl ModelNode for Product {
    fn forward(&self, from: &[Gram], _columns: &ChosenColumns, _cx: &Context) -> Gram {
        from[1..].iter().fold(from[0], |product, factor| product.zip(factor, |a, b| a * b))
    }
}
