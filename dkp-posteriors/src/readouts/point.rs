//! The read-out with no doubt about its inducing values.

use dkp_core::{Conditional, Constraint, Context, Latent, Readout, Task, Var};

dkp_core::settings! {
    /// f = U w, for learned whitened inducing values w with the penalty `strength` |w|² / 2.
    ///
    /// Training takes f as certain. A prediction has the variance S that the inducing points leave, and no more, so such a model is to be
    /// calibrated on held-out rows.
    pub struct PointValues {
        /// Sets the strength of the penalty. At one it is the prior.
        strength: f64 = 1.0,
        /// Sets the chance that a row loses an inducing point in a training step.
        dropout: f64 = 0.0,
    }
}

#[typetag::serde(name = "dkp.point-values")]
impl Readout for PointValues {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let (whitened, size) = (kernel.whitened(), kernel.kernel().size());
        let values = cx.parameter("values", Constraint::Real, Var::full((size, task.width()), 0.0));
        cx.penalise(values.square().sum() * (0.5 * cx.positive_setting("strength", self.strength)));
        let kept = cx.dropout("kept", whitened.shape(), self.dropout);
        if cx.is_training() && !cx.is_joint() {
            return Latent::new((whitened * kept).dot(values), Var::scalar(0.0));
        }
        kernel.latent(values, Var::full((size, 1), 0.0), cx)
    }
}
