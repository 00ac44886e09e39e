//! The distribution of a warped target.

use super::Warp;
use crate::likelihoods::heavy_tailed::NODES;
use dkp_core::statrs::distribution::{Continuous, ContinuousCDF};
use dkp_core::statrs::function::erf::erfc;
use dkp_core::statrs::statistics::{Distribution, Max, Min};
use std::cell::OnceCell;
use std::f64::consts::TAU;

pub(super) const COMPONENTS: usize = NODES.len() + 1;
/// The share of rows that are outliers, and the log of the factor on their variance. Neither is learned, since training rows
/// with no outlier don't show that there are none.
const OUTLIERS: f64 = 0.002;
const OUTLIER_LOG_FACTOR: f64 = 3.5;
/// On a log scale, no component's variance is more than this above the central one's, or the tails would carry the mean.
pub(super) const MOST_EXTRA_VARIANCE: f64 = 1.5;
/// Moments are sums over this many even steps of the standard score on each side of zero, this far apart.
const STEPS: i32 = 20;
const SPACING: f64 = 0.35;

pub(super) fn component_weight(component: usize) -> f64 {
    NODES.get(component).map_or(OUTLIERS, |(_, weight)| weight * (1.0 - OUTLIERS))
}

/// a and b, where a component's variance is exp(a τ + b) times the central one's.
pub(super) fn log_factor(component: usize) -> [f64; 2] {
    NODES.get(component).map_or([0.0, OUTLIER_LOG_FACTOR], |&(node, _)| [node, 0.0])
}

/// y within its bounds, where the warp of x = `offset` + `scale` y is a mixture of Gaussians about `location`.
pub(super) struct Target {
    warp: Warp,
    location: f64,
    deviations: [f64; COMPONENTS],
    offset: f64,
    scale: f64,
    lower: f64,
    upper: f64,
    moments: OnceCell<(f64, f64)>,
}

impl Target {
    pub fn new(warp: Warp, [location, variance, scatter, offset, scale, lower, upper]: [f64; 7]) -> Option<Self> {
        let deviations = std::array::from_fn(|component| {
            let [slope, intercept] = log_factor(component);
            let extra = variance * (slope * scatter + intercept).exp_m1();
            let damping = if warp == Warp::Log { 1.0 + extra.max(0.0) / MOST_EXTRA_VARIANCE } else { 1.0 };
            (variance + extra / damping).max(f64::MIN_POSITIVE).sqrt()
        });
        let target = Self { warp, location, deviations, offset, scale, lower, upper, moments: OnceCell::new() };
        (variance > 0.0).then_some(target)
    }

    /// The distance between a logit's bounds, as an x.
    fn span(&self) -> f64 {
        self.scale * (self.upper - self.lower)
    }

    /// The warp of y, and its slope.
    fn warped(&self, y: f64) -> (f64, f64) {
        let x = self.offset + self.scale * y;
        let slope = |x: f64| self.scale / x.hypot(1.0);
        match self.warp {
            Warp::None => (x, self.scale),
            Warp::Log => (x.asinh(), slope(x)),
            Warp::Logit => (x.asinh() - (self.span() - x).asinh(), slope(x) + slope(self.span() - x)),
        }
    }

    fn unwarped(&self, warped: f64) -> f64 {
        let x = match self.warp {
            Warp::None => warped,
            Warp::Log => warped.clamp(-200.0, 200.0).sinh(),
            Warp::Logit => {
                let (half, angle) = (0.5 * self.span(), 0.5 * warped.clamp(-200.0, 200.0));
                half + angle.sinh() * (half / angle.cosh()).hypot(1.0)
            }
        };
        ((x - self.offset) / self.scale).clamp(self.lower, self.upper)
    }

    fn components(&self) -> impl Iterator<Item = (f64, f64)> {
        self.deviations.into_iter().enumerate().map(|(component, deviation)| (component_weight(component), deviation))
    }

    fn moments(&self) -> (f64, f64) {
        *self.moments.get_or_init(|| {
            let room = (self.location - self.lower).min(self.upper - self.location);
            if self.warp == Warp::None && self.deviations.iter().all(|deviation| room > 7.0 * deviation) {
                return (
                    self.location,
                    self.components().map(|(weight, deviation)| weight * deviation * deviation).sum(),
                );
            }
            let median = self.unwarped(self.location);
            let (mut mass, mut shift, mut square) = (0.0, 0.0, 0.0);
            for score in (-STEPS..=STEPS).map(|step| f64::from(step) * SPACING) {
                let density = (-0.5 * score * score).exp();
                mass += density;
                for (weight, deviation) in self.components() {
                    let gap = self.unwarped(self.location + deviation * score) - median;
                    shift += density * weight * gap;
                    square += density * weight * gap * gap;
                }
            }
            (median + shift / mass, (square / mass - (shift / mass).powi(2)).max(0.0))
        })
    }
}

impl Continuous<f64, f64> for Target {
    fn pdf(&self, y: f64) -> f64 {
        self.ln_pdf(y).exp()
    }

    fn ln_pdf(&self, y: f64) -> f64 {
        let (warped, slope) = self.warped(y);
        let exponent = |deviation: f64| -0.5 * ((warped - self.location) / deviation).powi(2);
        let widest = exponent(self.deviations.into_iter().fold(0.0, f64::max));
        let terms =
            self.components().map(|(weight, deviation)| weight * (exponent(deviation) - widest).exp() / deviation);
        widest + (terms.sum::<f64>() * slope / TAU.sqrt()).ln()
    }
}

impl ContinuousCDF<f64, f64> for Target {
    fn cdf(&self, y: f64) -> f64 {
        if y < self.lower || y >= self.upper {
            return f64::from(y >= self.upper);
        }
        let gap = (self.location - self.warped(y).0) * std::f64::consts::FRAC_1_SQRT_2;
        self.components().map(|(weight, deviation)| weight * 0.5 * erfc(gap / deviation)).sum()
    }
}

impl Distribution<f64> for Target {
    fn mean(&self) -> Option<f64> {
        Some(self.moments().0)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.moments().1)
    }
}

impl Min<f64> for Target {
    fn min(&self) -> f64 {
        self.lower
    }
}

impl Max<f64> for Target {
    fn max(&self) -> f64 {
        self.upper
    }
}
