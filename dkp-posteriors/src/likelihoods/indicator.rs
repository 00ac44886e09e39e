//! A number that is zero or one.

use super::{Bernoulli, moments_of};
use dkp_core::statrs::distribution;
use dkp_core::{Context, Latent, Likelihood, Outcome, TargetKind, Var};

/// Even nodes on each side of the mean, this far apart, follow the sigmoid however wide f is.
const NODES: i32 = 26;
const SPACING: f64 = 0.25;
const SIGNAL_NODES: usize = 32;

dkp_core::settings! {
    /// [`Bernoulli`] for a target that is a number and not a class, so that its predicted mean is the chance of a one.
    pub struct Indicator {}
}

fn with_chance(chance: Var) -> Outcome {
    Outcome::counts([chance], |[chance]| distribution::Bernoulli::new(chance.clamp(1e-300, 1.0 - f64::EPSILON)).ok())
}

#[typetag::serde(name = "dkp.indicator")]
impl Likelihood for Indicator {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        // A larger count is as good as impossible, but must not make training's arithmetic infinite.
        (y - 1.0).select(-1e3, Bernoulli::new().log_density(f, y, cx))
    }

    fn outcome(&self, f: Var, _cx: &Context) -> Outcome {
        with_chance(f.sigmoid())
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Count
    }

    fn range(&self) -> (f64, f64) {
        (0.0, 1.0)
    }

    fn start(&self, y: Var) -> Var {
        Bernoulli::new().start(y.min(1.0))
    }

    fn predictive(&self, latent: &Latent, _cx: &Context) -> Vec<(f64, Outcome)> {
        let scores = || (-NODES..=NODES).map(|node| f64::from(node) * SPACING);
        let density = |score: f64| (-0.5 * score * score).exp();
        let term = |score: f64| (latent.mean() + latent.variance().sqrt() * score).sigmoid() * density(score);
        vec![(1.0, with_chance(scores().map(term).sum::<Var>() / scores().map(density).sum::<f64>()))]
    }

    fn log_predictive(&self, latent: &Latent, y: Var, cx: &Context) -> Option<Var> {
        Bernoulli::new().log_predictive(latent, y.min(1.0), cx)
    }

    fn signal(&self, latent: &Latent, _cx: &Context) -> Option<Latent> {
        Some(moments_of(latent, SIGNAL_NODES, Var::sigmoid))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
