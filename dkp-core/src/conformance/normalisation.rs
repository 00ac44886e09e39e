//! Whether a density over Gram matrices is that of its draws.
//!
//! For draws from q and any normalised r, E[r / q] = 1. Here r is a Gaussian that is fitted to the draws and cut off
//! to their bulk, which keeps the ratio bounded (Geweke's modified harmonic mean).

use super::probe::{Probe, cholesky, estimate};
use super::{Checked, Property, ensure};
use crate::{Constraint, SortByNumber, Var};
use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use statrs::distribution::{ChiSquared, ContinuousCDF};
use std::f64::consts::{LN_2, TAU};

const FITTING_DRAWS: usize = 4_000;
const TESTING_DRAWS: usize = 30_000;
/// The share of the Gaussian's mass that is kept.
const BULK: f64 = 0.3;

/// Unconstrained coordinates z of G = F Fᵀ, and log q(z).
///
/// z is the first m columns of G's Cholesky factor T, with logarithms on the diagonal. The base measure and the Jacobian
/// of G ↦ z together come to 2ᵐ Πⱼ Tⱼⱼ^(m − j), with j counted from zero.
pub(super) fn coordinates(factor: Var, log_density: Var) -> Vec<Var> {
    let rank = factor.cols();
    let leading = factor.block(0..rank, 0..rank);
    let triangle = leading.dot(leading.t()).cholesky().solve_lower_rows(factor.dot(leading.t()));
    let powers = Var::from_fn((rank, 1), |j, _| (rank - j) as f64);
    let log_jacobian = (triangle.diagonal().ln() * powers).sum() + rank as f64 * LN_2;
    let free = Constraint::CholeskyFactor.unconstrain(triangle);
    [log_density + log_jacobian].into_iter().chain((0..rank).map(|j| free.block(j..factor.rows(), j..j + 1))).collect()
}

/// `probe` must output [`coordinates`].
pub(super) fn check(probe: &mut Probe, whose: &str) -> Checked {
    let draws = probe.sample(FITTING_DRAWS + TESTING_DRAWS)?;
    let Some((centre, factor)) = fit_gaussian(draws.slice(s![..FITTING_DRAWS, 1..]).to_owned()) else {
        return ensure(
            false,
            Property::Normalisation,
            format_args!("the {whose}'s draws are not finite, or don't fill their support"),
        );
    };
    let dimensions = centre.len() as f64;
    let radius = ChiSquared::new(dimensions).map_or(0.0, |squares| squares.inverse_cdf(BULK));
    let log_normaliser = 0.5 * dimensions * TAU.ln() + factor.diag().mapv(f64::ln).sum() + BULK.ln();
    let ratios = draws.slice(s![FITTING_DRAWS.., ..]).map_axis(Axis(1), |draw| {
        let distance = squared_distance(draw.slice(s![1..]), &centre, &factor);
        if distance < radius { (-0.5 * distance - log_normaliser - draw[0]).exp() } else { 0.0 }
    });
    let (mean, error) = estimate(ratios.view());
    // A wrong density can also make the estimate so noisy that it would pass on its standard error alone.
    let holds = (mean - 1.0).abs() <= 5.0 * error.min(0.05);
    ensure(
        holds,
        Property::Normalisation,
        format_args!("the {whose}'s density, against its draws, has a mass of about {:.3}", 1.0 / mean),
    )
}

/// The mean and the covariance's factor, after twice dropping the farthest tenth, as the tails may be heavy.
fn fit_gaussian(mut points: Array2<f64>) -> Option<(Array1<f64>, Array2<f64>)> {
    let mut rounds = 0;
    loop {
        let centre = points.mean_axis(Axis(0))?;
        let centred = &points - &centre;
        let factor = cholesky(&(centred.t().dot(&centred) / points.nrows() as f64))?;
        if rounds == 2 {
            return Some((centre, factor));
        }
        let distances = points.map_axis(Axis(1), |point| squared_distance(point, &centre, &factor));
        let mut order: Vec<usize> = (0..points.nrows()).collect();
        order.sort_by_number(|&place| distances[place]);
        (points, rounds) = (points.select(Axis(0), &order[..order.len() * 9 / 10]), rounds + 1);
    }
}

fn squared_distance(point: ArrayView1<'_, f64>, centre: &Array1<f64>, factor: &Array2<f64>) -> f64 {
    let mut whitened = Array1::zeros(centre.len());
    for i in 0..centre.len() {
        whitened[i] = (point[i] - centre[i] - factor.row(i).dot(&whitened)) / factor[[i, i]];
    }
    whitened.dot(&whitened)
}
