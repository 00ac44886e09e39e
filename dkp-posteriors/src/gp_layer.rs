//! The hidden layer of a deep Gaussian process.

use crate::GlobalInducing;
use dkp_core::{Conditional, Context, Gram, Kernel, Layer, Var, limits};
use serde::{Deserialize, Serialize};

/// G = F Fᵀ / ν, where each of the ν columns of F is a GP with a [`GlobalInducing`] posterior.
///
/// The prior over G is that of a [`Wishart`](crate::Wishart) layer; only the posterior, over features, differs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GpLayer {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    width: Option<usize>,
    kernel: Box<dyn Kernel>,
}

impl GpLayer {
    /// A layer with as many features as the data have input columns.
    pub fn new(kernel: impl Into<Box<dyn Kernel>>) -> Self {
        Self { width: None, kernel: kernel.into() }
    }

    /// Sets the number of features, ν.
    #[must_use]
    pub fn width(self, width: usize) -> Self {
        Self { width: Some(width), ..self }
    }
}

#[typetag::serde(name = "gp")]
impl Layer for GpLayer {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        cx.require(!cx.conditions_on_rows(), "the `sites` read-out takes no `gp` layer; use a `hidden` one");
        let (size, inputs) = (gram.size(), cx.signature().inputs());
        let width = cx.size("width", self.width.unwrap_or(inputs), limits::WIDTH);
        let kernel = Conditional::new(&gram.apply(&*self.kernel, cx), cx);
        let whitened = if cx.is_prior() {
            cx.unknown(|cx| cx.normal("inducing", (size, width)))
        } else {
            // The pseudo-targets start as the inducing inputs, so that the layer starts near the identity map.
            let start = input_features(size, width, cx);
            let posterior = cx.scope("posterior", |cx| GlobalInducing::new().posterior(kernel.factor(), start, cx));
            cx.penalise(posterior.divergence());
            cx.gaussian_draw("inducing", posterior.mean, posterior.root)
        };
        let rows = kernel.whitened().dot(whitened) + kernel.scatter("rows", width, cx);
        let root = (width as f64).sqrt();
        Gram::from_features(kernel.factor().dot(whitened) / root, rows / root, cx).with_layout(gram.layout())
    }
}

/// The inputs on which the inducing points start, with columns repeated or added up to make `width` of them.
pub(crate) fn input_features(size: usize, width: usize, cx: &Context) -> Var {
    let inputs = cx.signature().inputs();
    let share = 1.0 / (inputs.div_ceil(width) as f64).sqrt();
    let copies = Var::from_fn((inputs, width), |input, feature| f64::from(input % width == feature % inputs) * share);
    cx.start_inputs(size).dot(copies)
}
