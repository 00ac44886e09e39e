//! The input layer for wide, sparse rows such as word counts.

use dkp_core::{Constraint, Context, Gram, Input, Var, limits};

dkp_core::settings! {
    /// G₀ = x·y / (|x| |y|): the cosines between the rows, and zero for a row of zeros.
    ///
    /// It has no lengthscales, of which a few labelled rows could not fit thousands. The inducing points start on training
    /// rows.
    pub struct Directions {
        /// Sets the number of inducing points.
        inducing: usize = 100,
        /// Sets how fast they move: each is its parameter times this over √N₀. Zero fixes them.
        step: f64 = 1.0,
    }
}

#[typetag::serde(name = "directions")]
impl Input for Directions {
    fn forward(&self, batch: Var, cx: &Context) -> Gram {
        let inverse_length = |points: Var| 1.0 / (points.square().row_sums() + 1e-12).sqrt();
        let start = cx.start_inputs(cx.size("inducing", self.inducing, limits::INDUCING));
        let start = start * inverse_length(start);
        cx.require(
            (0.0..f64::INFINITY).contains(&self.step),
            format_args!("`step` must be at least 0, not {}", self.step),
        );
        let inducing = if self.step > 0.0 {
            cx.parameter("inducing", Constraint::Real, start * ((batch.cols() as f64).sqrt() / self.step))
        } else {
            cx.fixed("inducing", start)
        };
        // The rows are scaled after the product, where they are far narrower.
        let (inducing, scale) = (inducing * inverse_length(inducing), inverse_length(batch));
        let raw = Gram::from_features(inducing, batch, cx);
        Gram::new(raw.ii(), raw.ti() * scale, raw.tt() * scale.square())
            .with_joint(raw.joint().map(|block| block * scale * scale.t()))
            .with_layout(cx.layout_of_rows())
    }
}
