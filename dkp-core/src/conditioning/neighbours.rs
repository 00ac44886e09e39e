//! What the training rows nearest to a data row add to a [summary](super::RowSummary) of all of them.
//!
//! The summary's features u leave out the residual kernel r(a, b) = k(a, b) − u(a)ᵀ u(b). Neighbours S, whose observations stand
//! for targets y of variance D, get the weights a = (r(S, S) + D)⁻¹ r(S, x). If the features' weights have the posterior N(w, P⁻¹),
//!
//! ```text
//! mean = aᵀ y + vᵀ w,    variance = r(x, x) − aᵀ r(S, x) + vᵀ P⁻¹ v,    where v = u(x) − U_Sᵀ a.
//! ```
//!
//! With every row as a neighbour, and the exact w and P, that is the exact posterior.

use super::errors::ErrorSample;
use super::observations::SMALLEST_VARIANCE;
use super::{Observations, Solution};
use crate::{Context, Gram, Model, Var};

/// The features of R data rows, and of the B training rows in the context's block, at a summary's M points.
#[derive(Clone, Copy, Debug)]
pub struct Neighbourhood {
    /// R×M.
    pub of_rows: Var,
    /// M×B.
    pub of_block: Var,
    /// The mean of each function under the summary alone: B×C.
    pub means: Var,
    /// How far each training row counts, from zero to one: B×1. A row fades out before it leaves, so predictions are continuous.
    pub tapers: Var,
}

/// What their neighbours add at R data rows, for each of C functions.
#[derive(Clone, Copy, Debug)]
pub struct Corrections {
    /// For each function in turn: aᵀ y, then aᵀ r(S, x) in units of the kernel, and then the M entries of U_Sᵀ a. If the solver reads any
    /// [`ErrorSample`], that of each row's neighbours follows.
    pub table: Var,
    /// If the rows are taken together, the correlations that are left in each function's residual, side by side: R × C R.
    pub correlations: Option<Var>,
}

impl Corrections {
    /// The column of the [`table`](Self::table) that holds the variance which neighbours take from one function.
    pub fn removed_column(function: usize, points: usize) -> usize {
        function * (2 + points) + 1
    }

    /// The three parts of one function.
    pub(super) fn of_function(&self, function: usize, points: usize) -> [Var; 3] {
        let start = function * (2 + points);
        [0..1, 1..2, 2..2 + points].map(|part| self.table.columns(start + part.start..start + part.end))
    }
}

impl Context {
    /// Gives the data rows what their neighbours add to the block's summary.
    pub fn with_corrections(self, corrections: Option<Corrections>) -> Self {
        Self { corrections: corrections.into(), ..self }
    }
}

impl Model {
    /// The columns of a table of [`Corrections`], for so many functions, points and neighbours of a row.
    pub fn correction_columns(&self, functions: usize, points: usize, neighbours: usize) -> usize {
        let nodes = self.output.other_nodes().len();
        functions * (2 + points) + if nodes > 0 { ErrorSample::parts(functions, nodes) * neighbours } else { 0 }
    }

    /// Records what the context's block adds at the data rows. The model must have been recorded under `cx` as far as its latent
    /// function. It is `None` if the read-out takes no summary.
    pub fn corrections(&self, near: Neighbourhood, cx: &Context) -> Option<Corrections> {
        let (kernel, _) = cx.last_task.get()?;
        let observations = self.observations(cx)?;
        let multiples = self.multiples(observations.roots.cols(), cx)?;
        let spanned = Gram::from_features(near.of_block.t(), near.of_rows, cx).with_layout(kernel.layout());
        let residual = kernel.zip(&spanned, |all, part| all - part);

        // Noise of the variance (D + r) / t − r, for the taper t, fades a row out however small its own noise is.
        let doubt = observations.roots.square() * (residual.ii().diagonal().max(0.0) * multiples);
        let fading = (near.tapers / (1.0 + doubt * (1.0 - near.tapers))).sqrt();
        let tapered = Observations {
            roots: observations.roots * fading,
            whitened: observations.whitened * fading,
            ..observations
        };

        let of_function = |function: usize| residual.map(|block| block * multiples.columns(function..function + 1));
        let solve = |function: usize| tapered.solve(&of_function(function), function, cx);
        let solutions = Vec::from_iter((0..multiples.cols()).map(solve));
        let columns = |(function, solution): (usize, &Solution)| {
            let taken = near.of_block.dot(solution.weights()).t();
            let removed = solution.explained().square().row_sums() / multiples.columns(function..function + 1);
            solution.moments().0.beside(removed).beside(taken)
        };
        let errors = self
            .errors_of_neighbours(&observations, &solutions, near, cx)
            .map(|errors| errors.side_by_side(kernel.rows()));
        let left = |solution: &Solution| solution.covariance().map(correlations);
        Some(Corrections {
            table: solutions.iter().enumerate().map(columns).chain(errors).reduce(Var::beside)?,
            correlations: solutions.iter().map_while(left).reduce(Var::beside),
        })
    }
}

fn correlations(covariance: Var) -> Var {
    let deviations = covariance.diagonal().max(SMALLEST_VARIANCE).sqrt();
    covariance / deviations / deviations.t()
}
