//! The traits of the parts that make Gram matrices.

use crate::engine::Signature;
use crate::{Context, Gram, Var};
use dyn_clone::DynClone;
use std::fmt::Debug;

/// Turns a batch into the first Gram matrix, and owns the first inducing points.
#[typetag::serde(tag = "type")]
pub trait Input: Debug + DynClone + Send + Sync {
    /// The Gram matrix of the inducing points and of `batch`, which has one preprocessed item a row.
    fn forward(&self, batch: Var, cx: &Context) -> Gram;

    /// The shape of some data that this accepts, on which a model is tried out when it is built.
    fn example(&self) -> Signature {
        Signature::new(3, 1, 10)
    }
}

/// Maps one Gram matrix to the next. A layer with a prior reports its KL through [`Context::penalise`].
#[typetag::serde(tag = "type")]
pub trait Layer: Debug + DynClone + Send + Sync {
    /// The next Gram matrix.
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram;

    /// Whether it adds up several rows, so that its model's target is not [centred](crate::Model::target_scaling).
    fn adds_up(&self) -> bool {
        false
    }
}

crate::boxed_component!(Input);
crate::boxed_component!(Layer);

impl Gram {
    /// Applies `layers` in turn. The parameters of each go under `layers.0`, `layers.1` and so on.
    pub fn through(&self, layers: &[Box<dyn Layer>], cx: &Context) -> Self {
        let mut gram = *self;
        // A wrapper and the first layer inside it count as one, so that the limit is one on depth.
        let is_nested = cx.has_layers();
        for (index, layer) in
            layers.iter().enumerate().take_while(|&(index, _)| (is_nested && index == 0) || cx.count_layer())
        {
            gram =
                cx.scope(&format!("layers.{index}"), |cx| cx.expose(cx.without_units(|cx| layer.forward(&gram, cx))));
        }
        gram
    }
}
