//! How large the errors are around a row, from the leave-one-out errors of the training rows that are like it.

use crate::NormalPrior;
use dkp_core::engine::{ErrorSample, LeftOut, Observations, Solution};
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
    /// That of each node.
    rates: Vec<Var>,
    mean_rate: Var,
    variance_rate: Var,
    trust: Var,
    level: Var,
}

/// From the diagonal of M⁻¹ and from M⁻¹ w, both laid along rows. It passes no gradient.
fn left_out(observations: &Observations, leftover: Var, pull: Var) -> LeftOut {
    let roots = observations.roots.t();
    let units = 1.0 / roots.select(roots, 1.0);
    let error = pull / leftover * units;
    let variance = (1.0 / leftover - 1.0).max(0.0) * units.square() + observations.noise_variance().t();
    let (mean, absolute_error) = (observations.whitened.t() * units - error, error.abs() / variance.sqrt());
    let [mean, variance, absolute_error] = [mean, variance, absolute_error].map(Var::detach);
    LeftOut { mean, variance, absolute_error, count: observations.totals().t() }
}

impl LocalScale {
    pub fn new(nodes: usize, cx: &Context) -> Self {
        let positive = |name: &str, deviation: f64| {
            cx.parameter_with_prior(name, Var::scalar(0.0), &NormalPrior::new(0.0, deviation)).exp()
        };
        Self {
            rates: (0..nodes).map(|node| positive(&format!("ln_rate.{node}"), RATE_DEVIATION)).collect(),
            mean_rate: positive("ln_mean_rate", RATE_DEVIATION),
            variance_rate: positive("ln_variance_rate", RATE_DEVIATION),
            trust: positive("ln_trust", TRUST_DEVIATION) * USUAL_TRUST,
            level: positive("ln_level", LEVEL_DEVIATION),
        }
    }

    /// s at the data rows of a function's posterior, where the nodes have these `grams`.
    pub fn at_rows(&self, posterior: &Solution, grams: &[Gram]) -> Var {
        let (observations, (mean, variance)) = (posterior.observations(), posterior.moments());
        let known = left_out(&observations, posterior.leftover().t(), posterior.pull().t());
        let distances = Vec::from_iter(grams.iter().map(Gram::squared_distances));
        self.average(mean, variance + observations.noise_variance().mean(), [(&known, &distances[..])])
    }

    /// s at the data rows, where one of the functions has this mean and this variance with the noise, from some of the training rows.
    pub fn by_samples(&self, samples: &[ErrorSample], function: usize, mean: Var, variance: Var) -> Var {
        self.average(mean, variance, samples.iter().map(|sample| (&sample.left_out[function], &sample.distances[..])))
    }

    /// s at each training row, as if it had not been observed.
    ///
    /// A close neighbour's error mirrors the row's own, which a new row's neighbours cannot. So each neighbour's error is
    /// taken with both rows left out.
    pub fn left_out(&self, posterior: &Solution, grams: &[Gram]) -> Var {
        let observations = posterior.observations();
        let (inverse, leftover, pull) = (posterior.inverse(), posterior.leftover(), posterior.pull());
        let own = left_out(&observations, leftover.t(), pull.t());
        let pair_leftover = (leftover.t() - inverse.square() / leftover).max(leftover.t() * LEAST_SHARE);
        let mut others = left_out(&observations, pair_leftover, pull.t() - inverse * (pull / leftover));
        others.count *= 1.0 - Var::identity(leftover.rows());

        let in_node = |(node, gram): (usize, &Gram)| {
            let squared = gram.ii().diagonal() + gram.ii().diagonal().t() - gram.ii() * 2.0;
            // Only the first node learns from the scale, since the signal may use the rest.
            if node == 0 { squared } else { squared.detach() }
        };
        let distances = Vec::from_iter(grams.iter().enumerate().map(in_node));
        self.average(own.mean.t(), own.variance.t(), [(&others, &distances[..])])
    }

    /// s, from sets of training rows that each come with their squared distances in the nodes.
    fn average<'a>(&self, mean: Var, variance: Var, sets: impl IntoIterator<Item = (&'a LeftOut, &'a [Var])>) -> Var {
        let sums = |(known, distances): (&LeftOut, &[Var])| {
            let in_nodes: Var =
                distances.iter().zip(&self.rates).map(|(it, &rate)| it.guard(0.0, f64::INFINITY) * rate).sum();
            let in_means = (mean - known.mean).square() * self.mean_rate;
            let ratio = variance.sqrt() / known.variance.sqrt();
            // Close to the square of the log ratio of the variances, at a fraction of its cost.
            let in_variances = (ratio + 1.0 / ratio - 2.0) * (4.0 * self.variance_rate);
            let weights = known.count / (1.0 + in_nodes + in_means + in_variances).square();
            ((weights * known.absolute_error).row_sums(), weights.row_sums())
        };
        let (errors, weights): (Vec<Var>, Vec<Var>) = sets.into_iter().map(sums).unzip();
        let [errors, weights] = [errors, weights].map(|terms| terms.into_iter().sum::<Var>());
        self.level * (1.0 + self.trust * (errors * PER_ABSOLUTE_ERROR)) / (1.0 + self.trust * weights)
    }
}
