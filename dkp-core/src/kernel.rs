//! Kernels: element-wise functions of a Gram matrix.

use crate::{Context, Gram, Var};
use dyn_clone::DynClone;
use std::fmt::Debug;

/// A covariance that depends on two points only through their inner products.
///
/// Write one expression; the framework applies it to every block, fuses it and differentiates it.
///
/// ```
/// use dkp_core::{Context, Kernel, Pair, Var};
///
/// /// k = 1 / (1 + d² / ℓ²)
/// #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
/// struct Cauchy {}
///
/// #[typetag::serde(name = "cauchy")]
/// impl Kernel for Cauchy {
///     fn eval(&self, pair: &Pair, cx: &Context) -> Var {
///         1.0 / (1.0 + pair.sq_dist() / cx.positive("lengthscale", 1.0).square())
///     }
/// }
///
/// dkp_core::conformance::check_kernel(&Cauchy {})?;
/// # Ok::<(), dkp_core::conformance::Violation>(())
/// ```
#[typetag::serde(tag = "type")]
pub trait Kernel: Debug + DynClone + Send + Sync {
    /// k(x, y), entry by entry.
    fn eval(&self, pair: &Pair, cx: &Context) -> Var;

    /// Whether k is a multiple of x·y, so that a sum of Gram matrices gives a sum of functions.
    fn is_linear(&self) -> bool {
        false
    }

    /// Whether k is x·y itself, so that the variances in a sum of Gram matrices are those of the functions.
    fn is_identity(&self) -> bool {
        false
    }
}

crate::boxed_component!(Kernel);

/// Added to a squared norm before its root is taken or divided by.
const TINY: f64 = 1e-20;

/// The inner products of the pairs of points (x, y) in one block of a Gram matrix.
///
/// Every quantity here has finite values and gradients at duplicate, parallel and zero points.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    xy: Var,
    xx: Var,
    yy: Var,
    block: Block,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Block {
    /// A set of points against itself.
    Square,
    /// Two different sets.
    Cross,
    /// Each point against itself alone.
    Diagonal,
}

impl Pair {
    /// The pairs of two different sets of points, from their inner products.
    pub fn between(xy: Var, xx: Var, yy: Var) -> Self {
        Self { xy, xx, yy, block: Block::Cross }
    }

    /// x · y
    pub fn xy(&self) -> Var {
        self.xy
    }

    /// x · x
    pub fn xx(&self) -> Var {
        self.xx
    }

    /// y · y
    pub fn yy(&self) -> Var {
        self.yy
    }

    /// d² = |x − y|², never below zero.
    pub fn sq_dist(&self) -> Var {
        match self.block {
            Block::Diagonal => Var::scalar(0.0),
            _ => (self.xx + self.yy + self.xy * -2.0).guard(0.0, f64::INFINITY),
        }
    }

    /// d = |x − y|, with a gradient of zero where d = 0.
    pub fn distance(&self) -> Var {
        let (squared, distance) = (self.sq_dist(), self.sq_dist().sqrt());
        squared.with_slope(distance, distance.select(0.5 / distance, 0.0))
    }

    /// n = |x| |y|
    pub fn norm(&self) -> Var {
        match self.block {
            Block::Diagonal => self.xx + TINY,
            _ => (self.xx + TINY).sqrt() * (self.yy + TINY).sqrt(),
        }
    }

    /// ρ = x · y / n, within ±1; zero if either point is.
    pub fn cosine(&self) -> Var {
        let cosine = (self.xy / (self.xx + TINY).sqrt() / (self.yy + TINY).sqrt()).guard(-1.0, 1.0);
        match self.block {
            Block::Diagonal => Var::scalar(1.0),
            _ => self.same_point().select(1.0, cosine),
        }
    }

    /// θ = acos ρ, with a gradient of zero where the points are parallel.
    pub fn angle(&self) -> Var {
        let cosine = self.cosine();
        let sine_squared = 1.0 - cosine.square();
        cosine.with_slope(cosine.acos(), sine_squared.select(-1.0 / sine_squared.sqrt(), 0.0))
    }

    /// One where x and y are the very same point, and zero elsewhere, even between equal ones.
    pub fn same_point(&self) -> Var {
        match self.block {
            Block::Square => Var::identity(self.xy.rows()),
            Block::Cross => Var::scalar(0.0),
            Block::Diagonal => Var::scalar(1.0),
        }
    }
}

impl Gram {
    /// The kernel matrix K(G). The kernel's parameters go under `kernel`.
    pub fn apply(&self, kernel: &dyn Kernel, cx: &Context) -> Self {
        cx.scope("kernel", |cx| {
            let block = |xy: Var, xx, yy, block| kernel.eval(&Pair { xy, xx, yy, block }, cx).broadcast(xy.shape());
            let square = |xy: Var| block(xy, xy.diagonal(), xy.diagonal().t(), Block::Square);
            let ii = cx.with_distinct_penalties(|_| square(self.ii()));
            cx.without_penalties(|cx| {
                let ti = block(self.ti(), self.tt(), self.ii().diagonal().t(), Block::Cross);
                let tt = block(self.tt(), self.tt(), self.tt(), Block::Diagonal);
                cx.expose(Self::new(ii, ti, tt).with_joint(self.joint().map(square)).with_layout(self.layout()))
            })
        })
    }
}
