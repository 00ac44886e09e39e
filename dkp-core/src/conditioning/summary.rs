//! A summary of any number of training rows, as Gaussian observations of the latent functions at a few made-up points.
//!
//! With K = L Lᵀ at the points, a row has the features u = L⁻¹ k and the residual variance s = k(x, x) − |u|². The summary takes that
//! residual as noise (Snelson and Ghahramani, 2006), so an observation w = r f + ε has the share q = 1 / (1 + r² s) of its
//! precision left. Each function then needs only A = Σ q r² u uᵀ and b = Σ q r w u, which add up over any split of the rows.

use super::observations::SMALLEST_VARIANCE;
use super::{Block, Observations};
use crate::{Conditional, Context, Latent, Model, Var};

/// The share of its mean diagonal that is added to A, which has no rank in directions that no row has.
const RIDGE: f64 = 1e-12;
/// The share of a variance that a row's own observation leaves is a difference, which rounding can take below zero.
const LEAST_LEFTOVER: f64 = 1e-6;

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
    /// Sums over the rows and functions that have an observation: Σ √q, their number, Σ λ² and Σ λ, where λ is r² in units of
    /// the kernel. The mean of √q is the share of a prediction's error that no rows could remove.
    pub shares: Var,
}

/// One function at the data rows, given a [`RowSummary`] and any [corrections](super::Corrections) by their neighbours.
#[derive(Clone, Copy, Debug)]
pub struct SummarySolution {
    mean: Var,
    /// A root of the covariance that the doubt about the features' weights gives.
    spread: Var,
    /// The variance that is left of what the features leave out, and its covariance if the rows are taken together.
    residual: Var,
    joint_residual: Option<Var>,
}

impl SummarySolution {
    /// The mean and the variance.
    pub fn moments(&self) -> (Var, Var) {
        (self.mean, self.residual + self.spread.square().row_sums())
    }

    /// The Gaussians, or a draw from them if rows are drawn jointly.
    pub fn latent(&self, cx: &Context) -> Latent {
        let (mean, variance) = self.moments();
        let (latent, shared) = (Latent::new(mean, variance), || self.spread.dot(self.spread.t()));
        self.joint_residual.map_or(latent, |residual| latent.with_covariance(residual + shared(), cx))
    }
}

impl RowSummary {
    /// C.
    pub fn functions(&self) -> usize {
        self.whitened.cols()
    }

    /// The posterior of one function, if its prior is this `multiple` of a `kernel` whose inducing rows are the points.
    pub fn solve(&self, kernel: &Conditional, function: usize, multiple: Var, cx: &Context) -> SummarySolution {
        let (points, scale) = (self.roots.rows(), multiple.sqrt());
        // The observations are of L⁻¹ f through this matrix.
        let seen = of_function(self.roots, function).t().dot(kernel.factor()) * scale;
        let factor = (seen.t().dot(seen).lower() + Var::identity(points)).cholesky();
        let pull = seen.t().dot(self.whitened.columns(function..function + 1));
        let weights = factor.solve_lower_transposed(factor.solve_lower(pull)) * scale;
        let with_features = |features: Var| SummarySolution {
            mean: features.dot(weights),
            spread: factor.solve_lower_rows(features) * scale,
            residual: kernel.residual() * multiple,
            joint_residual: kernel.joint_residual().map(|residual| residual * multiple),
        };

        let Some(corrections) = cx.corrections.get() else { return with_features(kernel.whitened()) };
        let [shift, removed, taken] = corrections.of_function(function, points);
        let solution = with_features(kernel.whitened() - taken);
        let residual = (solution.residual - removed * multiple).max(SMALLEST_VARIANCE);
        let covariance = |all: Var| of_function(all, function) * residual.sqrt() * residual.sqrt().t();
        let joint_residual = corrections.correlations.map(covariance);
        SummarySolution { mean: solution.mean + shift, residual, joint_residual, ..solution }
    }
}

impl Context {
    /// The features u of the data rows at the points in the block, and their residual variances s. The model must have been
    /// recorded as far as its latent function.
    pub fn summary_features(&self) -> Option<(Var, Var)> {
        let (kernel, _) = self.last_task.get()?;
        let features = kernel.ii().cholesky().solve_lower_rows(kernel.ti());
        Some((features, (kernel.tt() - features.square().row_sums()).max(0.0)))
    }
}

impl Model {
    /// Records the mean of each function at the data rows, under the block's summary alone.
    pub fn summary_means(&self, cx: &Context) -> Option<Var> {
        let (summary, (kernel, _)) = cx.row_summary().zip(cx.last_task.get())?;
        let (kernel, multiples) = (Conditional::with_no_jitter(kernel, cx), self.multiples(summary.functions(), cx)?);
        let mean =
            |function: usize| summary.solve(&kernel, function, multiples.columns(function..function + 1), cx).mean;
        (0..summary.functions()).map(mean).reduce(Var::beside)
    }

    /// The multiple of the kernel that is the prior of each function.
    pub(super) fn multiples(&self, functions: usize, cx: &Context) -> Option<Var> {
        let (solver, (_, task)) = self.output.readout.solver().zip(cx.last_task.get())?;
        Some(cx.at("output.readout", |cx| solver.multiples(functions, &task, cx)))
    }

    /// The observations of the training rows in `rows`, which are the data rows too, and the √q of each.
    fn as_summarised(&self, rows: Block, cx: &Context) -> Option<(Observations, Var)> {
        let observations = self.observations_of(rows, cx);
        let residuals = cx.summary_features()?.1 * self.multiples(observations.roots.cols(), cx)?;
        Some((observations, 1.0 / (1.0 + observations.roots.square() * residuals).sqrt()))
    }

    /// Records what the training rows in `rows` add to a summary at the context's block. The model must have been recorded under `cx`
    /// as far as its latent function, with those rows as its data rows. It is `None` if the read-out takes no summary.
    pub fn summary_terms(&self, rows: Block, cx: &Context) -> Option<SummaryTerms> {
        let ((observations, root_shares), (features, _)) = self.as_summarised(rows, cx).zip(cx.summary_features())?;
        let (roots, whitened) = (observations.roots * root_shares, observations.whitened * root_shares);
        let precision = |function: usize| {
            let scaled = features * roots.columns(function..function + 1);
            scaled.t().dot(scaled).lower()
        };
        let is_observed = observations.roots.select(1.0, 0.0);
        let sureness = observations.roots.square() * self.multiples(roots.cols(), cx)?;
        Some(SummaryTerms {
            precisions: (0..roots.cols()).map(precision).reduce(Var::beside)?,
            shifts: features.t().dot(roots * whitened),
            shares: [root_shares * is_observed, is_observed, sureness.square(), sureness]
                .map(Var::sum)
                .into_iter()
                .reduce(Var::beside)?,
        })
    }

    /// Records the prediction for each of the training rows in `rows` from all the others. It is called as
    /// [`summary_terms`](Self::summary_terms) is, under a summary of all rows, and with corrections by each row's other neighbours.
    ///
    /// Taking a row out of the sums is a change of rank one, so the Sherman–Morrison formula gives its effect.
    pub fn left_out_of_summary(&self, rows: Block, cx: &Context) -> Option<Latent> {
        let ((observations, root_shares), summary) = self.as_summarised(rows, cx).zip(cx.row_summary())?;
        let (kernel, multiples) = cx.last_task.get().map(|it| it.0).zip(self.multiples(summary.functions(), cx))?;
        let kernel = Conditional::with_no_jitter(kernel, cx);
        let of_one = |function: usize| {
            let own = |all: Var| all.columns(function..function + 1);
            let (root, whitened) = (own(observations.roots * root_shares), own(observations.whitened * root_shares));
            let corrections = cx.corrections.take();
            let plain = summary.solve(&kernel, function, own(multiples), cx);
            cx.corrections.set(corrections);
            let corrected = summary.solve(&kernel, function, own(multiples), cx);

            let leftover = (1.0 - root.square() * plain.spread.square().row_sums()).max(LEAST_LEFTOVER);
            let reach = root * (plain.spread * corrected.spread).row_sums();
            let (mean, variance) = corrected.moments();
            Latent::new(mean - reach * (whitened - root * plain.mean) / leftover, variance + reach.square() / leftover)
        };
        (0..summary.functions()).map(of_one).reduce(|left, right| left.beside(&right))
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
