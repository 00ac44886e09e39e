//! The ops, a family a file, each with its adjoint beside it.
//!
//! Ops simplify as they record (constants fold, broadcasts stay lazy, scalars move to where they cost least), so the
//! backward pass and a plug-in's expressions get the same treatment as built-in ones.

mod arithmetic;
pub(crate) mod attention;
mod convolution;
mod factor;
mod function;
pub(crate) mod gather;
mod layout;
mod low_rank;
mod product;
mod random;
mod reduce;
mod sparse;
pub(crate) mod whitened;

pub(crate) use arithmetic::Binary;
pub(crate) use convolution::Direction;
pub use convolution::Window;
pub(crate) use factor::{Solve, cholesky_adjoint};
pub(crate) use function::Unary;
pub(crate) use product::Product;
pub use sparse::Sparse;

use crate::Var;
use crate::graph::Op;

/// The term that `node`, whose adjoint is `adjoint`, adds to the adjoint of its operand at `position`.
pub(crate) fn adjoint(node: Var, adjoint: Var, position: usize) -> Var {
    let operand = node.operand(position);
    let term = match node.op() {
        Op::Unary(function) => function.adjoint(operand, node, adjoint),
        Op::Binary(binary) => binary.adjoint(node, adjoint, position),
        Op::Select if position == 1 => node.operand(0).select(adjoint, 0.0),
        Op::Select => node.operand(0).select(0.0, adjoint),
        Op::Slope => adjoint * node.operand(2),
        Op::Broadcast | Op::Next(_) | Op::Total(_) | Op::Guard => adjoint,
        Op::Sum => adjoint.broadcast(operand.shape()),
        Op::Mask(_) | Op::Transpose | Op::Diagonal | Op::Mirror | Op::Slice(..) | Op::Pad(..) | Op::Reshape => {
            layout::adjoint(node, adjoint)
        }
        Op::Product(product) => product.adjoint(node, adjoint, position),
        Op::Convolve(window, direction) => convolution::adjoint(window, direction, node, adjoint, position),
        Op::Correlate(..) => Var::invalid("the gradient of a convolution's taps cannot be differentiated again"),
        Op::Sparse(index) => sparse::adjoint(index, adjoint),
        Op::Gather => adjoint.scatter(node.operand(1), operand.rows()),
        Op::Scatter => adjoint.gather(node.operand(1)),
        Op::Attend => attention::adjoint(node, adjoint, position),
        Op::AttendAdjoint => Var::invalid("the gradient of attention cannot be differentiated again"),
        Op::Cholesky => cholesky_adjoint(node, whitened::of_adjoint(node, adjoint)),
        Op::InverseLower => factor::inverse_adjoint(node, adjoint),
        Op::Solve(solve) => solve.adjoint(node, adjoint, position),
        Op::Gamma(_) => adjoint * operand.binary(Binary::GammaSlope, node),
        Op::Input(_)
        | Op::State(_)
        | Op::FiniteCheck
        | Op::Constant(_)
        | Op::Table(_)
        | Op::Normal(_)
        | Op::RowMax
        | Op::Detach => Var::full(operand.shape(), 0.0),
    };
    term.sum_to(operand.shape())
}
