//! What keeps natural gradients from overshooting under a likelihood whose curvature is not steady.
//!
//! A site's update is a Newton step. Beside a kink or in a heavy tail the curvature is next to zero, and that step goes far
//! too far. Under a double exponential the curvature is so large that the site would pin f where it stands. No
//! safeguard moves the fixed point.

use super::Observations;
use crate::{Latent, Var};

/// The multiples of the last round's step in the mean that are tried, of which the first wins a tie. The longest is for the
/// steep side of a double exponential, down which Newton's method only creeps.
const STEPS: [f64; 4] = [1.0, 0.03, 0.25, 4.0];
/// Stands for an ELBO that has overflowed, and is finite in single precision too.
const HOPELESS: f64 = -1e30;
/// A row is lost once its site would multiply the precision of its f by more than this.
const LOST: f64 = 1e6;
/// The most that one round adds to the precision of a row's f, as a multiple of that precision.
const MOST_GAINED: f64 = 10.0;

/// The posterior at a block's rows that some sites give.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub marginals: Latent,
    /// α = K⁻¹ m, so that the prior charges ½ αᵀ m for the mean m.
    weights: Var,
}

impl Estimate {
    pub fn new(observations: &Observations, marginals: Latent) -> Self {
        let Observations { roots, whitened, .. } = *observations;
        Self { marginals, weights: (roots * (whitened - roots * marginals.mean())).detach() }
    }

    /// What to add to the whitened `observations`, which gave this estimate, so that its step from the `earlier` mean has
    /// the length with the highest ELBO. `expected` gives the ELBO's expected log-likelihood.
    ///
    /// The precisions stay, so this needs no factorisation: m and α both move along a straight line.
    pub fn line_search(&self, earlier: &Self, observations: &Observations, expected: impl Fn(&Latent) -> Var) -> Var {
        let (to_mean, to_weights) = (earlier.marginals.mean() - self.marginals.mean(), earlier.weights - self.weights);
        let tried = |step: f64| {
            let back = 1.0 - step;
            let (mean, weights) = (self.marginals.mean() + to_mean * back, self.weights + to_weights * back);
            let elbo = expected(&Latent::new(mean, self.marginals.variance())) - 0.5 * (weights * mean).sum();
            (Var::scalar(back), Var::scalar(HOPELESS).less_than(elbo).select(elbo, HOPELESS))
        };
        let [whole, others @ ..] = STEPS.map(tried);
        let (back, _) = others.into_iter().fold(whole, |best, next| {
            let is_better = best.1.less_than(next.1);
            (is_better.select(next.0, best.0), is_better.select(next.1, best.1))
        });
        let roots = observations.roots;
        (back * (to_weights / roots.select(roots, 1.0) + to_mean * roots)).detach()
    }

    /// The `proposed` sites, but where a row is so lost that its slopes are of no use or overflow, one that pulls its f
    /// towards a value that `suits` its target.
    pub fn rescued(&self, proposed: Var, suits: Var) -> Var {
        let variance = self.marginals.variance();
        let is_near = (proposed.columns(0..variance.cols()) * variance).less_than(LOST);
        let precisions = MOST_GAINED / variance;
        is_near.beside(is_near).select(proposed, precisions.beside(precisions * suits))
    }

    /// The share of the way that each site may move, at most `damping`, where all the way would add `gain` to its precision.
    pub fn safe_damping(&self, damping: f64, gain: Var) -> Var {
        damping / (self.marginals.variance() * gain * (damping / MOST_GAINED)).max(1.0)
    }

    /// How far each marginal lies from the `earlier` one: about twice their KL divergence.
    pub fn change_from(&self, earlier: &Self) -> Var {
        let (now, before) = (self.marginals, earlier.marginals);
        (now.mean() - before.mean()).square() / now.variance()
            + 0.5 * (now.variance() / before.variance()).ln().square()
    }
}
