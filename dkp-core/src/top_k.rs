//! The places of the largest entries in each row, from ops that every device has.

use crate::Var;

/// The columns of the `count` largest entries in each row of `scores`, from the largest, as an R×`count` matrix of indices
/// for [`Var::gather`]. They pass no gradient.
///
/// An entry of −∞ is never chosen. Where a row has too few others, its last indices are −1, which gathers zeros.
pub fn top_k(scores: Var, count: usize) -> Var {
    let places = Var::from_fn((1, scores.cols()), |_, column| column as f64).broadcast(scores.shape());
    let mut left = scores.detach();
    let take_best = |_| {
        let best = place_of_largest(left, places);
        left = (places - best).abs().select(left, f64::NEG_INFINITY);
        best
    };
    (0..count).map(take_best).reduce(Var::beside).unwrap_or_else(|| Var::invalid("`top_k` needs a count of at least 1"))
}

/// A knock-out between the two halves of the columns, which share the middle one if there is one.
fn place_of_largest(scores: Var, places: Var) -> Var {
    let (columns, half) = (scores.cols(), scores.cols().div_ceil(2));
    if columns <= 1 {
        return Var::scalar(f64::NEG_INFINITY).less_than(scores).select(places, -1.0);
    }
    let (first, second) = (0..half, columns - half..columns);
    let second_wins = scores.columns(first.clone()).less_than(scores.columns(second.clone()));
    let winner = |of: Var| second_wins.select(of.columns(second.clone()), of.columns(first.clone()));
    place_of_largest(winner(scores), winner(places))
}
