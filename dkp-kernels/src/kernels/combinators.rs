//! Sums, products and scalings of kernels.

use dkp_core::{Context, Kernel, Pair, Var};
use serde::{Deserialize, Serialize};

/// k = Σᵢ kᵢ. The parameters of each term go under `terms.0`, `terms.1` and so on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sum {
    terms: Vec<Box<dyn Kernel>>,
}

/// k = Πᵢ kᵢ. The parameters of each factor go under `factors.0`, `factors.1` and so on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Product {
    factors: Vec<Box<dyn Kernel>>,
}

/// k = s² k′, with s² learned. The parameters of k′ go under `kernel`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scaled {
    variance: f64,
    kernel: Box<dyn Kernel>,
}

/// Combines any kernel with others.
///
/// ```
/// use dkp_kernels::{Combine, Linear, Matern, WhiteNoise};
///
/// let kernel = Matern::new().times(Linear::new()).plus(WhiteNoise::new());
/// ```
pub trait Combine: Into<Box<dyn Kernel>> {
    /// The sum of the two.
    fn plus(self, other: impl Into<Box<dyn Kernel>>) -> Sum {
        Sum { terms: vec![self.into(), other.into()] }
    }

    /// The product of the two.
    fn times(self, other: impl Into<Box<dyn Kernel>>) -> Product {
        Product { factors: vec![self.into(), other.into()] }
    }

    /// This kernel times a learned variance that starts at `variance`.
    fn scaled(self, variance: f64) -> Scaled {
        Scaled { variance, kernel: self.into() }
    }
}

impl<K: Into<Box<dyn Kernel>>> Combine for K {}

fn parts(name: &str, kernels: &[Box<dyn Kernel>], pair: &Pair, cx: &Context) -> Vec<Var> {
    cx.require(!kernels.is_empty(), format_args!("`{name}` needs at least one kernel"));
    kernels
        .iter()
        .enumerate()
        .map(|(index, kernel)| cx.scope(&format!("{name}.{index}"), |cx| kernel.eval(pair, cx)))
        .collect()
}

#[typetag::serde(name = "sum")]
impl Kernel for Sum {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        parts("terms", &self.terms, pair, cx).into_iter().sum()
    }
}

#[typetag::serde(name = "product")]
impl Kernel for Product {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        // Only the product of their variances would have units.
        cx.without_units(|cx| parts("factors", &self.factors, pair, cx))
            .into_iter()
            .fold(Var::scalar(1.0), |product, factor| product * factor)
    }
}

#[typetag::serde(name = "scaled")]
impl Kernel for Scaled {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        cx.without_units(|cx| cx.scope("kernel", |cx| self.kernel.eval(pair, cx))) * cx.variance(self.variance)
    }

    fn is_linear(&self) -> bool {
        self.kernel.is_linear()
    }
}
