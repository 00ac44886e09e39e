//! Layers that mix the positions of an image.

use dkp_core::{Constraint, Context, Gram, Layer, Layout, Var, Window, limits};

dkp_core::settings! {
    /// ii′ = (1/D) Σ_d C_d ii C_dᵀ, ti′\[r\] = (1/D) Σ_d ti\[r + d\] C_dᵀ and tt′\[r\] = (1/D) Σ_d tt\[r + d\], over the D
    /// taps of a square filter: the Gram matrix of each patch's features side by side.
    ///
    /// Inducing points have no position, so each tap has a learned matrix C_d that mixes the old ones into the new. The
    /// parameter `taps.d` is √P C_dᵀ, for P old points.
    pub struct Convolution {
        /// Sets the number of inducing points in the result.
        inducing: usize = 32,
        /// Sets the side of the filter.
        side: usize = 3,
        /// Sets the distance between the patches.
        stride: usize = 1,
        /// Sets whether the image has a border of zeros, half as wide as the filter.
        padded: bool = true,
    }
}

#[typetag::serde(name = "convolution")]
impl Layer for Convolution {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let Some(image) = image_size(gram, cx) else { return *gram };
        let padding = if self.padded { self.side / 2 } else { 0 };
        let Some(window) = Window::new(image, (self.side, self.side), self.stride, padding) else {
            let (Self { side, stride, .. }, (height, width)) = (self, image);
            cx.require(
                false,
                format_args!("a filter of side {side} and stride {stride} does not suit a {height}×{width} image"),
            );
            return *gram;
        };
        let (height, width) = window.output();
        mix(gram, window, self.inducing, cx).with_layout(Layout::Image { height, width })
    }
}

dkp_core::settings! {
    /// A [`Convolution`] whose filter is the whole image, so that each image becomes one row and keeps its positions apart.
    pub struct Flatten {
        /// Sets the number of inducing points in the result.
        inducing: usize = 64,
    }
}

#[typetag::serde(name = "flatten")]
impl Layer for Flatten {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let window = image_size(gram, cx).and_then(|image| Window::new(image, image, 1, 0));
        window.map_or(*gram, |window| mix(gram, window, self.inducing, cx))
    }
}

/// The height and width of the images, or `None` after refusing the model.
pub(super) fn image_size(gram: &Gram, cx: &Context) -> Option<(usize, usize)> {
    cx.require(
        !cx.is_joint(),
        "images cannot be drawn jointly, as that needs every pair of their positions; use `predict`",
    );
    let size = if let Layout::Image { height, width } = gram.layout() { Some((height, width)) } else { None };
    cx.require(size.is_some(), "this layer needs images; put it after the `patches` input and before any pooling");
    size
}

fn mix(gram: &Gram, window: Window, inducing: usize, cx: &Context) -> Gram {
    let (count, limit) = (window.taps(), limits::TAPS);
    if !cx
        .require(count <= limit, format_args!("a filter has at most {limit} positions, not {count}; use strides first"))
    {
        return *gram;
    }
    let (shape, share) = ((gram.size(), cx.size("inducing", inducing, limits::INDUCING)), 1.0 / count as f64);
    let tap = |index| {
        let name = format!("taps.{index}");
        cx.parameter(&name, Constraint::Real, cx.normal(&name, shape))
    };
    let taps: Vec<Var> = (0..count).map(tap).collect();
    // The scales go on the Gram matrix, where they fuse with the kernel, so that the taps need no scaled copy.
    let (size, ii) = (gram.size() as f64, gram.ii());
    let mixed: Var = taps.iter().map(|&tap| tap.t().dot(ii.dot(tap)).lower()).sum();
    Gram::new(
        mixed.broadcast((shape.1, shape.1)).mirror_lower() * (share / size),
        (gram.ti() * (share / size.sqrt())).convolve(window, &taps),
        gram.tt().convolve(window, &vec![Var::scalar(share); count]),
    )
}
