//! Inner products with a matrix that is a sum of rows, columns and thin products, such as one of squared distances.
//!
//! The gradient for a lengthscale is Σ Ḡ ∘ D. Taken through the parts of D, it needs only the row sums, column sums and
//! thin products of Ḡ, which the backward pass has anyway. So D is never stored.

use super::Binary;
use crate::Var;
use crate::graph::Op;

/// Shared terms could otherwise be visited a number of times that doubles with each level.
const MAX_DEPTH: usize = 6;

/// Σ `weights` ∘ `matrix`, if `matrix` is of that kind.
pub(super) fn inner_product(weights: Var, matrix: Var) -> Option<Var> {
    let is_matrix = matrix.rows() > 1 && matrix.cols() > 1 && weights.shape() == matrix.shape();
    is_matrix.then(|| through_parts(weights, matrix, MAX_DEPTH)).flatten()
}

fn through_parts(weights: Var, part: Var, depth: usize) -> Option<Var> {
    if part.shape() != weights.shape() {
        return Some((weights.sum_to(part.shape()) * part).sum());
    }
    let depth = depth.checked_sub(1)?;
    let of = |part| through_parts(weights, part, depth);
    let (first, second) = (part.operand(0), part.operand(1));
    match part.op() {
        Op::Binary(Binary::Add) => Some(of(first)? + of(second)?),
        Op::Binary(Binary::Sub) => Some(of(first)? - of(second)?),
        Op::Binary(Binary::Mul) if second.is_scalar() => Some(of(first)? * second),
        Op::Guard => of(second),
        Op::Product(product) if product.is_thin(first.shape(), second.shape()) => {
            Some((product.adjoint(part, weights, 0) * first).sum())
        }
        _ => None,
    }
}
