//! The distribution of a target given the latent function.

use crate::Var;
use crate::count_distribution::{CountDistribution, Unsigned};
use statrs::distribution::{Continuous, ContinuousCDF, Discrete, DiscreteCDF, Normal};
use statrs::statistics::Distribution;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A family of distributions with its parameters for each row and target.
///
/// The parameters are computed with the model; the family is any distribution of [`statrs`] or a [`Family`], and gives
/// a prediction its moments, quantiles and density.
///
/// ```
/// # use dkp_core::{Outcome, Var, statrs::distribution::Laplace};
/// # fn outcome(f: Var, scale: Var) -> Outcome {
/// Outcome::continuous([f, scale], |[location, scale]| Laplace::new(location, scale).ok())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Outcome {
    /// `None` for classes, whose one parameter is the matrix of probabilities.
    pub(crate) family: Option<Arc<dyn Family>>,
    pub(crate) parameters: Vec<Var>,
}

impl Outcome {
    /// A Gaussian.
    pub fn normal(mean: Var, variance: Var) -> Self {
        let build = |[mean, deviation]: [f64; 2]| Normal::new(mean, deviation).ok();
        Self::new(Reals { build, is_normal: true }, [mean, variance.sqrt()])
    }

    /// A member of a family of your own, for a distribution that [`statrs`] lacks.
    pub fn new(family: impl Family + 'static, parameters: impl Into<Vec<Var>>) -> Self {
        Self { family: Some(Arc::new(family)), parameters: parameters.into() }
    }

    /// A distribution on the real line. `build` returns `None` for parameters out of range.
    pub fn continuous<D, const N: usize>(parameters: [Var; N], build: fn([f64; N]) -> Option<D>) -> Self
    where
        D: Continuous<f64, f64> + ContinuousCDF<f64, f64> + Distribution<f64> + 'static,
    {
        Self::new(Reals { build, is_normal: false }, parameters)
    }

    /// Any discrete distribution of [`statrs`], on 0, 1, 2, …. `build` returns `None` for parameters out of range.
    ///
    /// ```
    /// # use dkp_core::{Outcome, Var, statrs::distribution::NegativeBinomial};
    /// # fn outcome(successes: Var, chance: Var) -> Outcome {
    /// Outcome::discrete([successes, chance], |[r, p]| NegativeBinomial::new(r, p).ok())
    /// # }
    /// ```
    pub fn discrete<D, Form, const N: usize>(parameters: [Var; N], build: fn([f64; N]) -> Option<D>) -> Self
    where
        D: CountDistribution<Form> + 'static,
        Form: 'static,
    {
        Self::new(Counts(build, PhantomData), parameters)
    }

    /// [`discrete`](Self::discrete), for a distribution that has [`Distribution`]'s moments.
    pub fn counts<D, const N: usize>(parameters: [Var; N], build: fn([f64; N]) -> Option<D>) -> Self
    where
        D: Discrete<u64, f64> + DiscreteCDF<u64, f64> + Distribution<f64> + 'static,
    {
        Self::discrete::<D, Unsigned, N>(parameters, build)
    }

    /// The probability of each class, R×K.
    pub fn classes(probabilities: Var) -> Self {
        Self { family: None, parameters: vec![probabilities] }
    }
}

/// An [`Outcome`]'s family, as a function of one entry's parameters. Parameters out of range give NaN.
pub trait Family: fmt::Debug + Send + Sync {
    /// The mean and the variance; infinite where they don't exist.
    fn moments(&self, parameters: &[f64]) -> (f64, f64);
    /// P(Y ≤ y).
    fn cdf(&self, parameters: &[f64], y: f64) -> f64;
    /// The log density, or the log probability of a count.
    fn log_density(&self, parameters: &[f64], y: f64) -> f64;
    /// Whether the values are whole numbers.
    fn is_discrete(&self) -> bool {
        false
    }
    /// If it is a mixture of Gaussians, gives `visit` the weight, the mean and the standard deviation of each. Quantiles and
    /// scores are then found much sooner.
    fn normals(&self, _parameters: &[f64], _visit: &mut dyn FnMut(f64, f64, f64)) {}
    /// Divides the variance by `power`, if the family can do that about the same centre. By default it changes nothing.
    fn sharpen(&self, _parameters: &mut [f64], _power: f64) {}
}

struct Reals<D, const N: usize> {
    build: fn([f64; N]) -> Option<D>,
    is_normal: bool,
}

struct Counts<D, Form, const N: usize>(fn([f64; N]) -> Option<D>, PhantomData<fn(Form)>);

fn member<D, const N: usize>(build: fn([f64; N]) -> Option<D>, parameters: &[f64]) -> Option<D> {
    build(parameters.try_into().ok().filter(|_| parameters.iter().all(|x| x.is_finite()))?)
}

fn moments(found: Option<(Option<f64>, Option<f64>)>) -> (f64, f64) {
    let or_infinite = |moment: Option<f64>| moment.unwrap_or(f64::INFINITY);
    found.map_or((f64::NAN, f64::NAN), |(mean, variance)| (or_infinite(mean), or_infinite(variance)))
}

impl<D: Continuous<f64, f64> + ContinuousCDF<f64, f64> + Distribution<f64>, const N: usize> Family for Reals<D, N> {
    fn moments(&self, parameters: &[f64]) -> (f64, f64) {
        moments(member(self.build, parameters).map(|found| (found.mean(), found.variance())))
    }

    fn cdf(&self, parameters: &[f64], y: f64) -> f64 {
        member(self.build, parameters).filter(|_| !y.is_nan()).map_or(f64::NAN, |found| found.cdf(y))
    }

    fn log_density(&self, parameters: &[f64], y: f64) -> f64 {
        // Far in a tail, a density that is written as ∞ × 0 gives NaN, which `max` turns into none.
        let of_member = |found: D| found.ln_pdf(y).max(f64::NEG_INFINITY);
        member(self.build, parameters).filter(|_| !y.is_nan()).map_or(f64::NAN, of_member)
    }

    fn normals(&self, parameters: &[f64], visit: &mut dyn FnMut(f64, f64, f64)) {
        if self.is_normal {
            visit(1.0, parameters[0], parameters[1]);
        }
    }

    fn sharpen(&self, parameters: &mut [f64], power: f64) {
        if self.is_normal {
            parameters[1] /= power.sqrt();
        }
    }
}

impl<D: CountDistribution<Form>, Form, const N: usize> Family for Counts<D, Form, N> {
    fn moments(&self, parameters: &[f64]) -> (f64, f64) {
        moments(member(self.0, parameters).map(|found| found.count_moments()))
    }

    fn cdf(&self, parameters: &[f64], y: f64) -> f64 {
        member(self.0, parameters).map_or(f64::NAN, |found| if y < 0.0 { 0.0 } else { found.count_cdf(y as u64) })
    }

    fn log_density(&self, parameters: &[f64], y: f64) -> f64 {
        let is_count = y >= 0.0 && y.fract() == 0.0;
        member(self.0, parameters)
            .map_or(f64::NAN, |found| if is_count { found.count_ln_pmf(y as u64) } else { f64::NEG_INFINITY })
    }

    fn is_discrete(&self) -> bool {
        true
    }
}

impl<D, const N: usize> fmt::Debug for Reals<D, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<D>())
    }
}

impl<D, Form, const N: usize> fmt::Debug for Counts<D, Form, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<D>())
    }
}
