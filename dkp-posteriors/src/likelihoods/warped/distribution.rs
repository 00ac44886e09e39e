//! The distribution of a warped target.

use crate::likelihoods::heavy_tailed::{COMPONENTS, NODES, average, chance_below, ln_density, weight};
use dkp_core::engine::Family;
use serde::{Deserialize, Serialize};

/// The log of the factor on an outlier's variance.
const OUTLIER_LOG_FACTOR: f64 = 3.5;
/// On a log scale, no component's variance is more than this above the central one's, or the tails would carry the mean.
pub(super) const MOST_EXTRA_VARIANCE: f64 = 1.5;
/// Moments are sums over this many even steps of the standard score on each side of zero, this far apart.
const STEPS: i32 = 20;
const SPACING: f64 = 0.35;

/// The scale on which a [`Warped`](super::Warped) target is a function plus noise. As a family, its members are [`Target`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Warp {
    #[default]
    None,
    Log,
    Logit,
}

/// a and b, where a component's variance is exp(a τ + b) times the central one's.
pub(super) fn log_factor(component: usize) -> [f64; 2] {
    NODES.get(component).map_or([0.0, OUTLIER_LOG_FACTOR], |&(node, _)| [node, 0.0])
}

/// y within its bounds, where the warp of x = `offset` + `scale` y is a mixture of Gaussians about `location`.
struct Target {
    warp: Warp,
    location: f64,
    variances: [f64; COMPONENTS],
    offset: f64,
    scale: f64,
    lower: f64,
    upper: f64,
}

impl Target {
    fn new(warp: Warp, parameters: &[f64]) -> Option<Self> {
        let [location, variance, scatter, offset, scale, lower, upper] = parameters.try_into().ok()?;
        let variances = std::array::from_fn(|component| {
            let [slope, intercept] = log_factor(component);
            let extra = variance * (slope * scatter + intercept).exp_m1();
            let damping = if warp == Warp::Log { 1.0 + extra.max(0.0) / MOST_EXTRA_VARIANCE } else { 1.0 };
            (variance + extra / damping).max(f64::MIN_POSITIVE)
        });
        (variance > 0.0).then_some(Self { warp, location, variances, offset, scale, lower, upper })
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

    fn moments(&self) -> (f64, f64) {
        let (room, deviations) =
            ((self.location - self.lower).min(self.upper - self.location), self.variances.map(f64::sqrt));
        if self.warp == Warp::None && deviations.iter().all(|deviation| room > 7.0 * deviation) {
            return (self.location, average(self.variances, |variance| variance));
        }
        let median = self.unwarped(self.location);
        let (mut mass, mut shift, mut square) = (0.0, 0.0, 0.0);
        for score in (-STEPS..=STEPS).map(|step| f64::from(step) * SPACING) {
            let density = (-0.5 * score * score).exp();
            mass += density;
            for (component, deviation) in deviations.into_iter().enumerate() {
                let gap = self.unwarped(self.location + deviation * score) - median;
                shift += density * weight(component) * gap;
                square += density * weight(component) * gap * gap;
            }
        }
        (median + shift / mass, (square / mass - (shift / mass).powi(2)).max(0.0))
    }
}

impl Family for Warp {
    fn moments(&self, parameters: &[f64]) -> (f64, f64) {
        Target::new(*self, parameters).map_or((f64::NAN, f64::NAN), |target| target.moments())
    }

    fn cdf(&self, parameters: &[f64], y: f64) -> f64 {
        let Some(target) = Target::new(*self, parameters) else { return f64::NAN };
        if y < target.lower || y >= target.upper {
            return f64::from(y >= target.upper);
        }
        chance_below(target.warped(y).0 - target.location, target.variances)
    }

    fn log_density(&self, parameters: &[f64], y: f64) -> f64 {
        let Some(target) = Target::new(*self, parameters) else { return f64::NAN };
        let (warped, slope) = target.warped(y);
        ln_density(warped - target.location, target.variances) + slope.ln()
    }

    fn sharpen(&self, parameters: &mut [f64], power: f64) {
        // Under a warp, the mean would move with the variance.
        if let (Self::None, [_location, variance, ..]) = (self, parameters) {
            *variance /= power;
        }
    }
}
