//! The predictive distributions of some rows.

use super::parts::{Part, Parts};
use dkp_core::{Error, Result};
use ndarray::{Array1, Array2, Array3, ArrayView2, AsArray, Axis, Ix2};
use rand::distr::Open01;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// For each row and target, a mixture over the model's draws, in the user's units; or for each row, the probability of
/// each class. Results have a row for each input row and a column for each target or class.
#[derive(Clone, Debug)]
pub struct Prediction(pub(super) Distributions);

#[derive(Clone, Debug)]
pub(super) enum Distributions {
    Numbers(Parts),
    Classes(Array2<f64>),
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

impl Distributions {
    fn dim(&self) -> (usize, usize) {
        match self {
            Self::Numbers(all) => all.dim(),
            Self::Classes(probabilities) => probabilities.dim(),
        }
    }

    /// What is predicted. Only those that read the same can be mixed.
    fn subject(&self) -> String {
        let (rows, columns) = self.dim();
        match self {
            Self::Numbers(all) if all.are_discrete() => format!("the probabilities of {rows}×{columns} counts"),
            Self::Numbers(_) => format!("the densities of {rows}×{columns} real numbers"),
            Self::Classes(_) => format!("the probabilities of {columns} classes in {rows} row(s)"),
        }
    }
}

impl From<Part> for Prediction {
    fn from(part: Part) -> Self {
        Self(Distributions::Numbers(Parts(vec![(1.0, part)])))
    }
}

impl Prediction {
    /// Σₖ wₖ pₖ(y), from several models' predictions of the same rows. The weights are positive, and are scaled to sum to one.
    ///
    /// The models may differ in their likelihoods, but must all predict real numbers, or all counts, or all the same classes.
    /// Where one of them gives zero a probability of its own, the mixture's [`log_density`](Self::log_density) at zero is that
    /// of the whole probability there.
    pub fn mixture(mut parts: Vec<(f64, Prediction)>) -> Result<Prediction> {
        if let Some((weight, _)) = parts.iter().find(|(weight, _)| !(weight.is_finite() && *weight > 0.0)) {
            return Err(Error::Setting(format!("a mixture's weights are finite and above zero, not {weight}")));
        }
        let Some((_, Self(first))) = parts.first() else {
            return Err(Error::Setting("a mixture needs at least one prediction".into()));
        };
        if let Some(place) = parts.iter().position(|(_, other)| other.0.subject() != first.subject()) {
            return Err(Error::Model(format!(
                "part 1 of the mixture gives {}, but part {} gives {}; mix models of one kind of target, on the same rows",
                first.subject(),
                place + 1,
                parts[place].1.0.subject()
            )));
        }
        if parts.len() == 1 {
            return Ok(parts.remove(0).1);
        }

        let largest = parts.iter().map(|(weight, _)| *weight).fold(0.0, f64::max);
        let total: f64 = parts.iter().map(|(weight, _)| weight / largest).sum();
        let (mut numbers, mut classes) = (Vec::new(), Array2::zeros(first.dim()));
        for (weight, Self(part)) in parts {
            let share = (weight / largest / total).max(f64::MIN_POSITIVE.sqrt());
            match part {
                Distributions::Numbers(all) => numbers.extend(all.0.into_iter().map(|(own, part)| (share * own, part))),
                Distributions::Classes(probabilities) => classes.scaled_add(share, &probabilities),
            }
        }
        Ok(Self(if numbers.is_empty() {
            Distributions::Classes(classes)
        } else {
            Distributions::Numbers(Parts(numbers))
        }))
    }

    /// The prediction of only one of its columns of numbers.
    pub fn of_column(mut self, column: usize) -> Result<Self> {
        self.numbers_with(column)?.0.iter_mut().for_each(|(_, part)| part.columns = vec![part.columns[column]]);
        Ok(self)
    }

    /// The prediction in which this `share` of a column's probability is that of `other`, which has one column of numbers for the same rows.
    pub fn with_column(mut self, column: usize, share: f64, mut other: Self) -> Result<Self> {
        let (own, other) = (self.numbers_with(column)?, other.numbers_with(0)?);
        let (rows, columns) = own.dim();
        if other.dim() != (rows, 1) || other.are_discrete() != own.are_discrete() || !(0.0..=1.0).contains(&share) {
            return Err(Error::Model(
                "a column mixes only with one of the same rows and kind, by a share from 0 to 1".into(),
            ));
        }
        own.0.iter_mut().for_each(|(_, part)| part.columns[column].1 *= 1.0 - share);
        for (weight, mut part) in other.0.drain(..) {
            let (place, factor) = part.columns[0];
            part.columns = (0..columns).map(|at| (place, if at == column { share * factor } else { 0.0 })).collect();
            own.0.push((weight, part));
        }
        Ok(self)
    }

    fn numbers_with(&mut self, column: usize) -> Result<&mut Parts> {
        match &mut self.0 {
            Distributions::Numbers(all) if column < all.dim().1 => Ok(all),
            _ => Err(Error::Setting(format!("the prediction has no column {column} of numbers"))),
        }
    }

    /// The prediction made surer by a `power` above one. For classes pₖ ∝ pₖ to that power, and for real numbers each component's
    /// variance is divided by it, where its [family](dkp_core::engine::Family::sharpen) allows.
    #[must_use]
    pub fn sharpened(mut self, power: f64) -> Self {
        match &mut self.0 {
            Distributions::Classes(all) => {
                for mut row in all.rows_mut() {
                    let greatest = row.fold(0.0, |greatest, &p| p.max(greatest));
                    row.mapv_inplace(|p| (p / greatest).powf(power).max(f64::MIN_POSITIVE));
                    row /= row.sum();
                }
            }
            Distributions::Numbers(all) => {
                for (_, Part { family, parameters, .. }) in &mut all.0 {
                    for mut component in parameters.lanes_mut(Axis(3)) {
                        family.sharpen(component.as_slice_mut().unwrap_or_default(), power);
                    }
                }
            }
        }
        self
    }

    /// Makes the last rows parts of earlier ones. Each is listed with that row and its chance, in the order of the rows.
    pub(super) fn mixing(mut self, alternatives: Vec<(usize, f64)>) -> Self {
        match &mut self.0 {
            Distributions::Numbers(all) => {
                all.0.iter_mut().for_each(|(_, part)| part.alternatives.clone_from(&alternatives))
            }
            Distributions::Classes(all) => {
                let rows = all.nrows() - alternatives.len();
                let mut mixed = all.slice(ndarray::s![..rows, ..]).to_owned();
                for (place, (row, chance)) in (rows..).zip(alternatives) {
                    mixed.row_mut(row).scaled_add(chance, &(&all.row(place) - &all.row(row)));
                }
                *all = mixed;
            }
        }
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.dim().0
    }

    /// The mean; for classes, their probabilities.
    pub fn mean(&self) -> Array2<f64> {
        match &self.0 {
            Distributions::Numbers(all) => all.each(|one, (_, target)| all.to_users_units(one.moments().0, target)),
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
            Distributions::Numbers(all) => all.each(|one, (_, target)| all.scale(target) * one.moments().1.sqrt()),
            Distributions::Classes(probabilities) => probabilities.mapv(|p| (p * (1.0 - p)).max(0.0).sqrt()),
        }
    }

    /// The mixture's own quantile, at a `probability` strictly between zero and one.
    pub fn quantile(&self, probability: f64) -> Result<Array2<f64>> {
        let (all, probability) = (self.with_quantiles()?, checked_share(probability)?);
        Ok(all.each(|one, (_, target)| all.quantile_of(one, probability, target)))
    }

    fn with_quantiles(&self) -> Result<&Parts> {
        let Distributions::Numbers(all) = &self.0 else {
            return Err(Error::Setting("classes have no quantiles or intervals; use their probabilities".into()));
        };
        Ok(all)
    }

    /// The chance P(Y > `limit`), for each row and target.
    pub fn chance_above(&self, limit: f64) -> Result<Array2<f64>> {
        let Distributions::Numbers(all) = &self.0 else {
            return Err(Error::Setting("classes are not above or below a limit; use their probabilities".into()));
        };
        if !limit.is_finite() {
            return Err(Error::Setting(format!("a limit is a finite number, not {limit}")));
        }
        Ok(all.each(|one, (_, target)| (1.0 - one.cdf(all.to_model_units(limit, target))).clamp(0.0, 1.0)))
    }

    /// The value of each row and target, or each row's class, that lies at its own `share` of the probability.
    pub(super) fn at_shares(&self, share: impl Fn((usize, usize)) -> f64 + Sync) -> Array2<f64> {
        match &self.0 {
            Distributions::Numbers(all) => all.each(|one, at| all.quantile_of(one, share(at), at.1)),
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

    /// Random values, indexed by draw, row and target. Each row is drawn by itself; a [`Sampler`](crate::Sampler) draws them together.
    pub fn draws(&self, count: usize, seed: u64) -> Array3<f64> {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let shape = (self.rows(), if self.probabilities().is_some() { 1 } else { self.0.dim().1 });
        let mut draws = Array3::from_shape_simple_fn((count, shape.0, shape.1), || generator.sample(Open01));
        for mut shares in draws.outer_iter_mut() {
            let values = self.at_shares(|at| shares[at]);
            shares.assign(&values);
        }
        draws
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
            Distributions::Numbers(all) => all
                .each(|one, (row, target)| {
                    let y = all.to_model_units(y[[row, target]], target);
                    if y.is_nan() {
                        return 0.0;
                    }
                    // A probability, unlike a density, has no units.
                    one.chance_of_zero(y).map_or_else(|| one.log_density(y) - all.scale(target).ln(), f64::ln)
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
            Distributions::Numbers(_) => None,
            Distributions::Classes(probabilities) => Some(probabilities),
        }
    }

    /// The index of each row's likeliest class; the first, where several tie.
    pub fn labels(&self) -> Option<Vec<usize>> {
        Some(self.probabilities()?.rows().into_iter().map(likeliest).collect())
    }

    fn checked_targets<'a>(&self, y: ArrayView2<'a, f64>) -> Result<ArrayView2<'a, f64>> {
        let (columns, classes) = match &self.0 {
            Distributions::Numbers(all) => (all.dim().1, None),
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
