//! A deep kernel machine's layer of finite width.

use dkp_core::{Conditional, Constraint, Context, Gram, Kernel, Layer, limits};
use serde::{Deserialize, Serialize};

/// G = F Fᵀ / ν + S, with F = U V for a learned P×ν matrix V, and the penalty `strength` |V|² / 2.
///
/// With a strength of one, that is the mode of a [`Wishart`](crate::Wishart) layer's features. It takes no factorisation of G, and so has
/// quick steps. In training, each row loses some of its whitened inducing points U at random, so that it leans on none of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LowRank {
    width: usize,
    #[serde(default = "one")]
    strength: f64,
    #[serde(default)]
    dropout: f64,
    kernel: Box<dyn Kernel>,
}

fn one() -> f64 {
    1.0
}

impl LowRank {
    /// The layer of `width` features ν, with a strength of one and no dropout.
    pub fn new(kernel: impl Into<Box<dyn Kernel>>, width: usize) -> Self {
        Self { width, strength: one(), dropout: 0.0, kernel: kernel.into() }
    }

    /// Sets the strength of the penalty.
    #[must_use]
    pub fn strength(self, strength: f64) -> Self {
        Self { strength, ..self }
    }

    /// Sets the chance that a row loses an inducing point in a training step.
    #[must_use]
    pub fn dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }
}

#[typetag::serde(name = "dkp.low-rank")]
impl Layer for LowRank {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        cx.require(!cx.conditions_on_rows(), "the `sites` read-out takes no `low-rank` layer; use a `hidden` one");
        let shape = (gram.size(), cx.size("width", self.width, limits::WIDTH));
        let kernel = Conditional::new(&gram.apply(&*self.kernel, cx), cx);
        let values = cx.parameter("values", Constraint::Real, cx.normal("values", shape));
        cx.penalise(values.square().sum() * (0.5 * cx.positive_setting("strength", self.strength)));

        let (whitened, values) = (kernel.whitened(), values / (shape.1 as f64).sqrt());
        let rows = (whitened * cx.dropout("kept", whitened.shape(), self.dropout)).dot(values);
        Gram::from_features(kernel.factor().dot(values), rows, cx)
            .add_to_rows(kernel.residual(), kernel.joint_residual())
            .with_layout(gram.layout())
    }
}
