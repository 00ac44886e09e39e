//! The bounds that a target's values show.
//!
//! A bound that is only a guess makes a trend stop dead, with no doubt. So none is imposed without evidence.

use crate::order::{quantile, sorted_finite};
use crate::tuning::bounds::{
    LEAST_RATIO, PILE_RATIO, PILE_ROWS, PILE_SHARE, SKEW, SKEW_NOISE, TELLING_CHANCE, TELLING_ROWS,
};
use dkp_core::BatchSource;
use dkp_posteriors::Warped;

/// The greatest values of shares and of percentages.
const WHOLES: [f64; 2] = [1.0, 100.0];

/// What the values say of one end of the target.
#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    Open,
    /// Many rows have exactly this value, and none lies beyond it.
    Pile(f64),
    /// The values are amounts, which crowd towards zero and have a long tail above.
    Zero,
    /// No row passes this natural limit, which may be a bound if a model without it expects some beyond `threshold`.
    Possible {
        limit: f64,
        threshold: f64,
    },
}

impl End {
    /// The bound that the values show by themselves.
    pub fn shown(self) -> Option<f64> {
        match self {
            Self::Pile(value) => Some(value),
            Self::Zero => Some(0.0),
            Self::Open | Self::Possible { .. } => None,
        }
    }

    /// Why there is a bound here, as the end of a sentence. It may have come with the likelihood's scale.
    pub fn reason(self, came_with_the_scale: bool) -> &'static str {
        match self {
            Self::Pile(_) => "where the values pile up",
            Self::Zero => "since the values are skewed as amounts are",
            _ if came_with_the_scale => "as that scale implies",
            _ => "since the values come close to it and none passes it",
        }
    }
}

/// The lower and the upper end of the targets, which all share them.
pub(super) fn ends(data: &dyn BatchSource) -> [End; 2] {
    let targets = data.targets();
    let values = Vec::from_iter(targets.columns().into_iter().map(|column| sorted_finite(column.iter().copied())));
    let least = values.iter().map(|sorted| quantile(sorted, 0.0)).fold(f64::INFINITY, f64::min);
    let greatest = values.iter().map(|sorted| quantile(sorted, 1.0)).fold(f64::NEG_INFINITY, f64::max);
    let natural = |limit: Option<f64>| limit.map_or(End::Open, |limit| End::Possible { limit, threshold: limit });

    let mut ends = [natural((least >= 0.0).then_some(0.0)), End::Open];
    if least >= 0.0 {
        ends[1] = natural(WHOLES.into_iter().find(|&whole| greatest <= whole));
        if values.iter().all(|sorted| are_amounts(sorted)) {
            ends[0] = End::Zero;
        }
    }
    if let [sorted] = &values[..] {
        let repeats = |value: f64| {
            let rows = targets.iter().enumerate().filter(|&(_, &other)| other == value);
            rows.map(|(row, _)| data.row_repeats().map_or(1, |all| all[row] as usize)).sum::<usize>()
        };
        let next = [sorted.iter().find(|&&value| value > least), sorted.iter().rfind(|&&value| value < greatest)];
        for ((end, value), next) in ends.iter_mut().zip([least, greatest]).zip(next) {
            let Some(&next) = next.filter(|_| repeats(value) >= PILE_ROWS) else { continue };
            let is_many = repeats(value) as f64 >= PILE_SHARE * sorted.len() as f64;
            if is_many && repeats(value) > PILE_RATIO * repeats(next) {
                *end = End::Pile(value);
            } else if is_many && end.shown().is_none() {
                // The values are rounded, as grades are, so one that passed this would be a whole step further.
                *end = End::Possible { limit: value, threshold: value + 0.5 * (value - next) };
            }
        }
    }
    ends
}

/// Whether a natural `limit` that no row passes is a bound, if a model without it `expected` that many rows beyond it, and gave
/// one of them the `greatest` chance. Values that come close to zero and never pass it are so often amounts that zero needs less.
pub(super) fn is_shown(limit: f64, expected: f64, greatest: f64) -> bool {
    expected >= TELLING_ROWS || (limit == 0.0 && greatest >= TELLING_CHANCE)
}

fn are_amounts(sorted: &[f64]) -> bool {
    let [low, median, high] = [0.05, 0.5, 0.95].map(|share| quantile(sorted, share));
    let skew = SKEW + SKEW_NOISE / (sorted.len() as f64).sqrt();
    high > LEAST_RATIO * low && high - median > skew * (median - low)
}

/// `likelihood`, with whichever of these bounds are given.
pub(super) fn bounded(likelihood: Warped, [lower, upper]: [Option<f64>; 2]) -> Warped {
    upper.into_iter().fold(lower.into_iter().fold(likelihood, Warped::lower), Warped::upper)
}
