//! Quantiles, chances, draws and suggestions, against the distributions that made the data.

use dkp_models::ndarray::{Axis, concatenate, s};
use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{ContinuousCDF, Normal};
use rand::distr::Open01;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// y = `link`(sin 3x + 0.4 ε)
fn simulate(rows: usize, seed: u64, link: fn(f64) -> f64) -> Dataset {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    let x = Array2::from_shape_simple_fn((rows, 1), || generator.random_range(-1.0..1.0));
    let y = x.mapv(|x: f64| link((3.0 * x).sin() + 0.4 * Normal::standard().inverse_cdf(generator.sample(Open01))));
    Dataset::new(x, y).unwrap()
}

/// Within four standard errors, of a share that was learned from `rows` rows.
#[track_caller]
fn assert_share(found: f64, share: f64, rows: f64) {
    assert!((found - share).abs() < 4.0 * (share * (1.0 - share) / rows).sqrt(), "{found} for {share}");
}

#[test]
fn quantiles_and_chances_are_right_on_new_rows() {
    for link in [std::convert::identity, f64::exp] {
        let (train, test) = (simulate(400, 1, link), simulate(2_000, 2, link));
        let prediction = FitOptions::new().depth(1).fit(&train).unwrap().predict(test.x()).unwrap();
        // The errors of the 400 rows and of the 2,000 add up to that of 333.
        for share in [0.1, 0.5, 0.9] {
            assert_share(
                (&test.y() - prediction.quantile(share).unwrap()).mapv(|gap| f64::from(gap <= 0.0)).mean().unwrap(),
                share,
                333.0,
            );
        }
        let truth = test.x().mapv(|x| Normal::standard().cdf(((3.0 * x).sin() - 0.5) / 0.4));
        let chances = prediction.chance_above(link(0.5)).unwrap();
        assert_share(chances.mean().unwrap(), truth.mean().unwrap(), 400.0);
        assert!((chances - truth).abs().mean().unwrap() < 0.04);
    }
}

#[test]
fn draws_of_the_target_have_the_predicted_distribution() {
    let counts: fn(f64) -> f64 = |f| (3.0 * f.exp()).round();
    let shallow = || FitOptions::new().model(Family::Gp).inducing(10).steps(100);
    let cases = [
        (shallow(), f64::exp as fn(f64) -> f64),
        (shallow().likelihood(Poisson::new()), counts),
        (FitOptions::new().depth(1), f64::exp),
    ];
    for (options, link) in cases {
        let (fitted, x) = (options.fit(&simulate(200, 3, link)).unwrap(), array![[-0.5], [0.6]]);
        let draws = fitted.sampler().draws(1_000).targets(&x, RowData::new()).unwrap();
        let prediction = fitted.predict(&x).unwrap();
        for (row, share) in [(0, 0.2), (1, 0.5), (1, 0.8)] {
            let limit = prediction.quantile(share).unwrap()[[row, 0]];
            let above = draws.slice(s![.., row, 0]).mapv(|y| f64::from(y > limit)).mean().unwrap();
            assert_share(above, prediction.chance_above(limit).unwrap()[[row, 0]], 1_000.0);
        }
    }
}

#[test]
fn novelty_is_low_among_the_rows_and_high_in_a_gap_between_them() {
    let x = simulate(100, 4, f64::exp).x().mapv(|x| x + 3.0 * x.signum());
    let data = Dataset::new(x.clone(), x.sin()).unwrap();
    for options in [FitOptions::new().depth(1), FitOptions::new().inducing(20)] {
        let fitted = options.steps(10).fit(&data).unwrap();
        let novelty = Novelty::new(&fitted).unwrap();
        assert!(novelty.of(&x).unwrap().mean().unwrap() < 0.1);
        assert!(novelty.of(&array![[0.0], [9.0]]).unwrap().iter().all(|&far| far > 0.99));
    }
}

#[test]
fn suggestions_find_a_minimum_and_a_batch_is_spread_out() {
    let bowl = |x: &Array2<f64>| x.mapv(|x| (x - 0.37).powi(2) + 0.1 * (9.0 * x - 3.33).sin().powi(2));
    let fit = |x: &Array2<f64>| FitOptions::new().depth(1).fit(&Dataset::new(x.clone(), bowl(x)).unwrap()).unwrap();
    let mut x = array![[-1.0], [-0.6], [-0.1], [0.8], [1.0]];
    let mut batch = Suggest::explore().count(3).in_ranges(&fit(&x)).unwrap().inputs.column(0).to_vec();
    batch.sort_by(f64::total_cmp);
    assert!(batch.windows(2).all(|pair| pair[1] - pair[0] > 0.1), "{batch:?}");
    for seed in 0..6 {
        x = concatenate![Axis(0), x, Suggest::minimise().count(2).seed(seed).in_ranges(&fit(&x)).unwrap().inputs];
    }
    assert!(bowl(&x).iter().any(|&y| y < 0.01), "{x}");
}
