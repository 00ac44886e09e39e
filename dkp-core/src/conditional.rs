//! What a kernel matrix says of the data rows, given the inducing points.

use crate::engine::{Mode, Sampled};
use crate::{Context, Gram, Latent, Task, Var};
use dkp_tensor::Axis;
use std::f64::consts::TAU;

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
        let needs_joint = cx.is_joint() && kernel.layout().token_columns().is_none();
        cx.require(kernel.joint().is_some() == needs_joint, "a layer dropped the joint block; see Gram::with_joint");
        let scale = kernel.ii().diagonal().mean() + SMALLEST_SCALE;
        let (of_inducing, of_rows) = (scale * cx.signature().jitter(), scale * cx.signature().row_jitter());
        let on_diagonal = |block: Var, jitter: Var| block + jitter.broadcast(block.shape()).only_diagonal();
        let kernel = Gram::new(on_diagonal(kernel.ii(), of_inducing), kernel.ti(), kernel.tt() + of_rows)
            .with_joint(kernel.joint().map(|block| on_diagonal(block, of_rows)))
            .with_layout(kernel.layout());
        Self::with_no_jitter(kernel, cx)
    }

    /// That of a kernel matrix which has its jitter already.
    pub(crate) fn with_no_jitter(kernel: Gram, cx: &Context) -> Self {
        let factor = kernel.ii().cholesky();
        if cx.is_density() && kernel.rows() == kernel.size() {
            let residual = Var::full((kernel.rows(), 1), SMALLEST_RESIDUAL);
            return Self { kernel, factor, whitened: factor, residual, joint_residual: None };
        }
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
        if cx.is_frozen() {
            return noise;
        }
        self.joint_residual.map_or_else(|| self.residual.sqrt() * noise, |residual| residual.cholesky().dot(noise))
    }

    /// The functions at the rows, when each column of L⁻¹u is Gaussian with that column of `mean` (P×C) as its mean and
    /// `root` `root`ᵀ as its covariance.
    ///
    /// u is integrated out, except when rows are drawn jointly, where the result is a draw with no variance.
    pub fn latent(&self, mean: Var, root: Var, cx: &Context) -> Latent {
        let is_sampled = cx.takes_draws() && cx.signature().sampled() == Some(Sampled::All);
        // An exact read-out has charged no KL, and outputs that share a root have charged one for all of them.
        let is_weighed = cx.weighs_draws && root.rows() == root.cols() && !cx.trace.borrow().stores_targets();
        if is_sampled || is_weighed {
            let drawn = cx.unknown(|cx| cx.gaussian_draw("inducing", mean, root));
            return cx.scope("given", |cx| self.integrated(drawn, Var::full((mean.rows(), 1), 0.0), cx));
        }
        self.integrated(mean, root, cx)
    }

    /// The functions under their prior, in which each has this kernel.
    pub(crate) fn prior_latent(&self, task: &Task, cx: &Context) -> Latent {
        self.latent(Var::full(task.start.shape(), 0.0), Var::identity(task.start.rows()), cx)
    }

    /// The exact posterior under Gaussian noise, with log N(y; 0, K + σ² I) as its evidence. Every row must be inducing.
    pub fn exact_latent(&self, task: &Task, cx: &Context) -> Latent {
        let (kernel, targets) = (self.kernel(), cx.training_targets("targets"));
        let noise = task.noise_variance().unwrap_or_else(|| {
            Var::invalid("the exact read-out needs Gaussian noise that is the same in every row; use `global-inducing`")
        });
        let size = kernel.size();
        let of_target = |target: usize| {
            let ii = kernel.ii() + noise.columns(target..target + 1).on_diagonal((size, size));
            let noisy = Self::new(&Gram::new(ii, kernel.ti(), kernel.tt()).with_joint(kernel.joint()), cx);
            let whitened = noisy.factor().solve_lower(targets.columns(target..target + 1));
            let evidence =
                -0.5 * (whitened.square().sum() + size as f64 * TAU.ln()) - noisy.factor().ln_det_triangular();
            let latent = cx.scope(&target.to_string(), |cx| noisy.integrated(whitened, Var::full((size, 1), 0.0), cx));
            let precisions = noisy.factor().inverse_lower().square().column_sums().t();
            let error = noisy.factor().solve_lower_transposed(whitened) / precisions;
            let variance = (1.0 / precisions - noise.columns(target..target + 1)).max(SMALLEST_RESIDUAL);
            [latent.with_log_evidence(evidence), Latent::new(targets.columns(target..target + 1) - error, variance)]
        };
        let beside = |[latent, left_out]: [Latent; 2], [next, next_left_out]: [Latent; 2]| {
            [latent.beside(&next), left_out.beside(&next_left_out)]
        };
        let [latent, left_out] = (1..task.width()).map(of_target).fold(of_target(0), beside);
        cx.left_out.set(Some(left_out));
        latent
    }

    fn integrated(&self, mean: Var, root: Var, cx: &Context) -> Latent {
        let (centre, count, spread) = (self.whitened.dot(mean), mean.cols(), self.whitened.dot(root));
        if cx.mode() == Mode::Joint {
            let drawn = self.whitened.dot(mean + offset(mean, root, cx)) + self.scatter("rows", count, cx);
            return Latent::new(drawn, Var::scalar(0.0));
        }
        let latent = Latent::new(centre, self.residual + spread.square().row_sums());
        self.joint_residual.map_or(latent, |residual| latent.with_covariance(residual + spread.dot(spread.t()), cx))
    }

    /// [`latent`](Self::latent), but in training a model that is random anyway, u is an antithetic pair of draws. That is
    /// much cheaper, and its gradients are noisier.
    pub fn drawn_latent(&self, mean: Var, root: Var, cx: &Context) -> Latent {
        if !cx.is_training() || cx.weighs_draws || !self.factor.axes().contains(Axis::Draw) {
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
