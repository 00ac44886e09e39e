//! Plug-in likelihoods whose curvature is far from steady: with a kink, a heavy tail or a double exponential.

use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{self, Continuous, ContinuousCDF};
use dkp_models::statrs::statistics::{Distribution, Max, Min};
use serde::{Deserialize, Serialize};
use std::f64::consts::PI;

/// The quantile of y that [`Form::Pinball`] makes f.
const QUANTILE: f64 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    Laplace,
    Cauchy,
    Gumbel,
    Pinball,
}

pub const FORMS: [Form; 4] = [Form::Laplace, Form::Cauchy, Form::Gumbel, Form::Pinball];

impl Form {
    /// The log density of noise of scale one.
    pub fn log_density(self, z: f64) -> f64 {
        match self {
            Self::Laplace => -z.abs() - 2_f64.ln(),
            Self::Cauchy => -(z * z).ln_1p() - PI.ln(),
            Self::Gumbel => -z - (-z).exp(),
            Self::Pinball => (QUANTILE * (1.0 - QUANTILE)).ln() - z * (QUANTILE - f64::from(z < 0.0)),
        }
    }

    /// The value of that noise below which lies this `share` of it.
    pub fn quantile(self, share: f64) -> f64 {
        match self {
            Self::Laplace => (0.5 - share).signum() * (1.0 - 2.0 * (share - 0.5).abs()).ln(),
            Self::Cauchy => (PI * (share - 0.5)).tan(),
            Self::Gumbel => -(-share.ln()).ln(),
            Self::Pinball if share < QUANTILE => (share / QUANTILE).ln() / (1.0 - QUANTILE),
            Self::Pinball => -((1.0 - share) / (1.0 - QUANTILE)).ln() / QUANTILE,
        }
    }
}

/// y = f + b z, with the scale b learned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoughNoise {
    form: Form,
    /// A false claim, which takes away the sites' safeguards.
    pub claims_steadiness: bool,
}

impl RoughNoise {
    pub fn new(form: Form) -> Self {
        Self { form, claims_steadiness: false }
    }
}

#[typetag::serde(name = "rough-noise")]
impl Likelihood for RoughNoise {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let scale = cx.positive("scale", 0.3);
        let z = (y - f) / scale;
        let standard = match self.form {
            Form::Laplace => -z.abs() - 2_f64.ln(),
            Form::Cauchy => -z.square().ln_1p() - PI.ln(),
            Form::Gumbel => -z - (-z).exp(),
            Form::Pinball => (QUANTILE * (1.0 - QUANTILE)).ln() - (z * QUANTILE).max(z * (QUANTILE - 1.0)),
        };
        standard - scale.ln()
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        let parameters = [f, cx.positive("scale", 0.3)];
        match self.form {
            Form::Laplace => Outcome::continuous(parameters, |[f, scale]| distribution::Laplace::new(f, scale).ok()),
            Form::Cauchy => Outcome::continuous(parameters, |[f, scale]| distribution::Cauchy::new(f, scale).ok()),
            Form::Gumbel => Outcome::continuous(parameters, |[f, scale]| distribution::Gumbel::new(f, scale).ok()),
            Form::Pinball => Outcome::continuous(parameters, |[f, scale]| Some(AsymmetricLaplace { f, scale })),
        }
    }

    fn has_steady_curvature(&self) -> bool {
        self.claims_steadiness
    }
}

/// The distribution whose log density is a quantile loss.
struct AsymmetricLaplace {
    f: f64,
    scale: f64,
}

impl Continuous<f64, f64> for AsymmetricLaplace {
    fn pdf(&self, y: f64) -> f64 {
        self.ln_pdf(y).exp()
    }

    fn ln_pdf(&self, y: f64) -> f64 {
        Form::Pinball.log_density((y - self.f) / self.scale) - self.scale.ln()
    }
}

impl ContinuousCDF<f64, f64> for AsymmetricLaplace {
    fn cdf(&self, y: f64) -> f64 {
        let z = (y - self.f) / self.scale;
        if z < 0.0 { QUANTILE * (z * (1.0 - QUANTILE)).exp() } else { 1.0 - (1.0 - QUANTILE) * (-z * QUANTILE).exp() }
    }
}

impl Distribution<f64> for AsymmetricLaplace {
    fn mean(&self) -> Option<f64> {
        Some(self.f + self.scale * (1.0 / QUANTILE - 1.0 / (1.0 - QUANTILE)))
    }

    fn variance(&self) -> Option<f64> {
        Some(self.scale.powi(2) * (QUANTILE.powi(-2) + (1.0 - QUANTILE).powi(-2)))
    }
}

impl Min<f64> for AsymmetricLaplace {
    fn min(&self) -> f64 {
        f64::NEG_INFINITY
    }
}

impl Max<f64> for AsymmetricLaplace {
    fn max(&self) -> f64 {
        f64::INFINITY
    }
}
