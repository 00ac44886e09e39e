//! The infinitely wide layer.

use dkp_core::{Context, Gram, Kernel, Layer};
use serde::{Deserialize, Serialize};

/// G = K(G_previous): a layer of an NNGP, which learns its kernel's settings but no representation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fixed {
    kernel: Box<dyn Kernel>,
}

impl Fixed {
    /// A layer that applies `kernel`.
    pub fn new(kernel: impl Into<Box<dyn Kernel>>) -> Self {
        Self { kernel: kernel.into() }
    }
}

#[typetag::serde(name = "fixed")]
impl Layer for Fixed {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        gram.apply(&*self.kernel, cx)
    }
}
