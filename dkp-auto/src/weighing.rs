//! The weights of a mixture's members, and the sharpness of each, from their held-out rows.

use crate::scores::{RowScore, Trial};
use crate::tuning::weighing::{LEAST_NARROWING, MOST_NARROWING, PRIOR_ROWS, SHARPNESS_PRICE, SHARPNESS_SPREAD};
use dkp_core::ndarray::{Array1, Array2, ArrayView1, Axis, aview1};

/// The searches through all the weights in turn, and the golden sections in each.
const SWEEPS: usize = 6;
const SECTIONS: usize = 20;
/// The ranges that are searched: of the log odds of one member against the rest, and of the logarithm of a sharpness.
const ODDS_REACH: f64 = 12.0;
const SHARPNESS_REACH: f64 = 2.5;

/// What some members said of the same held-out rows.
pub(crate) struct Panel {
    /// How much each row counts. Their mean is one.
    counts: Array1<f64>,
    /// Each row's density under each member, relative to the row's greatest.
    densities: Array2<f64>,
    /// For each target that is a number, Σ e eᵀ over the rows, where e are the errors of the members' means.
    errors: Vec<Array2<f64>>,
}

impl Panel {
    /// That of some trials, each with its sharpness.
    pub fn new(members: &[(&Trial, f64)]) -> Self {
        let rows = &members[0].0.scores;
        let (counts, shape) = (counts(rows), (rows.len(), members.len()));
        let mut densities = Array2::from_shape_fn(shape, |(row, member)| {
            let (trial, sharpness) = members[member];
            trial.scores[row].log_density_at(sharpness)
        });
        for mut row in densities.rows_mut() {
            let greatest = row.fold(f64::MIN, |greatest, &own| own.max(greatest));
            row.mapv_inplace(|own| (own - greatest).exp().max(f64::MIN_POSITIVE));
        }
        let of_target = |target: usize| {
            let errors = Array2::from_shape_fn(shape, |(row, member)| members[member].0.scores[row].errors[target]);
            errors.t().dot(&(&errors * &counts.view().insert_axis(Axis(1))))
        };
        let errors = (0..rows.first().map_or(0, |row| row.errors.len())).map(of_target).collect();
        Self { counts, densities, errors }
    }

    /// The held-out log density of a row under these weights, up to a constant.
    ///
    /// For numbers it is the mean of the mixture's own, and that of a Gaussian about its mean. By the first alone, a member with poor
    /// means would gain weight merely by serving as the others' tails.
    pub fn score(&self, weights: ArrayView1<'_, f64>) -> f64 {
        let own = self.densities.dot(&weights).ln().dot(&self.counts) / self.counts.len() as f64;
        let of_mean = |errors: &Array2<f64>| -0.5 * weights.dot(&errors.dot(&weights)).max(f64::MIN_POSITIVE).ln();
        if self.errors.is_empty() { own } else { 0.5 * (own + self.errors.iter().map(of_mean).sum::<f64>()) }
    }

    /// The weights with the greatest [`score`](Self::score) over the rows, if each member had also been right about a few more.
    pub fn weights(&self) -> Array1<f64> {
        let (rows, count) = self.densities.dim();
        let mut weights = Array1::from_elem(count, 1.0 / count as f64);
        for member in (0..count).cycle().take(if count > 1 { SWEEPS * count } else { 0 }) {
            let mut others = weights.clone();
            others[member] = 0.0;
            let at = |log_odds: f64| {
                let mut weights = &others / others.sum();
                weights[member] = log_odds.exp();
                weights / (1.0 + log_odds.exp())
            };
            let posterior =
                |weights: Array1<f64>| rows as f64 * self.score(weights.view()) + PRIOR_ROWS * weights.ln().sum();
            weights = at(greatest(ODDS_REACH, |log_odds| posterior(at(log_odds))));
        }
        weights
    }

    /// The weight that a member of this `weight` owes to the rows, and not to the prior.
    pub fn earned(&self, weight: f64) -> f64 {
        let (rows, count) = self.densities.dim();
        weight + (weight * count as f64 - 1.0) * PRIOR_ROWS / rows as f64
    }
}

/// A member's weight, its trial and its sharpness.
pub(crate) type Share<'a> = (f64, &'a Trial, f64);

/// The likeliest factor on the sharpness of all members of a mixture.
pub(crate) fn sharpening(members: &[Share<'_>]) -> f64 {
    let rows = &members[0].1.scores;
    if rows.iter().all(|row| row.classes.is_some()) {
        let of_row = |row: usize, factor: f64| {
            let of_member = |&(weight, trial, sharpness): &Share<'_>| {
                weight * trial.scores[row].log_density_at(sharpness * factor).exp()
            };
            members.iter().map(of_member).sum::<f64>().max(f64::MIN_POSITIVE).ln()
        };
        return likeliest_factor(rows, of_row);
    }
    if rows.iter().all(|row| row.errors.len() == 1) { narrowing(members) } else { 1.0 }
}

/// That factor for one real target.
///
/// If the members' means scatter with the variance B, their mixture's variance gains B while its squared error loses B. So a mixture of
/// calibrated members is too wide by 2B. The factor removes as much of that as the held-out errors bear out.
fn narrowing(members: &[Share<'_>]) -> f64 {
    let rows = &members[0].1.scores;
    let mixed = |score: &dyn Fn(&RowScore) -> f64| {
        let of_row = |row: usize| members.iter().map(|(weight, trial, _)| weight * score(&trial.scores[row])).sum();
        Array1::<f64>::from_iter((0..rows.len()).map(of_row))
    };
    let (squared_errors, variances) = (mixed(&|row| row.errors[0]).pow2(), mixed(&|row| row.variance));
    let of_members = mixed(&|row| row.errors[0].powi(2));
    let scatter = &of_members - &squared_errors;
    let excess = 2.0 * scatter.dot(&counts(rows)) / of_members.dot(&counts(rows));
    let most = 1.0 / (1.0 - excess).clamp(1.0 / MOST_NARROWING, 1.0);
    let of_row = |row: usize, factor: f64| {
        let variance = variances[row] / factor + scatter[row].max(0.0);
        -0.5 * (variance.ln() + squared_errors[row] / variance)
    };
    // Members that agree keep their sharpness of exactly one.
    if most > LEAST_NARROWING { likeliest_factor(rows, of_row).clamp(1.0, most) } else { 1.0 }
}

/// The mode of a factor's posterior, given each row's log density under it.
fn likeliest_factor(rows: &[RowScore], log_density: impl Fn(usize, f64) -> f64) -> f64 {
    let counts = counts(rows);
    let posterior = |log_factor: f64| {
        let log_densities = Vec::from_iter((0..rows.len()).map(|row| log_density(row, log_factor.exp())));
        counts.dot(&aview1(&log_densities))
            - 0.5 * (log_factor / SHARPNESS_SPREAD).powi(2)
            - SHARPNESS_PRICE * log_factor.abs()
    };
    let best = greatest(SHARPNESS_REACH, posterior);
    if posterior(best) > posterior(0.0) { best.exp() } else { 1.0 }
}

fn counts(rows: &[RowScore]) -> Array1<f64> {
    let weights = Array1::from_iter(rows.iter().map(|row| row.weight));
    &weights / weights.mean().unwrap_or(1.0)
}

/// Where a function with one peak is greatest, within `reach` of zero.
fn greatest(reach: f64, function: impl Fn(f64) -> f64) -> f64 {
    dkp_infer::golden_section((-reach, reach), SECTIONS, |at| Ok((function(at), ()))).map_or(0.0, |(at, ())| at)
}
