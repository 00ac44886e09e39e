//! The sum of Gram matrices.

use dkp_core::{ChosenColumns, Context, Gram, ModelNode};

dkp_core::settings! {
    /// G = Σₖ Gₖ. Under a linear output kernel, f is then a sum of independent functions, one for each term.
    ///
    /// It has no weights, since each term has a scale of its own.
    pub struct Sum {}
}

#[typetag::serde(name = "dkp.sum")]
impl ModelNode for Sum {
    fn forward(&self, from: &[Gram], _columns: &ChosenColumns, _cx: &Context) -> Gram {
        from[1..].iter().fold(from[0], |sum, term| sum.zip(term, |a, b| a + b))
    }

    fn is_sum(&self) -> bool {
        true
    }
}
