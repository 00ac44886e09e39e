//! Data of each likelihood's own kind, from the distributions of statrs.

use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{self, Continuous, ContinuousCDF, Discrete, DiscreteCDF};
use dkp_test_support::{normal, signal, small};

const SHAPE: f64 = 2.0;
const DISPERSION: f64 = 0.3;
const PRECISION: f64 = 10.0;
const DOF: f64 = 5.0;
const SPREAD: f64 = 0.5;

/// The distribution of y given a number η, on the scale of its likelihood's link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Law {
    Gaussian,
    StudentT,
    LogNormal,
    Gamma,
    Hurdle,
    Beta,
    Poisson,
    NegativeBinomial,
}

impl Law {
    pub fn likelihood(self) -> Box<dyn Likelihood> {
        match self {
            Self::Gaussian => Gaussian::new().into(),
            Self::StudentT => StudentT::new().into(),
            Self::LogNormal => LogNormal::new().into(),
            Self::Gamma => Gamma::new().into(),
            Self::Hurdle => Hurdle::new().into(),
            Self::Beta => Beta::new().into(),
            Self::Poisson => Poisson::new().into(),
            Self::NegativeBinomial => NegativeBinomial::new().into(),
        }
    }

    /// The η of ordinary data, at a signal of about ±1.
    fn link(self, signal: f64) -> f64 {
        match self {
            Self::Beta => 0.7 * signal - 0.5,
            Self::Poisson | Self::NegativeBinomial => 0.5 * signal + 2.0,
            _ => 0.5 * signal + 4.0,
        }
    }

    /// The value below which lies this `share` of y.
    fn quantile(self, eta: f64, share: f64) -> f64 {
        let score = distribution::Normal::standard().inverse_cdf(share);
        let first_count = |cdf: &dyn Fn(u64) -> f64| (0..).find(|&count| cdf(count) >= share).unwrap() as f64;
        match self {
            Self::Gaussian => eta + SPREAD * score,
            Self::StudentT => student_t(eta, SPREAD, DOF).inverse_cdf(share),
            Self::LogNormal => (eta + SPREAD * score).exp(),
            Self::Gamma => gamma(0.0, SHAPE).inverse_cdf(share) * eta.exp(),
            Self::Hurdle => {
                let zero = 1.0 / (1.0 + (2.0 * (eta - 4.0)).exp());
                if share <= zero { 0.0 } else { Self::Gamma.quantile(eta, (share - zero) / (1.0 - zero)) }
            }
            Self::Beta => beta(eta, PRECISION).inverse_cdf(share),
            Self::Poisson => first_count(&|count| poisson(eta).cdf(count)),
            Self::NegativeBinomial => first_count(&|count| negative_binomial(eta, DISPERSION).cdf(count)),
        }
    }

    /// Two inputs, and a target.
    pub fn simulate(self, rows: usize, seed: u64) -> Dataset {
        let x = normal(rows, 2, seed);
        let mut y = normal(rows, 1, seed + 1_000);
        y.zip_mut_with(&signal(&x), |y, &signal| {
            *y = self.quantile(self.link(signal), distribution::Normal::standard().cdf(*y));
        });
        Dataset::new(x, y).unwrap()
    }

    /// The log density of y and P(Y ≤ y), for a shape, a precision, a dispersion or a scale.
    pub fn at(self, eta: f64, setting: f64, y: f64) -> (f64, f64) {
        fn of_real(law: impl Continuous<f64, f64> + ContinuousCDF<f64, f64>, y: f64) -> (f64, f64) {
            (law.ln_pdf(y), law.cdf(y))
        }
        fn of_count(law: impl Discrete<u64, f64> + DiscreteCDF<u64, f64>, y: f64) -> (f64, f64) {
            (law.ln_pmf(y as u64), law.cdf(y as u64))
        }
        match self {
            Self::StudentT => of_real(student_t(eta, setting, DOF), y),
            Self::Gamma => of_real(gamma(eta, setting), y),
            Self::Beta => of_real(beta(eta, setting), y),
            Self::Poisson => of_count(poisson(eta), y),
            Self::NegativeBinomial => of_count(negative_binomial(eta, setting), y),
            Self::Gaussian | Self::LogNormal | Self::Hurdle => unreachable!("no test asks for these"),
        }
    }
}

pub fn student_t(location: f64, scale: f64, dof: f64) -> distribution::StudentsT {
    distribution::StudentsT::new(location, scale, dof).unwrap()
}

pub fn gamma(log_mean: f64, shape: f64) -> distribution::Gamma {
    distribution::Gamma::new(shape, shape / log_mean.exp()).unwrap()
}

pub fn beta(logit: f64, precision: f64) -> distribution::Beta {
    distribution::Beta::new(precision / (1.0 + (-logit).exp()), precision / (1.0 + logit.exp())).unwrap()
}

pub fn poisson(log_mean: f64) -> distribution::Poisson {
    distribution::Poisson::new(log_mean.exp()).unwrap()
}

/// The likelihood adds a millionth to its dispersion.
pub fn negative_binomial(log_mean: f64, dispersion: f64) -> distribution::NegativeBinomial {
    let dispersion = dispersion + 1e-6;
    distribution::NegativeBinomial::new(1.0 / dispersion, 1.0 / (1.0 + dispersion * log_mean.exp())).unwrap()
}

/// A quick fit of a small GP.
pub fn fit(likelihood: impl Into<Box<dyn Likelihood>>, data: &Dataset) -> Fitted {
    let model = small(Family::Gp).likelihood(likelihood).build().unwrap();
    let engine = Vi::new().steps(400).samples(1).prediction_draws(1).batch(100).learning_rate(0.05).threads(1);
    engine.fit(&model, data).unwrap()
}
