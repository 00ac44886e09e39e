//! The Cholesky factorisation and triangular solves.
//!
//! A solve is a product with the triangle's inverse. The inverse is computed once, however many solves and adjoints
//! use it, and a product runs several times as fast as a substitution.

use crate::Var;
use crate::band::Band;
use crate::graph::Op;

/// Which system a solve with the lower triangle L answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Solve {
    /// L⁻¹ B
    Left,
    /// L⁻ᵀ B
    LeftTransposed,
    /// B L⁻ᵀ
    RightTransposed,
}

impl Solve {
    pub fn adjoint(self, solution: Var, adjoint: Var, position: usize) -> Var {
        let inverse = solution.operand(1).inverse_lower();
        let of_right_side = match self {
            Self::Left => inverse.t().dot(adjoint),
            Self::LeftTransposed => inverse.dot(adjoint),
            Self::RightTransposed => adjoint.dot(inverse),
        };
        match self {
            _ if position == 2 => of_right_side,
            Self::Left => -of_right_side.dot(solution.t()),
            Self::LeftTransposed => -solution.dot(of_right_side.t()),
            Self::RightTransposed => -of_right_side.t().dot(solution),
        }
    }
}

impl Var {
    /// The lower-triangular L with L Lᵀ equal to this symmetric matrix, of which only the lower triangle is read.
    ///
    /// If that fails, a share of the mean diagonal is added to the diagonal, from 1e-10 up to 1e-2 in steps of ten.
    /// If that fails too, so does the run.
    pub fn cholesky(self) -> Self {
        match self.square_side("cholesky") {
            Ok(_) => Self::record(Op::Cholesky, &[self], self.shape(), Band::LOWER),
            Err(placeholder) => placeholder,
        }
    }

    /// L⁻¹, where L is this matrix's lower triangle.
    pub fn inverse_lower(self) -> Self {
        match self.square_side("a triangular solve") {
            Ok(_) => Self::record(Op::InverseLower, &[self.lower()], self.shape(), Band::LOWER),
            Err(placeholder) => placeholder,
        }
    }

    /// L⁻¹ B, where L is this matrix's lower triangle.
    pub fn solve_lower(self, right: Self) -> Self {
        if let Some(solution) = right.without_left_factor(self) {
            return solution;
        }
        self.solve(Solve::Left, right, self.inverse_lower().dot(right))
    }

    /// L⁻ᵀ B, where L is this matrix's lower triangle.
    pub fn solve_lower_transposed(self, right: Self) -> Self {
        self.solve(Solve::LeftTransposed, right, self.inverse_lower().t().dot(right))
    }

    /// B L⁻ᵀ, where L is this matrix's lower triangle: L⁻¹ applied to each row of B.
    pub fn solve_lower_rows(self, rows: Self) -> Self {
        self.solve(Solve::RightTransposed, rows, rows.dot(self.inverse_lower().t()))
    }

    /// Σᵢ ln Lᵢᵢ: the log-determinant of a triangular matrix with a positive diagonal.
    pub fn ln_det_triangular(self) -> Self {
        self.diagonal().ln().sum()
    }

    /// X, if this is L X for a Cholesky `factor` L, which always has an inverse.
    fn without_left_factor(self, factor: Self) -> Option<Self> {
        if let Some((matrix, scale)) = self.scaled_parts() {
            return Some(matrix.without_left_factor(factor)? * scale);
        }
        let Op::Product(form) = self.op() else { return None };
        let is_whole = form.keep == Band::FULL && !form.transpose_left && !form.transpose_right;
        (is_whole && factor.op() == Op::Cholesky && self.operand(0) == factor).then(|| self.operand(1))
    }

    fn solve(self, solve: Solve, right_side: Self, value: Self) -> Self {
        Self::record(Op::Solve(solve), &[value, self.lower(), right_side], value.shape(), value.band())
    }
}

/// The adjoint of the matrix whose Cholesky factor L has the [whitened adjoint](super::whitened) `whitened`.
///
/// With M the symmetric matrix that has that lower triangle, the gradient for a symmetric input is ½ L⁻ᵀ M L⁻¹. Only
/// the lower triangle is read, so each entry below the diagonal counts twice.
pub(crate) fn cholesky_adjoint(factor: Var, whitened: Var) -> Var {
    let inverse = factor.inverse_lower();
    let middle = whitened.lower().mirror_lower();
    let doubled = inverse.t().dot(middle.dot(inverse).lower()).lower();
    doubled * (1.0 - Var::identity(factor.rows()) * 0.5)
}

/// −X̄ pulled back through X = L⁻¹ is Xᵀ X̄ Xᵀ, whose lower triangle needs only that of X̄ Xᵀ.
pub(super) fn inverse_adjoint(inverse: Var, adjoint: Var) -> Var {
    -inverse.t().dot(adjoint.lower().dot(inverse.t()).lower()).lower()
}
