//! A summary of any number of training rows, as Gaussian observations of the latent functions at a few made-up points.
//!
//! With K = L Lᵀ at the points, a row has the features u = L⁻¹ k and the residual variance s = k(x, x) − |u|². The summary takes that
//! residual as noise (Snelson and Ghahramani, 2006), so an observation w = r f + ε has the share q = 1 / (1 + r² s) of its
//! precision left. Each function then needs only A = Σ q r² u uᵀ and b = Σ q r w u, which add up over any split of the rows.

use super::Block;
use crate::{Conditional, Context, Latent, Model, Var};

/// The share of its mean diagonal that is added to A, which has no rank in directions that no row has.
const RIDGE: f64 = 1e-12;

/// t = Rᵀ f + ε for each of C functions, where f is its values at M points and ε is standard normal.
///
/// It says nothing of the kernel, so it serves every draw of the kernel's parameters.
#[derive(Clone, Copy, Debug)]
pub struct RowSummary {
    /// Each function's R, side by side: M × C M.
    pub roots: Var,
    /// Each function's t: M × C.
    pub whitened: Var,
}

/// What some rows add to a [`RowSummary`].
#[derive(Clone, Copy, Debug)]
pub struct SummaryTerms {
    /// The lower triangle of each function's A, side by side: M × C M.
    pub precisions: Var,
    /// Each function's b: M × C.
    pub shifts: Var,
    /// Σ √q over the rows and functions that have an observation, and their number: 1×2. The mean of √q is the share of a
    /// prediction's error that no rows could remove.
    pub shares: Var,
}

impl RowSummary {
    /// C.
    pub fn functions(&self) -> usize {
        self.whitened.cols()
    }

    /// One function at the data rows, if its prior is this `multiple` of a `kernel` whose inducing rows are the points.
    pub fn latent(&self, kernel: &Conditional, function: usize, multiple: Var, cx: &Context) -> Latent {
        let (points, scale) = (self.roots.rows(), multiple.sqrt());
        // The observations are of L⁻¹ f through this matrix.
        let seen = of_function(self.roots, function).t().dot(kernel.factor()) * scale;
        let factor = (seen.t().dot(seen).lower() + Var::identity(points)).cholesky();
        let pull = seen.t().dot(self.whitened.columns(function..function + 1));
        let mean = factor.solve_lower_transposed(factor.solve_lower(pull));
        kernel.latent(mean, factor.inverse_lower().t(), cx).rescaled(scale, Var::scalar(0.0))
    }
}

impl Model {
    /// Records what the training rows in `rows` add to a summary at the context's block. The model must have been recorded under `cx`
    /// as far as its latent function, with those rows as its data rows. It is `None` if the read-out takes no summary.
    pub fn summary_terms(&self, rows: Block, cx: &Context) -> Option<SummaryTerms> {
        let (solver, (kernel, task)) = self.output.readout.solver().zip(cx.last_task.get())?;
        let observations = self.observations_of(rows, cx);
        let multiples = cx.at("output.readout", |cx| solver.multiples(observations.roots.cols(), &task, cx));
        let features = kernel.ii().cholesky().solve_lower_rows(kernel.ti());
        let residual = (kernel.tt() - features.square().row_sums()).max(0.0);

        let root_shares = 1.0 / (1.0 + observations.roots.square() * (residual * multiples)).sqrt();
        let (roots, whitened) = (observations.roots * root_shares, observations.whitened * root_shares);
        let precision = |function: usize| {
            let scaled = features * roots.columns(function..function + 1);
            scaled.t().dot(scaled).lower()
        };
        let is_observed = observations.roots.select(1.0, 0.0);
        Some(SummaryTerms {
            precisions: (0..roots.cols()).map(precision).reduce(Var::beside)?,
            shifts: features.t().dot(roots * whitened),
            shares: (root_shares * is_observed).sum().beside(is_observed.sum()),
        })
    }

    /// Records the summary that the sums of all rows' [terms](Self::summary_terms) give: R = L⁻ᵀ C and t = C⁻¹ b, where A = C Cᵀ.
    pub fn summary_of(&self, precisions: Var, shifts: Var, cx: &Context) -> Option<RowSummary> {
        let kernel_factor = cx.last_task.get()?.0.ii().cholesky();
        let of_one = |function: usize| {
            let precision = of_function(precisions, function);
            let factor = (precision + Var::identity(precision.rows()) * ((precision.diagonal().mean() + 1.0) * RIDGE))
                .cholesky();
            let whitened = factor.solve_lower(shifts.columns(function..function + 1));
            RowSummary { roots: kernel_factor.solve_lower_transposed(factor), whitened }
        };
        (0..shifts.cols()).map(of_one).reduce(|left, right| RowSummary {
            roots: left.roots.beside(right.roots),
            whitened: left.whitened.beside(right.whitened),
        })
    }
}

/// One of the square matrices that stand side by side.
fn of_function(squares: Var, function: usize) -> Var {
    squares.columns(function * squares.rows()..(function + 1) * squares.rows())
}
