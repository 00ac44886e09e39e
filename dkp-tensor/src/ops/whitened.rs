//! The whitened adjoint of a Cholesky factor L: the lower triangle of Lᵀ L̄.
//!
//! That is all that the factorisation's own adjoint needs of L̄. Most users of L can give their term of it for no more
//! than their term of L̄ costs, which saves the product with Lᵀ.

use super::Solve;
use crate::Var;
use crate::band::Band;
use crate::graph::Op;

/// From L̄ itself.
pub(crate) fn of_adjoint(factor: Var, adjoint: Var) -> Var {
    factor.t().dot(adjoint.lower()).lower()
}

/// The term from a `user`, with this `adjoint`, whose operand at `position` is L; none if it has no cheap one.
pub(crate) fn term(user: Var, adjoint: Var, position: usize) -> Option<Var> {
    let factor = user.operand(position);
    let term = match (user.op(), position) {
        // Y = L⁻¹ B has L̄ = −L⁻ᵀ Ȳ Yᵀ, and Y = B L⁻ᵀ is its transpose.
        (Op::Solve(Solve::Left), 1) => -adjoint.dot(user.t()),
        (Op::Solve(Solve::RightTransposed), 1) => -adjoint.t().dot(user),
        // Y = L⁻ᵀ B has L̄ = −Y (L⁻¹ Ȳ)ᵀ, and Lᵀ Y = B.
        (Op::Solve(Solve::LeftTransposed), 1) => {
            let right_side = user.operand(2);
            -right_side.dot(user.operand(1).inverse_lower().dot(adjoint).t())
        }
        // X = L⁻¹ has L̄ = −Xᵀ X̄ Xᵀ.
        (Op::InverseLower, _) => -adjoint.lower().dot(user.t()),
        (Op::Diagonal, _) => (adjoint * user).on_diagonal(factor.shape()),
        // Y = L X has L̄ = Ȳ Xᵀ, and X̄ = Lᵀ Ȳ is computed anyway.
        (Op::Product(form), 0) if !form.transpose_left && !form.transpose_right && user.operand(1) != factor => {
            let right = user.operand(1);
            let right_adjoint = form.adjoint(user, adjoint, 1);
            // With a lower-triangular X, the lower triangle of the term needs only that of X̄.
            if right.band().is_lower() { right_adjoint.masked(right.band()) } else { right_adjoint }.dot(right.t())
        }
        // Y = Lᵀ X has L̄ = X Ȳᵀ.
        (Op::Product(form), 0) if form.transpose_left && form.keep == Band::FULL => user.dot(adjoint.t()),
        _ => return None,
    };
    Some(term.lower())
}
