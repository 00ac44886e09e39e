//! The read-out of outputs that borrow from each other.

use super::Whitened;
use super::global_inducing::{precision_root, pseudo_targets};
use dkp_core::{Conditional, Constraint, Context, Latent, Mode, Readout, Task, Var, limits};

/// The most outputs, since the posterior has a block for each pair of them.
const MOST_OUTPUTS: usize = 32;

dkp_core::settings! {
    /// f = A g, for C independent functions g with the output kernel, so that Cov(f_c(x), f_d(y)) = (A Aᵀ)_cd k(x, y). The
    /// triangle A, `mixing`, is learned, and starts at the identity.
    ///
    /// The posterior is q(u) ∝ p(u) Π_c N(v_c; u_c, Λ_c⁻¹), jointly over all outputs. Each has its own pseudo-targets and
    /// precision, under `outputs.0`, `outputs.1` and so on. So where a target is missing it borrows from the others, and
    /// is no surer than they allow. A step factorises a CP×CP matrix.
    ///
    /// The likelihood must treat each function on its own, as one with a function for each target does.
    pub struct Correlated {
        /// Sets the multiple of the identity at which each Λ starts.
        precision: f64 = 1.0,
    }
}

impl Correlated {
    /// The posterior over w, which stacks L⁻¹ g_j for each j.
    ///
    /// Output c has u_c = (a_c ⊗ L) w, with a_c its row of A. So w has the precision I + Σ_c a_cᵀ a_c ⊗ Lᵀ Λ_c L.
    fn posterior(&self, factor: Var, mixing: Var, task: &Task, cx: &Context) -> Whitened {
        let (size, outputs) = (factor.rows(), mixing.rows());
        let mut precisions = Vec::new();
        let mut pulls = Vec::new();
        for output in 0..outputs {
            let start = task.start().columns(output..output + 1);
            let (targets, root) = cx.scope(&format!("outputs.{output}"), |cx| {
                (pseudo_targets(start, cx), precision_root(size, self.precision, cx))
            });
            let evidence = factor.t().dot(root);
            precisions.push(evidence.dot(evidence.t()));
            pulls.push(evidence.dot(root.t().dot(targets)));
        }

        // Only the lower triangle is needed, and a_c is zero past its place c.
        let whole = size * outputs;
        let mut precision = Var::identity(whole);
        for j in 0..outputs {
            for k in 0..=j {
                let term = |c: usize| precisions[c] * (entry(mixing, c, j) * entry(mixing, c, k));
                precision += (j..outputs).map(term).sum::<Var>().pad((whole, whole), j * size, k * size);
            }
        }
        let pull = side_by_side(pulls).dot(mixing).reshape((whole, 1));
        Whitened::from_precision(precision.lower().cholesky(), pull)
    }
}

#[typetag::serde(name = "dkp.correlated")]
impl Readout for Correlated {
    fn rescales(&self) -> bool {
        true
    }

    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let mixing = mixing(task, cx);
        let posterior = self.posterior(kernel.factor(), mixing, task, cx);
        cx.penalise(posterior.divergence());
        mixed(kernel, mixing, &posterior, cx)
    }

    fn prior(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let mixing = mixing(task, cx);
        let whole = kernel.factor().rows() * mixing.rows();
        let (mean, root) = (Var::full((whole, 1), 0.0), Var::identity(whole));
        mixed(kernel, mixing, &Whitened { mean, root, log_det_root: Var::scalar(0.0) }, cx)
    }
}

/// A, or a 1×1 stand-in after refusing the model.
fn mixing(task: &Task, cx: &Context) -> Var {
    let (outputs, size) = (task.width(), task.gram().size());
    cx.require(
        task.is_separable(),
        "correlated outputs need a likelihood with one function for each target; use `global-inducing` for classes, and \
         make this the main head of `two-heads` for noise that varies",
    );
    let most = MOST_OUTPUTS.min(limits::INDUCING / size);
    let message = format_args!("with {size} inducing points, at most {most} outputs can be correlated, not {outputs}");
    let outputs = if cx.require(outputs <= most, message) { outputs } else { 1 };
    cx.parameter("mixing", Constraint::CholeskyFactor, Var::identity(outputs))
}

/// f at the rows, for this Gaussian over w.
fn mixed(kernel: &Conditional, mixing: Var, stacked: &Whitened, cx: &Context) -> Latent {
    let (size, outputs) = (kernel.factor().rows(), mixing.rows());
    if cx.mode() == Mode::Joint {
        let drawn = stacked.mean + stacked.root.dot(cx.unknown(|cx| cx.normal("inducing", stacked.mean.shape())));
        let independent = kernel.whitened().dot(drawn.reshape((size, outputs))) + kernel.scatter("rows", outputs, cx);
        return Latent::new(independent.dot(mixing.t()), Var::scalar(0.0));
    }

    // f_c is |a_c| times a function that has the output kernel itself.
    let of_output = |output: usize| {
        let length = mixing.block(output..output + 1, 0..outputs).square().sum().sqrt();
        let combined = |matrix: Var| {
            let term = |j: usize| matrix.block(j * size..(j + 1) * size, 0..matrix.cols()) * entry(mixing, output, j);
            (0..=output).map(term).sum::<Var>() / length
        };
        kernel.latent(combined(stacked.mean), combined(stacked.root), cx).rescaled(length, Var::scalar(0.0))
    };
    (1..outputs).fold(of_output(0), |earlier, output| earlier.beside(&of_output(output)))
}

fn entry(matrix: Var, row: usize, col: usize) -> Var {
    matrix.block(row..row + 1, col..col + 1)
}

fn side_by_side(columns: Vec<Var>) -> Var {
    columns.into_iter().reduce(Var::beside).unwrap_or_else(|| Var::invalid("there are no outputs"))
}
