//! Joint draws of more rows than one matrix can hold: a group at a time, each given some rows that have been drawn before.
//!
//! With C = L Lᵀ, a draw lies L ξ from its mean. L is lower triangular, so the deviations d of the first rows fix their noise at
//! L⁻¹ d, and fresh noise for the others draws those given the first.

use crate::{Context, Shape, Var};

/// The noise of a group of R rows, whose first ones may have been drawn already.
#[derive(Clone, Copy, Debug)]
pub struct Sequel {
    /// One for each row that has been drawn, and zero for each that has not: R×1.
    pub is_drawn: Var,
    /// A column for each function: the [deviation](Context::deviations) of a row that has been drawn, or else standard normal noise.
    pub given: Var,
}

impl Context {
    /// Makes the read-out's joint draws go on from earlier ones.
    pub fn with_sequel(self, sequel: Option<Sequel>) -> Self {
        Self { sequel, ..self }
    }

    /// Under a sequel, how far the draw of each function lies from its mean.
    pub fn deviations(&self) -> Option<Var> {
        self.deviations.get()
    }

    /// A draw with mean zero, whose columns each have this covariance.
    pub(crate) fn scatter(&self, covariance: Var, shape: Shape) -> Var {
        let factor = covariance.cholesky();
        let Some(Sequel { is_drawn, given }) = self.sequel else { return factor.dot(self.row_normal("rows", shape)) };
        let earlier = self.deviations.get();
        let start = earlier.map_or(0, Var::cols);
        let given = given.columns(start..start + shape.cols);
        let scatter = factor.dot(is_drawn.select(factor.solve_lower(given * is_drawn), given));
        self.deviations.set(Some(earlier.map_or(scatter, |earlier| earlier.beside(scatter))));
        scatter
    }
}
