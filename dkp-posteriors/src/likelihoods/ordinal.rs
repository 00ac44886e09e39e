//! Classes that have an order, such as grades.

use super::{column_means, start_targets};
use dkp_core::{Constraint, Context, Latent, Likelihood, LogTails, Outcome, TargetKind, Var};
use serde::{Deserialize, Serialize};

/// With f and the noise both standard normal, the cut below which a share p lies is near this times ln(p / (1 − p)).
const CUT_PER_LOGIT: f64 = 0.85;

/// P(y ≤ level k) = Φ(cₖ − f), with one latent function for all K levels, and the cuts c₁ < … < c_{K−1} learned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ordinal {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    levels: Vec<String>,
}

impl Ordinal {
    /// For classes that are numbers, in their own order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the classes, from the lowest to the highest.
    #[must_use]
    pub fn levels(self, levels: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { levels: levels.into_iter().map(|level| level.to_string()).collect() }
    }
}

/// The running totals of a row.
fn cumulative(row: Var) -> Var {
    row.dot(Var::from_fn((row.cols(), row.cols()), |from, to| f64::from(from <= to)))
}

/// The K − 1 cuts, which start where they give each level its share of the rows.
fn cuts(cx: &Context) -> Var {
    let count = cx.signature().targets().max(2) - 1;
    let rows = start_targets(cx).column_sums() + 0.5;
    let below = cumulative(rows).columns(0..count) / rows.sum();
    let start = (below / (1.0 - below)).ln() * CUT_PER_LOGIT;

    let first = cx.parameter("first_cut", Constraint::Real, start.columns(0..1));
    if count == 1 {
        return first;
    }
    let gaps = cx.parameter("gaps", Constraint::Positive, start.columns(1..count) - start.columns(0..count - 1));
    cumulative(first.beside(gaps))
}

/// The probability of each level, where f plus the noise has this mean and deviation.
fn probabilities(mean: Var, deviation: Var, cx: &Context) -> Outcome {
    let cuts = cuts(cx);
    let levels = (1, cuts.cols() + 1);
    let tails = |shift: usize| LogTails::normal((cuts.pad(levels, 0, shift) - mean) / deviation);
    let has_cut = |shift: usize| Var::full(cuts.shape(), 1.0).pad(levels, 0, shift);
    Outcome::classes(tails(1).up_to(tails(0), has_cut(1), has_cut(0)).exp())
}

#[typetag::serde(name = "dkp.ordinal")]
impl Likelihood for Ordinal {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let cuts = cuts(cx);
        let above_a_cut = y.columns(1..y.cols());
        let below_a_cut = y.columns(0..y.cols() - 1);
        let tails = |chosen: Var| LogTails::normal((chosen * cuts).row_sums() - f);
        tails(above_a_cut).up_to(tails(below_a_cut), above_a_cut.row_sums(), below_a_cut.row_sums())
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        probabilities(f, Var::scalar(1.0), cx)
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Class
    }

    fn ordered_levels(&self) -> Option<&[String]> {
        Some(&self.levels)
    }

    fn with_levels(&self, levels: &[String]) -> Option<Box<dyn Likelihood>> {
        self.levels.is_empty().then(|| Self::new().levels(levels).into())
    }

    fn latent_width(&self, _targets: usize) -> usize {
        1
    }

    /// The middle of the level's share of the rows, on a scale of about ±2.
    fn start(&self, y: Var) -> Var {
        let shares = column_means(y);
        (y * (cumulative(shares) - shares * 0.5 - 0.5)).row_sums() * 4.0
    }

    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        vec![(1.0, probabilities(latent.mean(), (latent.variance() + 1.0).sqrt(), cx))]
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
