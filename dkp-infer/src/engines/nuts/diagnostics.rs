//! R̂ and effective sample sizes, in the rank-normalised, split forms of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
//!
//! Draws are indexed by chain and draw.

use dkp_core::statrs::distribution::{ContinuousCDF, Normal};
use ndarray::{Array1, Array2, Axis, concatenate, s};

/// How well the chains have explored one quantity.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mixing {
    /// The larger of R̂ for the draws and for their distances from the median.
    pub r_hat: f64,
    /// The independent draws that would give the centre as precisely.
    pub bulk_draws: f64,
    /// Those that would give the worse of the 5% and 95% quantiles as precisely.
    pub tail_draws: f64,
}

impl Mixing {
    /// Each half of a chain needs four draws.
    pub const FEWEST_DRAWS: usize = 8;

    /// `None` if the quantity never varies.
    pub fn of(draws: &Array2<f64>) -> Option<Self> {
        let half = draws.ncols() / 2;
        let halves = concatenate![Axis(0), draws.slice(s![.., ..half]), draws.slice(s![.., draws.ncols() - half..])];
        let mut sorted = Vec::from_iter(halves.iter().copied());
        sorted.sort_by(f64::total_cmp);
        if sorted.first() == sorted.last() {
            return None;
        }
        let quantile = |share: f64| {
            let place = share * (sorted.len() - 1) as f64;
            let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
            below + (above - below) * place.fract()
        };
        let below = |share: f64| effective_draws(&halves.mapv(|value| f64::from(value <= quantile(share))));
        let (scores, folded) = (normal_scores(&halves), normal_scores(&(&halves - quantile(0.5)).abs()));
        Some(Self {
            r_hat: r_hat(&scores).max(r_hat(&folded)),
            bulk_draws: effective_draws(&scores),
            tail_draws: below(0.05).min(below(0.95)),
        })
    }
}

/// Φ⁻¹((rank − 3/8) / (n + 1/4)) of each draw, where ties share their mean rank.
fn normal_scores(draws: &Array2<f64>) -> Array2<f64> {
    let mut sorted = Vec::from_iter(draws.iter().copied());
    sorted.sort_by(f64::total_cmp);
    draws.mapv(|value| {
        let (below, up_to) = (sorted.partition_point(|&it| it < value), sorted.partition_point(|&it| it <= value));
        let rank = (below + 1 + up_to) as f64 / 2.0;
        Normal::standard().inverse_cdf((rank - 0.375) / (sorted.len() as f64 + 0.25))
    })
}

/// W, the mean variance within a chain, and V = (n − 1)/n W + the variance of the chains' means.
fn variances(draws: &Array2<f64>) -> (f64, f64) {
    let length = draws.ncols() as f64;
    let within = draws.var_axis(Axis(1), 1.0).sum() / draws.nrows() as f64;
    (within, within * (length - 1.0) / length + chain_means(draws).var(1.0))
}

fn chain_means(draws: &Array2<f64>) -> Array1<f64> {
    draws.sum_axis(Axis(1)) / draws.ncols() as f64
}

/// √(V / W), which is capped so that chains that never move still give a number.
fn r_hat(draws: &Array2<f64>) -> f64 {
    const LARGEST: f64 = 99.0;
    let (within, overall) = variances(draws);
    if overall == 0.0 { 1.0 } else { (overall / within).sqrt().min(LARGEST) }
}

/// n / τ, with τ = −1 + 2 Σₖ (ρ₂ₖ + ρ₂ₖ₊₁). The sum stops at the first pair that is not positive, and no pair counts for more than
/// the one before (Geyer, 1992).
fn effective_draws(draws: &Array2<f64>) -> f64 {
    let (length, count) = (draws.ncols(), draws.len() as f64);
    let (within, overall) = variances(draws);
    if overall == 0.0 {
        return count;
    }
    let centred = (draws - &chain_means(draws).insert_axis(Axis(1))).as_standard_layout().into_owned();
    let correlation = |lag: usize| {
        let of_chain =
            |chain: ndarray::ArrayView1<'_, f64>| chain.slice(s![lag..]).dot(&chain.slice(s![..length - lag]));
        let covariance = centred.rows().into_iter().map(of_chain).sum::<f64>() / count;
        if lag == 0 { 1.0 } else { 1.0 - (within - covariance) / overall }
    };
    let (mut time, mut least_pair) = (-1.0, f64::INFINITY);
    for lag in (0..length - 2).step_by(2) {
        let (even, odd) = (correlation(lag), correlation(lag + 1));
        if even + odd <= 0.0 {
            time += even.max(0.0);
            break;
        }
        least_pair = least_pair.min(even + odd);
        time += 2.0 * least_pair;
    }
    count / time.max(1.0 / count.log10())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four chains of xₜ = ρ xₜ₋₁ + uniform noise, each further from zero and wider than the last.
    fn chains(correlation: f64, shift: f64, spread: f64) -> Array2<f64> {
        let (mut seed, mut x) = (1_u64, 0.0);
        Array2::from_shape_fn((4, 300), |(chain, draw)| {
            seed = seed * 16_807 % 2_147_483_647;
            x = if draw == 0 { 0.0 } else { correlation * x } + seed as f64 / 2_147_483_647.0 - 0.5;
            x * (1.0 + spread * chain as f64) + shift * chain as f64
        })
    }

    /// The answers are those of ArviZ 0.23, which ends its sum of correlations a little differently where none is negative.
    #[test]
    fn known_answers() {
        for (draws, r_hat, bulk, tail) in [
            (chains(0.0, 0.0, 0.0), 1.000_516_640_8, 1197.17, 1189.19),
            (chains(0.9, 0.0, 0.0), 1.028_520_176_5, 72.67, 133.78),
            (chains(-0.5, 0.0, 0.0), 1.001_335_436_7, 3695.02, 1159.71),
            (chains(0.5, 0.1, 0.0), 1.065_071_073_2, 62.90, 526.81),
            (chains(0.3, 0.0, 1.0), 1.206_250_704_7, 779.49, 93.28),
        ] {
            let found = Mixing::of(&draws).unwrap();
            assert!((found.r_hat - r_hat).abs() < 1e-8, "{found:?}");
            assert!(
                (found.bulk_draws / bulk - 1.0).abs().max((found.tail_draws / tail - 1.0).abs()) < 0.01,
                "{found:?}"
            );
        }
        assert!(Mixing::of(&Array2::ones((4, 20))).is_none());
    }
}
