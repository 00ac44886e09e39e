//! Joint draws of the outcomes at some rows, from fixed noise.

use crate::acquisition::{Prospect, Worth};
use crate::belief::Belief;
use dkp_core::ndarray::{Array1, Array2, Array3, Axis, s};
use dkp_core::statrs::distribution::{ContinuousCDF, Normal};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use std::ops::Range;

/// A row is taken as known already if less than this share of its variance is left.
const KNOWN_BELOW: f64 = 1e-8;

/// Standard normal numbers, indexed by goal, by the order in which a row is settled, and by draw. Each lane has evenly spaced quantiles.
pub struct Noise(Array3<f64>);

impl Noise {
    /// That for a candidate after up to this many `rows`.
    pub fn new(goals: usize, rows: usize, draws: usize, generator: &mut Xoshiro256PlusPlus) -> Self {
        let quantile = |place: usize| Normal::standard().inverse_cdf((place as f64 + 0.5) / draws as f64);
        let (mut quantiles, mut all) =
            (Vec::from_iter((0..draws).map(quantile)), Array3::zeros((goals, rows + 1, draws)));
        for lane in all.lanes_mut(Axis(2)) {
            quantiles.shuffle(generator);
            lane.into_iter().zip(&quantiles).for_each(|(noise, quantile)| *noise = *quantile);
        }
        Self(all)
    }
}

/// The rows are settled one by one, as in a Cholesky factorisation. Any other row is drawn given those, but not given the rest.
pub struct Draws<'a> {
    noise: &'a Noise,
    parts: Vec<Part>,
    settled: Vec<usize>,
}

/// The draws of one goal that come from one member.
struct Part {
    belief: Belief,
    draws: Range<usize>,
    /// Of the latent function given the settled rows, by row and draw.
    means: Array2<f64>,
    variances: Array1<f64>,
    /// The columns of the factor so far.
    factor: Vec<Array1<f64>>,
}

impl<'a> Draws<'a> {
    /// Those of the rows of `beliefs`, of which the first few are settled. The members share the draws by their weights.
    pub fn new(beliefs: Vec<Belief>, settled: usize, noise: &'a Noise) -> Self {
        let (goals, _, count) = noise.0.dim();
        let mut shares = vec![0.0; goals];
        let part = |belief: Belief| {
            let (share, outlook) = (&mut shares[belief.goal], &belief.outlook);
            let [start, end] = [*share, *share + outlook.weight].map(|share| (share * count as f64).round() as usize);
            *share += outlook.weight;
            let means =
                Array2::from_shape_fn((outlook.mean.len(), end.min(count) - start), |(row, _)| outlook.mean[row]);
            let variances = outlook.covariance.diag().to_owned();
            Part { draws: start..end.min(count), means, variances, factor: Vec::new(), belief }
        };
        let mut draws = Self { noise, parts: beliefs.into_iter().map(part).collect(), settled: Vec::new() };
        (0..settled).for_each(|row| draws.settle(row));
        draws
    }

    /// Fixes the outcomes of this row in each draw, and conditions the other rows on them.
    pub fn settle(&mut self, row: usize) {
        for Part { belief, draws, means, variances, factor } in &mut self.parts {
            let covariances = belief.outlook.covariance.row(row);
            if variances[row] <= KNOWN_BELOW * covariances[row].abs() {
                continue;
            }
            let mut column = covariances.to_owned();
            factor.iter().for_each(|earlier| column.scaled_add(-earlier[row], earlier));
            column /= variances[row].sqrt();
            // Rounding must not let one row explain more of another than there is.
            column.zip_mut_with(variances, |own, left| *own = own.clamp(-left.max(0.0).sqrt(), left.max(0.0).sqrt()));
            let noise = self.noise.0.slice(s![belief.goal, self.settled.len(), draws.clone()]);
            means.outer_iter_mut().zip(&column).for_each(|(mut means, &share)| means.scaled_add(share, &noise));
            *variances -= &column.pow2();
            factor.push(column);
        }
        self.settled.push(row);
    }

    /// The outcomes of the settled rows, by draw, row and goal.
    pub fn of_settled(&self) -> Array3<f64> {
        let (goals, _, count) = self.noise.0.dim();
        let mut all = Array3::zeros((count, self.settled.len(), goals));
        for (mut own, &row) in all.axis_iter_mut(Axis(1)).zip(&self.settled) {
            own.assign(&self.of(row).0);
        }
        all
    }

    /// The log worth of the experiment in this row. It is never NaN or −∞.
    pub fn worth_of(&self, row: usize, worth: &Worth<'_>) -> f64 {
        let (outcomes, doubts) = self.of(row);
        worth(Prospect { draws: outcomes.view(), doubts: doubts.view() }).max(-1e300)
    }

    /// A row's outcomes by draw and goal, and each goal's deviation given the settled rows.
    pub fn of(&self, row: usize) -> (Array2<f64>, Array1<f64>) {
        let (goals, _, count) = self.noise.0.dim();
        let (mut outcomes, mut doubts) = (Array2::zeros((count, goals)), Array1::<f64>::zeros(goals));
        for Part { belief, draws, means, variances, .. } in &self.parts {
            let (deviation, centre) = (variances[row].max(0.0).sqrt(), belief.outlook.mean[row]);
            let noise = self.noise.0.slice(s![belief.goal, self.settled.len(), draws.clone()]);
            for ((draw, mean), noise) in draws.clone().zip(means.row(row)).zip(noise) {
                outcomes[[draw, belief.goal]] = belief.outcome(row, mean + deviation * noise);
            }
            let doubt = 0.5 * (belief.outcome(row, centre + deviation) - belief.outcome(row, centre - deviation));
            doubts[belief.goal] += belief.outlook.weight * doubt * doubt;
        }
        (outcomes, doubts.sqrt())
    }
}
