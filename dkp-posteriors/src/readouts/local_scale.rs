//! How large the errors are around a row, from the leave-one-out errors of the training rows that are like it.

use crate::NormalPrior;
use dkp_core::engine::{Observations, Solution};
use dkp_core::{Context, Gram, Var};

/// 1 / E|z| for a standard normal z.
const PER_ABSOLUTE_ERROR: f64 = 1.253_314_137_315_500_3;
/// The prior deviations of the logarithms of c, of κ and of each rate.
const LEVEL_DEVIATION: f64 = 0.2;
const TRUST_DEVIATION: f64 = 2.0;
const RATE_DEVIATION: f64 = 2.0;
/// The prior median of κ. A few rows then move s only a little.
const USUAL_TRUST: f64 = 0.1;
/// The least share of a row's leftover variance that leaving another out can leave, which only rounding goes below.
const LEAST_SHARE: f64 = 1e-9;

/// s = c (1 + Σᵢ wᵢ |zᵢ| √(π/2)) / (1 + Σᵢ wᵢ), where zᵢ is training row i's standardised leave-one-out error.
///
/// The weight is wᵢ = κ / (1 + dᵢ²)², times the row's own. The squared distance dᵢ² adds up those in some nodes, that between the two
/// predicted means, and that between the logarithms of the two predicted variances, each at a learned rate. All of c, κ and
/// the rates are fitted to the rows' leave-one-out densities. With no row near, or with few rows at all, s is c.
pub(super) struct LocalScale {
    /// Each with its rate.
    grams: Vec<(Gram, Var)>,
    mean_rate: Var,
    variance_rate: Var,
    trust: Var,
    level: Var,
}

/// What is predicted for training rows without their own observations, as a row or as a matrix of rows.
struct LeftOut {
    mean: Var,
    /// With the noise.
    variance: Var,
    absolute_error: Var,
}

impl LeftOut {
    /// From the diagonal of M⁻¹ and from M⁻¹ w, both laid along rows.
    fn new(observations: &Observations, leftover: Var, pull: Var) -> Self {
        let roots = observations.roots.t();
        let units = 1.0 / roots.select(roots, 1.0);
        let error = pull / leftover * units;
        let variance = (1.0 / leftover - 1.0).max(0.0) * units.square() + noise(observations).t();
        Self {
            mean: observations.whitened.t() * units - error,
            variance,
            absolute_error: error.abs() / variance.sqrt(),
        }
    }

    fn detached(&self) -> Self {
        Self {
            mean: self.mean.detach(),
            variance: self.variance.detach(),
            absolute_error: self.absolute_error.detach(),
        }
    }
}

fn noise(observations: &Observations) -> Var {
    observations.noise.unwrap_or(Var::full(observations.roots.shape(), 1.0))
}

/// How much each row counts, laid along a row. It is zero for one with no observation.
fn counts(observations: &Observations) -> Var {
    observations.counts.map_or(observations.roots.detach().select(1.0, 0.0), |counts| counts.totals).t()
}

impl LocalScale {
    pub fn new(grams: &[Gram], cx: &Context) -> Self {
        let positive = |name: &str, deviation: f64| {
            cx.parameter_with_prior(name, Var::scalar(0.0), &NormalPrior::new(0.0, deviation)).exp()
        };
        let with_rate = |(node, gram): (usize, &Gram)| (*gram, positive(&format!("ln_rate.{node}"), RATE_DEVIATION));
        Self {
            grams: grams.iter().enumerate().map(with_rate).collect(),
            mean_rate: positive("ln_mean_rate", RATE_DEVIATION),
            variance_rate: positive("ln_variance_rate", RATE_DEVIATION),
            trust: positive("ln_trust", TRUST_DEVIATION) * USUAL_TRUST,
            level: positive("ln_level", LEVEL_DEVIATION),
        }
    }

    /// s at the data rows, whose function has this mean and variance.
    pub fn at_rows(&self, posterior: &Solution, mean: Var, variance: Var) -> Var {
        let observations = posterior.observations();
        let known = LeftOut::new(&observations, posterior.leftover().t(), posterior.pull().t());
        let in_nodes = self.distances(|_, gram| gram.tt() + gram.ii().diagonal().t() - gram.ti() * 2.0);
        let variance = variance + noise(&observations).mean();
        self.average(in_nodes, mean, variance, &known, counts(&observations))
    }

    /// s at each training row, as if it had not been observed.
    ///
    /// A close neighbour's error mirrors the row's own, which a new row's neighbours cannot. So each neighbour's error is
    /// taken with both rows left out.
    pub fn left_out(&self, posterior: &Solution) -> Var {
        let observations = posterior.observations();
        let (inverse, leftover, pull) = (posterior.inverse(), posterior.leftover(), posterior.pull());
        let own = LeftOut::new(&observations, leftover.t(), pull.t()).detached();
        let pair_leftover = (leftover.t() - inverse.square() / leftover).max(leftover.t() * LEAST_SHARE);
        let others = LeftOut::new(&observations, pair_leftover, pull.t() - inverse * (pull / leftover)).detached();

        let in_nodes = self.distances(|node, gram| {
            let squared = gram.ii().diagonal() + gram.ii().diagonal().t() - gram.ii() * 2.0;
            // Only the first node learns from the scale, since the signal may use the rest.
            if node == 0 { squared } else { squared.detach() }
        });
        let counts = counts(&observations) * (1.0 - Var::identity(leftover.rows()));
        self.average(in_nodes, own.mean.t(), own.variance.t(), &others, counts)
    }

    /// The sum of the squared distances in the nodes, each at its rate.
    fn distances(&self, in_node: impl Fn(usize, &Gram) -> Var) -> Var {
        let term = |(node, (gram, rate)): (usize, &(Gram, Var))| in_node(node, gram).guard(0.0, f64::INFINITY) * *rate;
        self.grams.iter().enumerate().map(term).sum()
    }

    fn average(&self, in_nodes: Var, mean: Var, variance: Var, known: &LeftOut, counts: Var) -> Var {
        let in_means = (mean - known.mean).square() * self.mean_rate;
        let ratio = variance.sqrt() / known.variance.sqrt();
        // Close to the square of the log ratio of the variances, at a fraction of its cost.
        let in_variances = (ratio + 1.0 / ratio - 2.0) * (4.0 * self.variance_rate);
        let weights = counts / (1.0 + in_nodes + in_means + in_variances).square();
        let errors = (weights * known.absolute_error).row_sums() * PER_ABSOLUTE_ERROR;
        self.level * (1.0 + self.trust * errors) / (1.0 + self.trust * weights.row_sums())
    }
}
