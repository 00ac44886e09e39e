//! Skip connections. A weighted sum of Gram matrices is the Gram matrix of their features side by side.

use dkp_core::{Context, Gram, Layer, Var};
use serde::{Deserialize, Serialize};

/// G = w shortcut(G_previous) + (1 − w) block(G_previous), with the share w learned. The shortcut is the identity,
/// unless the block changes the inducing points or the positions, and then it must change them alike.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Residual {
    share: f64,
    layers: Vec<Box<dyn Layer>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shortcut: Vec<Box<dyn Layer>>,
}

impl Default for Residual {
    fn default() -> Self {
        Self { share: 0.5, layers: Vec::new(), shortcut: Vec::new() }
    }
}

impl Residual {
    /// A skip connection round `layer`, with a share that starts at one half.
    pub fn new(layer: impl Into<Box<dyn Layer>>) -> Self {
        Self::default().then(layer)
    }

    /// Adds a further layer inside the block.
    #[must_use]
    pub fn then(mut self, layer: impl Into<Box<dyn Layer>>) -> Self {
        self.layers.push(layer.into());
        self
    }

    /// Adds a layer to the shortcut.
    #[must_use]
    pub fn shortcut(mut self, layer: impl Into<Box<dyn Layer>>) -> Self {
        self.shortcut.push(layer.into());
        self
    }

    /// Sets where w starts.
    #[must_use]
    pub fn share(self, share: f64) -> Self {
        Self { share, ..self }
    }
}

#[typetag::serde(name = "residual")]
impl Layer for Residual {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let skipped = cx.scope("shortcut", |cx| gram.through(&self.shortcut, cx));
        blend(&skipped, &gram.through(&self.layers, cx), cx.share("share", self.share))
    }
}

dkp_core::settings! {
    /// G = w G₀ + (1 − w) G_previous, with G₀ the model's first Gram matrix and the share w learned.
    pub struct InputSkip {
        /// Sets where w starts.
        share: f64 = 0.5,
    }
}

#[typetag::serde(name = "input-skip")]
impl Layer for InputSkip {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        cx.require(cx.input_gram().is_some(), "a skip to the input can only come after the input");
        blend(&cx.input_gram().unwrap_or(*gram), gram, cx.share("share", self.share))
    }
}

fn blend(skipped: &Gram, computed: &Gram, share: Var) -> Gram {
    skipped.zip(computed, |skipped, computed| skipped * share + computed * (1.0 - share))
}
