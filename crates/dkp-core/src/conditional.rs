//! What a kernel matrix says of the data rows, given the inducing points.

use crate::engine::Mode;
use crate::{Context, Gram, Latent, Var};
use dkp_tensor::Axis;

/// The least that jitter is relative to, for a kernel whose diagonal is all zero.
const SMALLEST_SCALE: f64 = 1e-8;
/// The residual is a difference, which rounding can take below zero.
const SMALLEST_RESIDUAL: f64 = 1e-16;

/// L = chol(K_ii), U = K_ti L⁻ᵀ and S = K_tt − U Uᵀ, for a kernel matrix K with jitter on its diagonal.
///
/// A function with values u at the inducing points has f | u ~ N(U L⁻¹ u, S) at the rows.
#[derive(Clone, Copy, Debug)]
pub struct Conditional {
    kernel: Gram,
    factor: Var,
    whitened: Var,
    residual: Var,
    joint_residual: Option<Var>,
}

impl Conditional {
    /// Adds jitter, relative to the mean of the inducing diagonal, and factorises.
    pub fn new(kernel: &Gram, cx: &Context) -> Self {
        cx.require(kernel.joint().is_some() == cx.is_joint(), "a layer dropped the joint block; see Gram::with_joint");
        let jitter = (kernel.ii().diagonal().mean() + SMALLEST_SCALE) * cx.signature().jitter();
        let on_diagonal = |block: Var| block + jitter.broadcast(block.shape()).only_diagonal();
        let kernel = Gram::new(on_diagonal(kernel.ii()), kernel.ti(), kernel.tt() + jitter)
            .with_joint(kernel.joint().map(on_diagonal))
            .with_layout(kernel.layout());
        let factor = kernel.ii().cholesky();
        let whitened = factor.solve_lower_rows(kernel.ti());
        let residual = (kernel.tt() - whitened.square().row_sums()).max(SMALLEST_RESIDUAL);
        let joint_residual = kernel.joint().map(|block| block - whitened.dot(whitened.t()));
        Self { kernel, factor, whitened, residual, joint_residual }
    }

    /// K, with its jitter.
    pub fn kernel(&self) -> &Gram {
        &self.kernel
    }

    /// L, P×P.
    pub fn factor(&self) -> Var {
        self.factor
    }

    /// U, R×P.
    pub fn whitened(&self) -> Var {
        self.whitened
    }

    /// The diagonal of S, R×1.
    pub fn residual(&self) -> Var {
        self.residual
    }

    /// All of S, when rows are drawn jointly.
    pub fn joint_residual(&self) -> Option<Var> {
        self.joint_residual
    }

    /// K_ti K_ii⁻¹ u: the mean at the rows of functions whose inducing values are the columns of `values`.
    pub fn interpolate(&self, values: Var) -> Var {
        self.whitened.dot(self.factor.solve_lower(values))
    }

    /// S^½ Ξ: `columns` independent draws of what the inducing points leave undetermined.
    pub fn scatter(&self, name: &str, columns: usize, cx: &Context) -> Var {
        let noise = cx.row_normal(name, (self.kernel.rows(), columns));
        self.joint_residual.map_or_else(|| self.residual.sqrt() * noise, |residual| residual.cholesky().dot(noise))
    }

    /// The functions at the rows, when each column of L⁻¹u is Gaussian with that column of `mean` (P×C) as its mean and
    /// `root` `root`ᵀ as its covariance.
    ///
    /// u is integrated out, except when rows are drawn jointly, where the result is a draw with no variance.
    pub fn latent(&self, mean: Var, root: Var, cx: &Context) -> Latent {
        let (centre, count, spread) = (self.whitened.dot(mean), mean.cols(), self.whitened.dot(root));
        if cx.mode() == Mode::Joint {
            let drawn = self.whitened.dot(mean + offset(mean, root, cx)) + self.scatter("rows", count, cx);
            return Latent::new(drawn, Var::scalar(0.0));
        }
        let mut latent = Latent::new(centre, self.residual + spread.square().row_sums());
        let shared = self.joint_residual.map(|residual| residual + spread.dot(spread.t()));
        latent.covariances = shared.and_then(|shared| std::iter::repeat_n(shared, count).reduce(Var::beside));
        latent
    }

    /// [`latent`](Self::latent), but in training a model that is random anyway, u is an antithetic pair of draws. That is
    /// much cheaper, and its gradients are noisier.
    pub fn drawn_latent(&self, mean: Var, root: Var, cx: &Context) -> Latent {
        if !cx.is_training() || !self.factor.axes().contains(Axis::Draw) {
            return self.latent(mean, root, cx);
        }
        let (offset, count) = (offset(mean, root, cx), mean.cols());
        let pair = self.whitened.dot((mean + offset).beside(mean - offset));
        let mut latent = Latent::new(pair.columns(0..count), self.residual);
        latent.mirrored = Some(pair.columns(count..2 * count));
        latent
    }
}

fn offset(mean: Var, root: Var, cx: &Context) -> Var {
    root.dot(cx.normal("inducing", (root.cols(), mean.cols())))
}
