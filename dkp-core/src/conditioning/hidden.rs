//! A hidden layer under a read-out that conditions on training rows.

use crate::hidden::draw;
use crate::{ApproxPosterior, Context, Gram, Kernel, LayerPrior, Var};

/// The share of the mean diagonal that is added to K_zz. It only drops directions in which features barely vary.
const RIDGE: f64 = 1e-4;

impl Gram {
    /// G = H Hᵀ, with the features H = K_·z K_zz⁻¹ F, where F Fᵀ is the draw at the first `own` inducing rows z.
    ///
    /// The layer is then the same function whichever training rows come with it.
    pub(crate) fn interpolated(
        &self,
        own: usize,
        kernel: Option<&dyn Kernel>,
        prior: &dyn LayerPrior,
        posterior: &dyn ApproxPosterior,
        cx: &Context,
    ) -> Self {
        let message = "under this read-out, a hidden layer needs inducing rows of its own; give the model `inducing`";
        if !cx.require(own > 0, message) {
            return *self;
        }
        let apply = |gram: Self| kernel.map_or(gram, |kernel| gram.apply(kernel, cx));
        let at_rows = apply(self.leading(own));
        let inducing_as_rows = Self::new(self.leading(own).ii(), self.ii().columns(0..own), self.ii().diagonal());
        let at_inducing = cx.without_penalties(|_| apply(inducing_as_rows));

        let ridge = (at_rows.ii().diagonal().mean() + f64::EPSILON) * RIDGE;
        let mean = at_rows.ii() + Var::identity(own) * ridge;
        let factor = mean.cholesky();
        let features = draw(prior, posterior, mean, factor, cx).factor();
        let weights = factor.solve_lower_transposed(factor.solve_lower(features));
        Self::from_features(at_inducing.ti().dot(weights), at_rows.ti().dot(weights), cx).with_layout(self.layout())
    }
}
