//! Predictions, joint draws and Gram matrices of fitted models.

use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_test_support::{FAMILIES, assert_close, assert_error, assert_mean, normal, quick_fit, regression, small};

#[test]
fn a_rows_prediction_does_not_depend_on_its_batch() {
    let (data, x) = (regression(60, 1), normal(1_100, 2, 2));
    for preset in FAMILIES.map(|family| small(family).depth(3)).into_iter().chain([small(Family::Dwp).width(20)]) {
        let fitted = quick_fit(preset, &data, 20).with_draws(10).unwrap();
        let summary = |rows: &[usize]| {
            let prediction = fitted.predict(&x.select(Axis(0), rows)).unwrap();
            [prediction.mean(), prediction.sd(), prediction.quantile(0.9).unwrap()]
        };
        let whole = summary(&(0..1_100).collect::<Vec<_>>());
        for rows in [vec![1_099], vec![5, 700, 5], (0..1_100).rev().step_by(7).collect()] {
            summary(&rows).iter().zip(&whole).for_each(|(part, whole)| assert_eq!(*part, whole.select(Axis(0), &rows)));
        }
    }
}

/// The moments, quantiles and CRPS are checked against integrals of the density.
#[test]
fn summaries_are_those_of_the_mixture() {
    const POINTS: usize = 3_001;
    let data = regression(40, 3);
    let data = Dataset::new(data.x().to_owned(), &data.y() * 20.0 + 300.0).unwrap();
    let likelihoods: [Box<dyn Likelihood>; 3] =
        [Gaussian::new().into(), Heteroscedastic::new().into(), StudentT::new().dof(12.0).into()];
    for likelihood in likelihoods {
        let fitted = quick_fit(small(Family::Dwp).likelihood(likelihood), &data, 30).with_draws(8).unwrap();
        let one = fitted.predict(&array![[0.3, -0.4]]).unwrap();
        let (mean, sd) = (one.mean()[[0, 0]], one.sd()[[0, 0]]);
        let (grid, step) =
            (Array1::linspace(mean - 30.0 * sd, mean + 30.0 * sd, POINTS), 60.0 * sd / (POINTS - 1) as f64);
        let many = fitted.predict(array![[0.3, -0.4]].broadcast((POINTS, 2)).unwrap()).unwrap();
        let mass = many.log_density(grid.view().insert_axis(Axis(1))).unwrap().mapv(f64::exp) * step;
        assert!((mass.sum() - 1.0).abs() < 1e-6 && (mass.dot(&grid) - mean).abs() < 1e-4 * sd);
        assert!((mass.dot(&(&grid - mean).mapv(|gap| gap * gap)).sqrt() / sd - 1.0).abs() < 1e-4);

        let below = |y: f64| mass.dot(&grid.mapv(|z| ((y - z) / step + 0.5).clamp(0.0, 1.0)));
        for probability in [0.001, 0.025, 0.5, 0.9] {
            assert!((below(one.quantile(probability).unwrap()[[0, 0]]) - probability).abs() < 1e-4);
        }
        for y in [mean + 0.7 * sd, mean - 12.0 * sd] {
            let spread: f64 = grid.iter().map(|&z| below(z) * (1.0 - below(z)) * step).sum();
            let crps = mass.dot(&(&grid - y).mapv(f64::abs)) - spread;
            assert!((one.score(&array![[y]], 0.9).unwrap().crps.unwrap() / crps - 1.0).abs() < 1e-3);
        }
    }
}

#[test]
fn joint_draws_have_the_predictive_marginals() {
    let (data, x) = (regression(60, 8), array![[0.2, 0.1], [2.5, -2.0], [0.2, 0.1]]);
    for preset in FAMILIES.map(small).into_iter().chain([Preset::new(Family::Dkm).full_rank()]) {
        let fitted = quick_fit(preset, &data, 100).with_draws(10_000).unwrap();
        let (latent, draws) =
            (fitted.predict_latent(&x).unwrap(), fitted.sampler().draws(1_000).seed(1).functions(&x).unwrap());
        for row in 0..2 {
            let gaps = &draws.slice(s![.., row, 0]) - latent.mean()[[row, 0]];
            assert_mean(gaps.view(), 0.0, "the mean");
            assert_mean((&gaps * &gaps).view(), latent.variance()[[row, 0]], "the variance");
        }
        // Equal rows differ only by the jitter's share of each layer.
        let apart = (&draws.slice(s![.., 0, 0]) - &draws.slice(s![.., 2, 0])).mapv(f64::abs).mean().unwrap();
        assert!(apart < 0.01, "{apart} for {:?}", fitted.model());
        assert!(latent.sd()[[0, 0]] < fitted.predict(&x).unwrap().sd()[[0, 0]]);
    }
}

#[test]
fn learned_grams_are_read_out_for_any_rows() {
    let fitted = quick_fit(small(Family::Dkm), &regression(60, 9), 100);
    let x = normal(5, 2, 10);
    let grams = fitted.sampler().draws(1).grams(&x).unwrap();
    assert_eq!(
        grams.iter().map(|gram| &*gram.path).collect::<Vec<_>>(),
        ["input", "layers.0.kernel", "layers.0", "output.kernel"]
    );
    let part = fitted.sampler().draws(1).grams(x.slice(s![..2, ..])).unwrap();
    assert_close(&part[2].mean(), grams[2].mean().slice(s![..2, ..2]), 1e-12);
    assert!((grams[2].mean() - grams[1].mean()).iter().any(|gap| gap.abs() > 0.01));
    // Without its posterior, the layer is its kernel.
    let prior = fitted.sampler().ignoring_posterior().draws(1).grams(&x).unwrap();
    assert_close(&prior[2].mean(), &prior[1].mean(), 1e-4);
}

#[test]
fn a_fitted_model_serves_many_threads() {
    let (fitted, x) = (quick_fit(small(Family::Dwp), &regression(30, 11), 10), normal(40, 2, 12));
    let means = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| fitted.predict(&x).unwrap().mean())).map(|thread| thread.join().unwrap())
    });
    let moved = std::thread::spawn(move || fitted.predict(&x).unwrap().mean()).join().unwrap();
    assert!(means.iter().all(|mean| *mean == moved));
}

#[test]
fn bad_requests_are_errors() {
    let fitted = quick_fit(small(Family::Dwp), &regression(30, 13), 5);
    assert_error(fitted.predict(&normal(2, 3, 0)), &["2 input column(s), not 3"]);
    assert_error(fitted.predict(&array![[0.0, 0.0], [0.0, f64::INFINITY]]), &["row 2", "`x2`"]);
    let unbounded = quick_fit(small(Family::Gp).kernel(Linear::new()), &regression(30, 13), 5);
    assert_error(unbounded.predict(&array![[0.0, 0.0], [1e308, -1e308]]), &["row 2", "extreme"]);

    let prediction = fitted.predict(&normal(2, 2, 0)).unwrap();
    assert_error(prediction.interval(95.0), &["0.95"]);
    assert_error(prediction.log_density(&normal(3, 1, 0)), &["3×1, not 2×1"]);
    assert_eq!(fitted.predict(&Array2::zeros((0, 2))).unwrap().mean().dim(), (0, 1));
}
