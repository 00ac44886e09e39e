//! Targets whose values are bounded by their kind.
//!
//! A mixture of them can span many orders of magnitude, so it is searched on a scale that stretches it over the real line.

use dkp_core::TargetKind;

/// Where a target's values lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Support {
    Counts,
    /// From zero up; zero may have a probability of its own.
    Amounts,
    Proportions,
}

impl Support {
    pub fn of(kind: TargetKind) -> Option<Self> {
        match kind {
            TargetKind::Count => Some(Self::Counts),
            TargetKind::Positive | TargetKind::NonNegative => Some(Self::Amounts),
            TargetKind::Proportion => Some(Self::Proportions),
            _ => None,
        }
    }

    pub fn stretch(self, y: f64) -> f64 {
        match self {
            Self::Counts => y.ln_1p(),
            Self::Amounts => y.ln(),
            Self::Proportions => (y / (1.0 - y)).ln(),
        }
    }

    pub fn unstretch(self, t: f64) -> f64 {
        match self {
            Self::Counts => t.exp_m1().round(),
            Self::Amounts => t.exp(),
            Self::Proportions => 1.0 / (1.0 + (-t).exp()),
        }
    }

    /// The centre and the spread, once stretched, of a distribution with these moments, were it log-normal.
    pub fn guess(self, (mean, variance): (f64, f64)) -> (f64, f64) {
        let size = match self {
            Self::Counts => 1.0 + mean,
            Self::Amounts => mean,
            Self::Proportions => mean * (1.0 - mean),
        };
        let spread = (variance / size / size).ln_1p().sqrt().max(1e-9);
        let skew = if self == Self::Proportions { 0.0 } else { 0.5 * spread * spread };
        let centre = self.stretch(mean) - skew;
        if centre.is_finite() && spread < 5.0 { (centre, spread) } else { (0.0, 1.0) }
    }
}
