//! Noise on whole rows, in training.

use dkp_core::{Context, Gram, Layer};

dkp_core::settings! {
    /// In training, each data row's features are multiplied by 1 + σ ε, with ε ~ N(0, 1) and σ fixed. In prediction it does
    /// nothing.
    ///
    /// It has the moments of dropping each row with probability σ² / (1 + σ²). Before a graph convolution, it keeps a node's
    /// prediction from resting on a few of its neighbours.
    pub struct Dropout {
        /// Sets σ.
        deviation: f64 = 1.0,
    }
}

#[typetag::serde(name = "dropout")]
impl Layer for Dropout {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let deviation = self.deviation;
        cx.require(
            (0.0..f64::INFINITY).contains(&deviation),
            format_args!("`deviation` must be at least 0, not {deviation}"),
        );
        if !cx.is_training() {
            return *gram;
        }
        let scale = cx.row_normal("scale", (gram.rows(), 1)) * deviation + 1.0;
        Gram::new(gram.ii(), gram.ti() * scale, gram.tt() * scale.square()).with_layout(gram.layout())
    }
}
