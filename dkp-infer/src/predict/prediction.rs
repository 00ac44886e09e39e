//! The predictive distributions of some rows.

use super::bounded::Support;
use super::mixture::Mixture;
use dkp_core::engine::Family;
use dkp_core::statrs::function::erf::erf_inv;
use dkp_core::{Error, Result};
use ndarray::{Array1, Array2, ArrayView2, AsArray, Axis, Ix2};
use std::borrow::Cow;
use std::sync::Arc;

/// The fewest entries that are worth a thread.
const ENTRIES_A_THREAD: usize = 64;

/// For each row and target, a mixture over the model's draws, in the user's units; or for each row, the probability of
/// each class. Results have a row for each input row and a column for each target or class.
#[derive(Clone, Debug)]
pub struct Prediction(pub(super) Distributions);

#[derive(Clone, Debug)]
pub(super) enum Distributions {
    Mixtures(Mixtures),
    Classes(Array2<f64>),
}

#[derive(Clone, Debug)]
pub(super) struct Mixtures {
    pub family: Arc<dyn Family>,
    pub weights: Vec<f64>,
    /// Indexed by row, target, component and parameter, in the model's units.
    pub parameters: ndarray::Array4<f64>,
    /// The last rows of `parameters` are no rows of their own. Each is part of an earlier row's mixture, and is listed here
    /// with that row and its chance, in the order of the rows.
    pub alternatives: Vec<(usize, f64)>,
    pub offsets: Vec<f64>,
    pub scales: Vec<f64>,
    pub support: Option<Support>,
    /// The least and the greatest value, in the user's units.
    pub range: (f64, f64),
    pub threads: usize,
}

/// The ends of a central predictive interval.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The lower ends.
    pub lower: Array2<f64>,
    /// The upper ends.
    pub upper: Array2<f64>,
}

impl Mixtures {
    fn rows(&self) -> usize {
        self.parameters.dim().0 - self.alternatives.len()
    }

    /// The weights of one mixture's components, and the parameters of each in turn.
    fn components(&self, row: usize, target: usize) -> (Cow<'_, [f64]>, Cow<'_, [f64]>) {
        let (_, targets, components, arity) = self.parameters.dim();
        let (flat, length) = (self.parameters.as_slice().unwrap_or_default(), components * arity);
        let of_row = |row: usize| &flat[(row * targets + target) * length..][..length];
        let [first, end] = [row, row + 1].map(|row| self.alternatives.partition_point(|&(other, _)| other < row));
        if first == end {
            return (self.weights[..].into(), of_row(row).into());
        }
        let others = (first..end).map(|place| (self.rows() + place, self.alternatives[place].1));
        let rest = 1.0 - others.clone().map(|(_, chance)| chance).sum::<f64>();
        let all = || [(row, rest)].into_iter().chain(others.clone());
        let weights = all().flat_map(|(_, chance)| self.weights.iter().map(move |weight| weight * chance));
        (weights.collect(), all().flat_map(|(row, _)| of_row(row)).copied().collect())
    }

    /// Applies `summary` to the mixture of each (row, target), on threads.
    pub fn each<T: Default + Send>(&self, summary: impl Fn(Mixture<'_>, (usize, usize)) -> T + Sync) -> Array2<T> {
        let (rows, targets) = (self.rows(), self.scales.len());
        let fill = |first: usize, results: &mut [T]| {
            for (entry, result) in (first..).zip(results) {
                let (row, target) = (entry / targets, entry % targets);
                let (weights, parameters) = self.components(row, target);
                let mixture = Mixture {
                    family: &*self.family,
                    weights: &weights,
                    parameters: &parameters,
                    support: self.support,
                    range: (self.to_model_units(self.range.0, target), self.to_model_units(self.range.1, target)),
                    normals: &Default::default(),
                };
                *result = summary(mixture, (row, target));
            }
        };
        let mut results = Array2::default((rows, targets));
        let share = results.len().div_ceil(self.threads).max(ENTRIES_A_THREAD);
        std::thread::scope(|scope| {
            let mut pieces = results.as_slice_mut().unwrap_or_default().chunks_mut(share).enumerate();
            let own = pieces.next();
            pieces.for_each(|(index, piece)| drop(scope.spawn(move || fill(index * share, piece))));
            own.into_iter().for_each(|(_, piece)| fill(0, piece));
        });
        results
    }

    /// The quantile of each (row, target) at its own probability, in the user's units.
    fn quantiles(&self, probability: impl Fn((usize, usize)) -> f64 + Sync) -> Array2<f64> {
        self.each(|one, at| self.quantile_of(one, probability(at), at.1))
    }

    fn quantile_of(&self, one: Mixture<'_>, probability: f64, target: usize) -> f64 {
        let score = std::f64::consts::SQRT_2 * erf_inv(2.0 * probability - 1.0);
        self.to_users_units(one.quantile(probability, score.clamp(-8.0, 8.0)), target)
    }

    /// Whether each `y` lies in the central interval that holds `level` of its probability.
    pub fn cover(&self, y: &Array2<f64>, level: f64) -> Result<Array2<bool>> {
        let (lower, upper) = central_probabilities(level)?;
        Ok(self.each(|one, at| {
            if one.is_smooth() {
                return (lower..=upper).contains(&one.cdf(self.to_model_units(y[at], at.1)));
            }
            (self.quantile_of(one, lower, at.1)..=self.quantile_of(one, upper, at.1)).contains(&y[at])
        }))
    }

    /// Whether the outcomes cannot be anything but 0 or 1.
    pub fn is_zero_or_one(&self) -> bool {
        self.family.is_discrete() && self.range == (0.0, 1.0)
    }

    pub fn to_model_units(&self, y: f64, target: usize) -> f64 {
        (y - self.offsets[target]) / self.scales[target]
    }

    /// A value at or beyond a bound becomes that very bound, which rounding would otherwise miss.
    fn to_users_units(&self, y: f64, target: usize) -> f64 {
        let (lower, upper) = self.range;
        if y <= self.to_model_units(lower, target) {
            return lower;
        }
        if y >= self.to_model_units(upper, target) {
            return upper;
        }
        (self.offsets[target] + self.scales[target] * y).clamp(lower, upper)
    }
}

impl Prediction {
    /// Makes the last rows parts of earlier ones. Each is listed with that row and its chance, in the order of the rows.
    pub(super) fn mixing(self, alternatives: Vec<(usize, f64)>) -> Self {
        Self(match self.0 {
            Distributions::Mixtures(all) => Distributions::Mixtures(Mixtures { alternatives, ..all }),
            Distributions::Classes(all) => {
                let rows = all.nrows() - alternatives.len();
                let mut mixed = all.slice(ndarray::s![..rows, ..]).to_owned();
                for (place, (row, chance)) in (rows..).zip(alternatives) {
                    mixed.row_mut(row).scaled_add(chance, &(&all.row(place) - &all.row(row)));
                }
                Distributions::Classes(mixed)
            }
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.0 {
            Distributions::Mixtures(mixtures) => mixtures.rows(),
            Distributions::Classes(probabilities) => probabilities.nrows(),
        }
    }

    /// The mean; for classes, their probabilities.
    pub fn mean(&self) -> Array2<f64> {
        match &self.0 {
            Distributions::Mixtures(all) => all.each(|one, (_, target)| all.to_users_units(one.moments().0, target)),
            Distributions::Classes(probabilities) => probabilities.clone(),
        }
    }

    /// The variance, with the spread between the draws' means; for classes, p (1 − p).
    pub fn variance(&self) -> Array2<f64> {
        self.sd().mapv_into(|sd| sd * sd)
    }

    /// The standard deviation.
    pub fn sd(&self) -> Array2<f64> {
        match &self.0 {
            Distributions::Mixtures(all) => all.each(|one, (_, target)| all.scales[target] * one.moments().1.sqrt()),
            Distributions::Classes(probabilities) => probabilities.mapv(|p| (p * (1.0 - p)).max(0.0).sqrt()),
        }
    }

    /// The mixture's own quantile, at a `probability` strictly between zero and one.
    pub fn quantile(&self, probability: f64) -> Result<Array2<f64>> {
        let (all, probability) = (self.with_quantiles()?, checked_share(probability)?);
        Ok(all.quantiles(|_| probability))
    }

    fn with_quantiles(&self) -> Result<&Mixtures> {
        let Distributions::Mixtures(all) = &self.0 else {
            return Err(Error::Setting("classes have no quantiles or intervals; use their probabilities".into()));
        };
        Ok(all)
    }

    /// The chance P(Y > `limit`), for each row and target.
    pub fn chance_above(&self, limit: f64) -> Result<Array2<f64>> {
        let Distributions::Mixtures(all) = &self.0 else {
            return Err(Error::Setting("classes are not above or below a limit; use their probabilities".into()));
        };
        if !limit.is_finite() {
            return Err(Error::Setting(format!("a limit is a finite number, not {limit}")));
        }
        let (lower, upper) = all.range;
        Ok(all.each(|one, (_, target)| {
            if limit < lower || limit >= upper {
                return f64::from(limit < lower);
            }
            // A bound may have a probability of its own, which rounding must not count as above it.
            let y = all.to_model_units(limit, target);
            let margin = if limit == lower { 1e-12 * (1.0 + y.abs()) } else { 0.0 };
            (1.0 - one.cdf(y + margin)).clamp(0.0, 1.0)
        }))
    }

    /// The value of each row and target, or each row's class, that lies at its own `share` of the probability.
    pub(super) fn at_shares(&self, share: impl Fn((usize, usize)) -> f64 + Sync) -> Array2<f64> {
        match &self.0 {
            Distributions::Mixtures(all) => all.quantiles(share),
            Distributions::Classes(probabilities) => Array2::from_shape_fn((self.rows(), 1), |at| {
                let mut left = share(at);
                let class = probabilities.row(at.0).iter().position(|probability| {
                    left -= probability;
                    left <= 0.0
                });
                class.unwrap_or(probabilities.ncols() - 1) as f64
            }),
        }
    }

    /// The central interval that holds `level` of the probability, such as 0.95.
    pub fn interval(&self, level: f64) -> Result<Interval> {
        let ((lower, upper), all) = (central_probabilities(level)?, self.with_quantiles()?);
        let ends =
            all.each(|one, (_, target)| (all.quantile_of(one, lower, target), all.quantile_of(one, upper, target)));
        Ok(Interval { lower: ends.map(|ends| ends.0), upper: ends.map(|ends| ends.1) })
    }

    /// The log density of each row of `y`, as the sum over its targets; for classes, `y` is a column of their indices.
    /// A missing value, NaN, adds nothing.
    pub fn log_density<'a>(&self, y: impl AsArray<'a, f64, Ix2>) -> Result<Array1<f64>> {
        let y = self.checked_targets(y.into())?;
        Ok(match &self.0 {
            Distributions::Mixtures(all) => all
                .each(|one, (row, target)| {
                    let y = all.to_model_units(y[[row, target]], target);
                    if y.is_nan() {
                        return 0.0;
                    }
                    // An amount's zero has a probability, which unlike a density has no units.
                    let is_atom = y == 0.0 && all.support == Some(Support::Amounts);
                    one.log_density(y) - if is_atom { 0.0 } else { all.scales[target].ln() }
                })
                .sum_axis(Axis(1)),
            Distributions::Classes(probabilities) => {
                let of_row =
                    |(row, &y): (usize, &f64)| if y.is_nan() { 0.0 } else { probabilities[[row, y as usize]].ln() };
                y.iter().enumerate().map(of_row).collect()
            }
        })
    }

    /// The probability of each class, in the order of [`Schema::classes`](dkp_core::Schema::classes).
    pub fn probabilities(&self) -> Option<&Array2<f64>> {
        match &self.0 {
            Distributions::Mixtures(_) => None,
            Distributions::Classes(probabilities) => Some(probabilities),
        }
    }

    /// The index of each row's likeliest class; the first, where several tie.
    pub fn labels(&self) -> Option<Vec<usize>> {
        Some(self.probabilities()?.rows().into_iter().map(likeliest).collect())
    }

    fn checked_targets<'a>(&self, y: ArrayView2<'a, f64>) -> Result<ArrayView2<'a, f64>> {
        let (columns, classes) = match &self.0 {
            Distributions::Mixtures(mixtures) => (mixtures.scales.len(), None),
            Distributions::Classes(probabilities) => (1, Some(0.0..probabilities.ncols() as f64)),
        };
        if y.dim() != (self.rows(), columns) {
            return Err(Error::Data(format!(
                "the targets are {}×{}, not {}×{columns}",
                y.nrows(),
                y.ncols(),
                self.rows()
            )));
        }
        let suits =
            |y: &f64| y.is_finite() && classes.as_ref().is_none_or(|classes| classes.contains(y) && y.fract() == 0.0);
        match y.indexed_iter().find(|(_, y)| !y.is_nan() && !suits(y)) {
            Some(((row, _), value)) => Err(Error::Data(format!("row {}: {value} is not a possible target", row + 1))),
            None => Ok(y),
        }
    }
}

/// The place of the greatest probability; the first, where several tie.
pub(super) fn likeliest(probabilities: ndarray::ArrayView1<'_, f64>) -> usize {
    (0..probabilities.len())
        .fold(0, |best, class| if probabilities[class] > probabilities[best] { class } else { best })
}

fn checked_share(share: f64) -> Result<f64> {
    if share > 0.0 && share < 1.0 {
        return Ok(share);
    }
    Err(Error::Setting(format!("a level or probability lies strictly between 0 and 1, such as 0.95, not {share}")))
}

/// The probabilities below the two ends of the central interval that holds `level`.
pub(super) fn central_probabilities(level: f64) -> Result<(f64, f64)> {
    let tail = 0.5 * (1.0 - checked_share(level)?);
    Ok((tail, checked_share(1.0 - tail)?))
}
