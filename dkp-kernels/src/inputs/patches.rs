//! The input layer for images.

use crate::Convolution;
use dkp_core::{Context, Gram, Input, Layer, Layout, Signature, Var};

dkp_core::settings! {
    /// The inner products of an image's square patches with learned inducing patches, over the number of values in one.
    ///
    /// It is a [`Convolution`] of the pixels, with one old inducing point for each channel.
    pub struct Patches {
        /// Sets the number of inducing patches.
        inducing: usize = 32,
        /// Sets the side of a patch.
        side: usize = 3,
        /// Sets the distance between the patches.
        stride: usize = 1,
    }
}

#[typetag::serde(name = "patches")]
impl Input for Patches {
    fn forward(&self, batch: Var, cx: &Context) -> Gram {
        let layout = cx.layout();
        let positions = if let Layout::Image { height, width } = layout { height.saturating_mul(width) } else { 0 };
        let are_images = positions > 0 && batch.cols().is_multiple_of(positions);
        if !cx.require(are_images, "patches are cut from images, which these data are not; use the `ard` input") {
            return Gram::from_features(batch, batch, cx);
        }
        let channels = batch.cols() / positions;
        let (pixels, share) = (batch.reshape((batch.rows() * positions, channels)), 1.0 / channels as f64);
        let gram = Gram::new(Var::identity(channels), pixels * share.sqrt(), pixels.square().row_sums() * share);
        Convolution::new()
            .inducing(self.inducing)
            .side(self.side)
            .stride(self.stride)
            .forward(&gram.with_layout(layout), cx)
    }

    fn example(&self) -> Signature {
        Signature::new(32 * 32, 1, 10).with_layout(Layout::Image { height: 32, width: 32 })
    }
}
