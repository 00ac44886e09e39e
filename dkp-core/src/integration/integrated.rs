//! A family of distributions with its Gaussian latent function integrated out.

use super::curve::Curve;
use super::nodes::Focus;
use crate::outcome::Family;
use crate::quadrature::gauss_hermite;
use statrs::function::erf::erfc_inv;
use std::f64::consts::{SQRT_2, TAU};
use std::sync::Arc;

/// Where the noise hides the uncertainty in f, this many Gauss–Hermite nodes give a probability to about 10⁻⁵.
const SMOOTH_NODES: usize = 7;
/// That is so while the probit of P(Y ≤ y | z) changes no faster than this with z.
const SMOOTH_SLOPE: f64 = 0.65;
/// Beyond this score, the Gaussian has a mass of 10⁻¹³.
const REACH: f64 = 7.5;
/// The steps of the rules. A density may have a kink, as Laplace's does, and is asked for once where a quantile asks for
/// many probabilities.
const CDF_STEP: f64 = 0.5;
const DENSITY_STEP: f64 = 0.125;
const MOMENT_STEP: f64 = 0.25;
/// A share of a sum that is too small to matter.
const NEGLIGIBLE: f64 = 1e-13;
/// Beyond this score, the Gaussian's density underflows.
const UNDERFLOW: f64 = 38.0;

/// ∫ p(y | θ(z)) φ(z) dz, whose parameters are the table of θ.
#[derive(Debug)]
pub(super) struct Integrated {
    given: Arc<dyn Family>,
    /// Which parameters of `given` depend on z.
    varies: Vec<bool>,
    /// The scores at which each probability is first tried: the Gauss–Hermite nodes, between ±`REACH` with no weight.
    scores: [f64; SMOOTH_NODES + 2],
    weights: [f64; SMOOTH_NODES + 2],
}

impl Integrated {
    pub fn new(given: Arc<dyn Family>, varies: Vec<bool>) -> Self {
        let nodes = [vec![(-REACH, 0.0)], gauss_hermite(SMOOTH_NODES), vec![(REACH, 0.0)]].concat();
        let scores = std::array::from_fn(|node| nodes[node].0);
        let weights = std::array::from_fn(|node| nodes[node].1);
        Self { given, varies, scores, weights }
    }

    fn is_smooth(&self, probabilities: [f64; SMOOTH_NODES + 2]) -> bool {
        let probits = probabilities.map(|p| SQRT_2 * erfc_inv(2.0 * p.clamp(NEGLIGIBLE, 1.0 - NEGLIGIBLE)));
        let mut gaps = probits.windows(2).zip(self.scores.windows(2));
        gaps.all(|(probits, scores)| (probits[1] - probits[0]).abs() <= SMOOTH_SLOPE * (scores[1] - scores[0]))
    }
}

impl Family for Integrated {
    fn moments(&self, table: &[f64]) -> (f64, f64) {
        let mut curve = Curve::new(&self.varies, table);
        let (centre, central_variance) = self.given.moments(curve.at(0.0));
        if !centre.is_finite() {
            return (centre, central_variance);
        }
        let (mut mass, mut shift, mut square) = (1.0, 0.0, central_variance);
        for direction in [-1.0, 1.0] {
            // Under a log link the second moment comes from around z = 2σ, so the sum goes on until it has settled.
            for node in 1..=(UNDERFLOW / MOMENT_STEP) as u32 {
                let score = direction * f64::from(node) * MOMENT_STEP;
                let (mean, variance) = self.given.moments(curve.at(score));
                if !mean.is_finite() && score.abs() > REACH - 1.5 {
                    break;
                }
                let weight = (-0.5 * score * score).exp();
                let term = weight * (variance + (mean - centre).powi(2));
                mass += weight;
                shift += weight * (mean - centre);
                square += term;
                if score.abs() >= REACH && term <= NEGLIGIBLE * square {
                    break;
                }
            }
        }
        let shift = shift / mass;
        (centre + shift, if square.is_infinite() { square } else { square / mass - shift * shift })
    }

    fn cdf(&self, table: &[f64], y: f64) -> f64 {
        let mut curve = Curve::new(&self.varies, table);
        let probabilities = self.probabilities(&mut curve, y);
        if probabilities.iter().any(|p| p.is_nan()) {
            return f64::NAN;
        }
        if self.is_smooth(probabilities) {
            return probabilities.iter().zip(self.weights).map(|(p, weight)| p * weight).sum();
        }
        let mut given = |score: f64| self.given.cdf(curve.at(score), y);
        let focus = Focus::on_step(&self.scores, &probabilities, &mut given);
        let (mut mass, mut sum) = (0.0, 0.0);
        for (direction, limit) in [(-1.0, probabilities[0]), (1.0, probabilities[SMOOTH_NODES + 1])] {
            let mut probability = f64::INFINITY;
            for (score, length) in focus.nodes(direction, CDF_STEP).take_while(|(score, _)| score.abs() < REACH) {
                // Once it has reached its limit, it stays there.
                if (probability - limit).abs() > NEGLIGIBLE {
                    probability = Some(given(score)).filter(|p| !p.is_nan()).unwrap_or(limit);
                }
                let weight = length * (-0.5 * score * score).exp();
                mass += weight;
                sum += weight * probability;
            }
        }
        sum / mass
    }

    fn log_density(&self, table: &[f64], y: f64) -> f64 {
        let mut curve = Curve::new(&self.varies, table);
        if self.given.log_density(curve.at(0.0), y).is_nan() {
            return f64::NAN;
        }
        // The density peaks where the probability steps, which can be found however narrow the peak is.
        let probabilities = self.probabilities(&mut curve, y);
        let has_step = (probabilities[0] - probabilities[SMOOTH_NODES + 1]).abs() > 0.1;
        let step = has_step.then(|| Focus::on_step(&self.scores, &probabilities, |z| self.given.cdf(curve.at(z), y)));
        // `max` turns the NaN of parameters out of range, far beyond the table, into no mass.
        let mut integrand = |z: f64| self.given.log_density(curve.at(z), y).max(f64::NEG_INFINITY) - 0.5 * z * z;
        let focus = step.unwrap_or_else(|| Focus::on_peak(&mut integrand));

        let (mut largest, mut sum) = (f64::MIN, 0.0);
        for direction in [-1.0, 1.0] {
            for (score, length) in focus.nodes(direction, DENSITY_STEP) {
                let term = integrand(score);
                if term > largest {
                    sum *= (largest - term).exp();
                    largest = term;
                }
                sum += length * (term - largest).exp();
                // Heavy-tailed noise gives a second peak near zero, so that is never stopped short of.
                let nears_zero = score * direction < 0.0 && score.abs() < 2.0 * REACH;
                if term < largest + NEGLIGIBLE.ln() && !nears_zero {
                    break;
                }
            }
        }
        largest + sum.ln() - 0.5 * TAU.ln()
    }

    fn is_discrete(&self) -> bool {
        self.given.is_discrete()
    }
}

impl Integrated {
    /// P(Y ≤ y | z) at each of the first scores. The outermost lie beyond the table, and so may be out of range.
    fn probabilities(&self, curve: &mut Curve, y: f64) -> [f64; SMOOTH_NODES + 2] {
        let mut probabilities = self.scores.map(|score| self.given.cdf(curve.at(score), y));
        for (outer, inner) in [(0, 1), (SMOOTH_NODES + 1, SMOOTH_NODES)] {
            if probabilities[outer].is_nan() {
                probabilities[outer] = probabilities[inner];
            }
        }
        probabilities
    }
}
