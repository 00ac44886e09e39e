//! Real targets, on the scale that suits them and within their bounds.

mod distribution;

use super::heavy_tailed::ln_average;
use super::{column_means, error_variances, per_target, start_targets};
use crate::LogNormalPrior;
use distribution::{MOST_EXTRA_VARIANCE, Warp, log_factor};
use dkp_core::{Context, Latent, Likelihood, Outcome, Var};
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;

/// The prior of τ.
const USUAL_SCATTER: f64 = 0.5;
const SCATTER_SPREAD: f64 = 0.7;
/// Added to σ², so that rows with no noise at all leave it above zero.
const LEAST_NOISE: f64 = 1e-10;
/// σ² may have to fall by many powers of ten in a short run.
const NOISE_STEP: f64 = 2.0;
/// Stands for a bound that there is not, since an outcome's parameters must be finite.
const FAR: f64 = 1e30;
const SIGNAL_NODES: usize = 12;

/// z(y) = f + heavy-tailed noise of variance σ² exp g, with y then held within its bounds.
///
/// The warp z is y itself; or asinh(y / k), which is a logarithm above the knee k and straight below it; or that between
/// two bounds, which is a logit away from them. Every y has a density, so a stray value is improbable but no error. The density
/// is that before the bounds are applied.
///
/// Each target has two latent functions: first come all the f, then all the g. It is made for the
/// [`Sites`](crate::Sites) read-out, which fits f as under Gaussian noise, and g and the tails to the leave-one-out errors.
/// The tails are a mixture of six Gaussians, whose log variances scatter by a learned τ. Side data are known error bars.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Warped {
    variance: f64,
    warp: Warp,
    #[serde(skip_serializing_if = "Option::is_none")]
    knee: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lower: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upper: Option<f64>,
}

impl Default for Warped {
    fn default() -> Self {
        Self { variance: 0.1, warp: Warp::None, knee: None, lower: None, upper: None }
    }
}

/// x = `offset` + `scale` y is the standardised target y in units of the knee, and the warp of x is `centre` + `spread` z.
struct Units {
    offset: Var,
    scale: Var,
    centre: Var,
    spread: Var,
}

impl Warped {
    /// No warp and no bounds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the scale logarithmic above `knee`, which is in the target's units.
    #[must_use]
    pub fn log(self, knee: f64) -> Self {
        Self { warp: Warp::Log, knee: Some(knee), ..self }
    }

    /// Makes the scale a logit, further than `knee` from either bound. It needs both bounds.
    #[must_use]
    pub fn logit(self, knee: f64) -> Self {
        Self { warp: Warp::Logit, knee: Some(knee), ..self }
    }

    /// Sets the least value that is predicted.
    #[must_use]
    pub fn lower(self, lower: f64) -> Self {
        Self { lower: Some(lower), ..self }
    }

    /// Sets the greatest value that is predicted.
    #[must_use]
    pub fn upper(self, upper: f64) -> Self {
        Self { upper: Some(upper), ..self }
    }

    fn check(&self, cx: &Context) {
        let (lower, upper) = self.range();
        cx.require(lower < upper, format_args!("`lower` must be below `upper`, not {lower} and {upper}"));
        let has_knee = self.knee.is_some_and(|knee| knee > 0.0 && knee.is_finite());
        cx.require(has_knee || self.warp == Warp::None, "a warp needs a `knee` above zero");
        cx.require((upper - lower).is_finite() || self.warp != Warp::Logit, "a logit needs `lower` and `upper`");
        let is_plain = cx.side().is_none() || self.warp == Warp::None;
        cx.require(is_plain, "error bars are in the target's own units, so they take no warp; set `warp` to \"none\"");
    }

    /// A value in the target's own units, as an x.
    fn in_knees(&self, value: Var) -> Var {
        let origin = if self.warp == Warp::Logit { self.lower.unwrap_or(0.0) } else { 0.0 };
        (value - origin) / self.knee.unwrap_or(1.0)
    }

    /// The distance between a logit's bounds, as an x.
    fn span(&self) -> Var {
        self.in_knees(Var::scalar(self.upper.unwrap_or(1.0)))
    }

    fn units(&self, cx: &Context) -> Units {
        self.check(cx);
        let (zero, one) = (Var::scalar(0.0), Var::scalar(1.0));
        if self.warp == Warp::None {
            return Units { offset: zero, scale: one, centre: zero, spread: one };
        }
        let (offset, scale) = (self.in_knees(cx.target_offset()), cx.target_scale() / self.knee.unwrap_or(1.0));
        let warped = self.warp(offset + scale * start_targets(cx));
        let centre = cx.fixed("centre", column_means(warped));
        let deviation = column_means((warped - centre).square()).sqrt();
        Units { offset, scale, centre, spread: cx.fixed("spread", (deviation - 1e-9).select(deviation, 1.0)) }
    }

    fn warp(&self, x: Var) -> Var {
        match self.warp {
            Warp::None => x,
            Warp::Log => asinh(x),
            Warp::Logit => asinh(x) - asinh(self.span() - x),
        }
    }

    fn unwarp(&self, warped: Var) -> Var {
        let growth = warped.clamp(-60.0, 60.0).exp();
        match self.warp {
            Warp::None => warped,
            Warp::Log => 0.5 * (growth - 1.0 / growth),
            Warp::Logit => {
                let (half, root) = (self.span() * 0.5, growth.sqrt());
                let (sinh, cosh) = (0.5 * (root - 1.0 / root), 0.5 * (root + 1.0 / root));
                half + sinh * (1.0 + (half / cosh).square()).sqrt()
            }
        }
    }

    /// z, and ln dz/dy.
    fn standardised(&self, y: Var, cx: &Context) -> (Var, Var) {
        let Units { offset, scale, centre, spread } = self.units(cx);
        let x = offset + scale * y;
        let flatness = |x: Var| 1.0 / (1.0 + x.square()).sqrt();
        let slope = match self.warp {
            Warp::None => Var::scalar(1.0),
            Warp::Log => flatness(x),
            Warp::Logit => flatness(x) + flatness(self.span() - x),
        };
        ((self.warp(x) - centre) / spread, (slope * scale / spread).ln())
    }

    fn learned_noise(&self, cx: &Context) -> Var {
        cx.scale_steps("variance", Var::scalar(NOISE_STEP));
        if self.keeps_units() {
            cx.set_target_units("variance", 2);
        }
        per_target("variance", self.variance, cx) + LEAST_NOISE
    }

    /// f, and the variance of z with the noise σ² and any error bars.
    fn signal_and_variance(latent: &Latent, noise: Var, cx: &Context) -> (Var, Var) {
        let targets = cx.signature().targets();
        let (signal, log_factor) = (latent.columns(0..targets), latent.columns(targets..2 * targets));
        let noise = noise * (log_factor.mean() + 0.5 * log_factor.variance()).exp();
        (signal.mean(), signal.variance() + noise + error_variances(cx))
    }

    /// ln p(y), where z has this centre and, but for its tails, this variance.
    fn ln_density(&self, mean: Var, variance: Var, y: Var, cx: &Context) -> Var {
        let (z, ln_slope) = self.standardised(y, cx);
        let most_extra = MOST_EXTRA_VARIANCE / self.units(cx).spread.square();
        let term = |component: usize| {
            let [slope, intercept] = log_factor(component);
            let mut extra = variance * (scatter(cx) * slope + intercept).exp_m1();
            if self.warp == Warp::Log {
                extra = extra / (1.0 + extra.max(0.0) / most_extra);
            }
            let own = variance + extra;
            -0.5 * ((z - mean).square() / own + (own * TAU).ln())
        };
        ln_average(term) + ln_slope
    }

    fn distribution(&self, latent: &Latent, cx: &Context) -> Outcome {
        let Units { offset, scale, centre, spread } = self.units(cx);
        let (mean, variance) = Self::signal_and_variance(latent, self.learned_noise(cx), cx);
        let bound = |value: Option<f64>, absent: f64| {
            let standardised = |value: f64| (value - cx.target_offset()) / cx.target_scale();
            value.filter(|value| value.is_finite()).map_or(Var::scalar(absent), standardised)
        };
        let (location, variance) = (centre + spread * mean, variance * spread.square());
        let (lower, upper) = (bound(self.lower, -FAR), bound(self.upper, FAR));
        Outcome::new(self.warp, [location, variance, scatter(cx), offset, scale, lower, upper])
    }
}

fn scatter(cx: &Context) -> Var {
    let start = Var::full((1, cx.signature().targets()), USUAL_SCATTER);
    cx.parameter_with_prior("scatter", start, &LogNormalPrior::new(USUAL_SCATTER, SCATTER_SPREAD))
}

fn asinh(x: Var) -> Var {
    let size = (x.abs() + (x.square() + 1.0).sqrt()).ln();
    x.select(size, -size)
}

#[typetag::serde(name = "dkp.warped")]
impl Likelihood for Warped {
    fn keeps_units(&self) -> bool {
        self.warp == Warp::None
    }

    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let (mean, variance) = Self::signal_and_variance(&Latent::new(f, Var::scalar(0.0)), self.learned_noise(cx), cx);
        self.ln_density(mean, variance, y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        self.distribution(&Latent::new(f, Var::scalar(0.0)), cx)
    }

    fn latent_width(&self, targets: usize) -> usize {
        2 * targets
    }

    /// The tails widen the uncertainty in f along with the noise, since both are only estimates.
    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        if cx.conditions_on_rows() {
            return vec![(1.0, self.distribution(latent, cx))];
        }
        latent.samples(4, cx).into_iter().map(|(weight, f)| (weight, self.outcome(f, cx))).collect()
    }

    fn as_gaussian(&self, y: Var, cx: &Context) -> Option<(Var, Var)> {
        Some((self.standardised(y, cx).0, self.learned_noise(cx) + error_variances(cx)))
    }

    fn log_predictive(&self, latent: &Latent, y: Var, cx: &Context) -> Option<Var> {
        // σ² also weighs the rows in the mean, so it is left to the marginal likelihood.
        let (mean, variance) = Self::signal_and_variance(latent, self.learned_noise(cx).detach(), cx);
        Some(self.ln_density(mean, variance, y, cx))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }

    fn signal(&self, latent: &Latent, cx: &Context) -> Option<Latent> {
        if self.warp == Warp::None {
            return None;
        }
        let Units { offset, scale, centre, spread } = self.units(cx);
        let targets = cx.signature().targets();
        let signal = latent.columns(0..targets);
        let noise = self.learned_noise(cx) * latent.mean().columns(targets..2 * targets).exp() * spread.square();
        // Noise on a log scale raises the mean. On a logit scale it moves it little.
        let lift = if self.warp == Warp::Log { (0.5 * noise).exp() } else { Var::scalar(1.0) };
        let in_units = |f: Var| (self.unwarp(centre + spread * f) * lift - offset) / scale;
        Some(super::moments_of(&signal, SIGNAL_NODES, in_units))
    }

    fn range(&self) -> (f64, f64) {
        (self.lower.unwrap_or(f64::NEG_INFINITY), self.upper.unwrap_or(f64::INFINITY))
    }
}
