//! Predictions integrate over f accurately, however uncertain it is beside the noise.

use crate::simulation::Law;
use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{ContinuousCDF, Normal};
use dkp_test_support::*;
use std::f64::consts::{SQRT_2, TAU};

/// E\[`function`(η)\] for η ~ N(`mean`, `deviation`²), by the trapezoid rule on a very fine grid.
fn expectation(mean: f64, deviation: f64, function: impl Fn(f64) -> f64) -> f64 {
    let scores = (-7_000..=7_000).map(|step| f64::from(step) * 1e-3);
    scores.map(|score| function(mean + deviation * score) * (-0.5 * score * score).exp()).sum::<f64>() * 1e-3
        / TAU.sqrt()
}

#[test]
fn densities_and_quantiles_equal_those_of_a_fine_grid() {
    for (law, path, setting, y) in [
        (Law::Poisson, None, 0.0, 40.0),
        (Law::NegativeBinomial, Some("likelihood.dispersion"), 0.002, 40.0),
        (Law::Gamma, Some("likelihood.shape"), 400.0, 30.0),
        (Law::Gamma, Some("likelihood.shape"), 0.7, 30.0),
        (Law::Beta, Some("likelihood.precision"), 500.0, 0.3),
        (Law::StudentT, Some("likelihood.scale"), 0.02, 4.5),
    ] {
        for variance in [1e-3, 0.1, 2.0] {
            let data = law.simulate(20, 0);
            let preset =
                small(Family::Gp).kernel(SquaredExponential::new().variance(variance)).likelihood(law.likelihood());
            let mut fitted = Vi::new().trainer(&preset.build().unwrap(), &data).unwrap().fitted();
            if let Some(path) = path {
                fitted.parameters_mut().fill(path, setting).unwrap();
            }
            let far = array![[50.0, 50.0]];
            let latent = fitted.predict_latent(&far).unwrap();
            let deviation = latent.sd()[[0, 0]];
            let offset = fitted.parameters().get("likelihood.offset").map_or(0.0, |offset| offset[[0, 0]]);
            let (offset, setting) = match law {
                Law::Gamma => (offset + data.y().ln().mean().unwrap(), setting),
                Law::StudentT => (offset, setting * data.y().std(1.0)),
                _ => (offset, setting),
            };
            let mean = latent.mean()[[0, 0]] + offset;
            let case = format!("{law:?} at {setting}, with a variance of {variance}");

            let prediction = fitted.predict(&far).unwrap();
            let cdf = |y: f64| expectation(mean, deviation, |eta| law.at(eta, setting, y).1);
            let is_count = fitted.model().likelihood().targets() == TargetKind::Count;
            for share in [0.025, 0.5, 0.975] {
                let quantile = prediction.quantile(share).unwrap()[[0, 0]];
                let below = if quantile == 0.0 { 0.0 } else { cdf(quantile - f64::from(is_count)) };
                assert!(
                    below < share + 1e-4 && cdf(quantile) > share - 1e-4,
                    "{case}: {below} below its {share} quantile"
                );
            }
            // The grid reaches only seven deviations, which a narrow f leaves short of y.
            let y = if variance > 1.0 { y } else { prediction.quantile(0.99).unwrap()[[0, 0]] };
            let expected = expectation(mean, deviation, |eta| law.at(eta, setting, y).0.exp()).ln();
            let found = prediction.log_density(&array![[y]]).unwrap()[0];
            assert!((found - expected).abs() < 1e-4, "{case}: a log density of {found}, not {expected}");

            if matches!(law, Law::Poisson | Law::NegativeBinomial | Law::Gamma) {
                let expected = (mean + 0.5 * deviation * deviation).exp();
                assert!((prediction.mean()[[0, 0]] / expected - 1.0).abs() < 1e-6, "{case}: its mean");
            }
        }
    }
}

#[test]
fn large_counts_far_from_the_data_score_as_exact_integration_does() {
    let data = read(include_str!("../fixtures/counts.csv"), "y").unwrap();
    let far = table(include_str!("../fixtures/counts-far.csv")).unwrap().dataset_like(data.schema(), &[]).unwrap();
    let fitted = quick_fit(small(Family::Gp).likelihood(Poisson::new()), &data, 500);

    // All the rows have one x.
    let latent = fitted.predict_latent(far.x()).unwrap();
    let mean = latent.mean()[[0, 0]] + fitted.parameters().get("likelihood.offset").unwrap()[[0, 0]];
    let deviation = latent.sd()[[0, 0]];
    let found = fitted.predict(far.x()).unwrap().log_density(far.y()).unwrap();
    for (found, &y) in found.iter().zip(far.y()).step_by(20) {
        let mass = |eta: f64| (y * eta - eta.exp() - dkp_models::statrs::function::gamma::ln_gamma(y + 1.0)).exp();
        let expected = expectation(mean, deviation, mass).ln();
        assert!((found - expected).abs() < 1e-4, "at {y}: {found}, not {expected}");
    }
    assert!(found.mean().unwrap() > -8.0, "{}", found.mean().unwrap());
}

#[test]
fn the_ranked_probability_score_equals_its_closed_form_and_its_sum() {
    let far = array![[50.0, 50.0]];
    let at_start = |law: Law, variance: f64| {
        let preset =
            small(Family::Gp).kernel(SquaredExponential::new().variance(variance)).likelihood(law.likelihood());
        let fitted = Vi::new().trainer(&preset.build().unwrap(), &law.simulate(20, 0)).unwrap().fitted();
        fitted.predict(&far).unwrap()
    };
    let assert_score = |prediction: &Prediction, y: f64, expected: f64| {
        let found = prediction.score(&array![[y]], 0.9).unwrap().crps.unwrap();
        assert!((found / expected - 1.0).abs() < 5e-3, "at {y}: {found}, not {expected}");
    };
    for variance in [0.01, 1.5] {
        let amounts = at_start(Law::LogNormal, variance);
        let median = amounts.quantile(0.5).unwrap()[[0, 0]];
        let mean = amounts.mean()[[0, 0]];
        let spread = (2.0 * (mean / median).ln()).sqrt();
        let phi = |score: f64| Normal::standard().cdf(score);
        for y in [0.01 * median, 1.2 * median, 300.0 * median] {
            let score = (y / median).ln() / spread;
            let expected =
                y * (2.0 * phi(score) - 1.0) - 2.0 * mean * (phi(score - spread) + phi(spread / SQRT_2) - 1.0);
            assert_score(&amounts, y, expected);
        }

        let counts = at_start(Law::NegativeBinomial, variance);
        let masses =
            Vec::from_iter((0..1_500).map(|count| counts.log_density(&array![[f64::from(count)]]).unwrap()[0].exp()));
        for y in [0, 9, 200] {
            let mut below = 0.0;
            let mut expected = 0.0;
            for (count, mass) in masses.iter().enumerate() {
                below += mass;
                expected += (below - f64::from(count >= y)).powi(2);
            }
            assert_score(&counts, y as f64, expected);
        }
    }
}
