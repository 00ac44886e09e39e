//! What design and optimisation loops need: joint moments, input gradients and warm refits.

use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_test_support::{FAMILIES, assert_close, assert_error, assert_mean, normal, quick_fit, regression, small};

/// Two targets, in units far from one.
fn data() -> Dataset {
    let plain = regression(60, 1);
    let y = Array2::from_shape_fn((60, 2), |(row, target)| {
        [30.0 * plain.y()[[row, 0]], 5.0 + plain.x()[[row, 1]].cos()][target]
    });
    Dataset::new(&plain.x() * &array![[10.0, 0.1]], y).unwrap()
}

#[test]
fn the_joint_covariance_is_that_of_the_draws_and_has_the_marginals() {
    let x = array![[2.0, 0.01], [25.0, -0.2], [21.0, -0.22]];
    for (preset, is_random) in [
        (Defaults::new(&data()).preset(Family::Dkm).inducing(8), false),
        (Preset::new(Family::Gp).full_rank(), false),
        (small(Family::Dwp), true),
    ] {
        let fitted = quick_fit(preset, &data(), 60);
        let (moments, draws) = (
            fitted.sampler().draws(10_000).moments(&x).unwrap(),
            fitted.sampler().draws(1_000).seed(1).functions(&x).unwrap(),
        );
        for function in 0..moments.mean.ncols() {
            let gaps = &draws.index_axis(Axis(2), function) - &moments.mean.column(function);
            for (i, j) in [(0, 0), (0, 1), (1, 2)] {
                assert_mean(gaps.column(j), 0.0, "the mean");
                assert_mean(
                    (&gaps.column(i) * &gaps.column(j)).view(),
                    moments.covariance[[function, i, j]],
                    "the covariance",
                );
            }
        }
        if !is_random {
            let marginal = fitted.predict_latent(&x).unwrap();
            assert_close(&moments.mean, &marginal.mean(), 1e-8);
            assert_close(
                &Array2::from_shape_fn(moments.mean.dim(), |(row, function)| moments.covariance[[function, row, row]]),
                &marginal.variance(),
                1e-7,
            );
        }
    }
}

#[test]
fn input_gradients_match_finite_differences() {
    let (x, units) = (normal(300, 2, 2) * array![[10.0, 0.1]], [10.0, 0.1]);
    let presets = FAMILIES.map(small).into_iter().chain([Defaults::new(&data()).preset(Family::Dwp).inducing(8)]);
    // Some rows lie beyond the training range, where the last two models doubt their trends.
    let default = FitOptions::new().depth(2).steps(5).fit(&data()).unwrap();
    for fitted in presets.map(|preset| quick_fit(preset, &data(), 40)).chain([default]) {
        let fitted = fitted.with_draws(5).unwrap();
        let gradients = fitted.input_gradients(&x).unwrap();
        for (input, unit) in units.into_iter().enumerate() {
            let [above, below] = [1e-5, -1e-5].map(|step| {
                fitted
                    .predict_latent(&Array2::from_shape_fn(x.dim(), |at| {
                        x[at] + step * unit * f64::from(at.1 == input)
                    }))
                    .unwrap()
            });
            for (found, change) in [
                (&gradients.mean, above.mean() - below.mean()),
                (&gradients.variance, above.variance() - below.variance()),
            ] {
                let expected = &change.slice(s![.., ..2]) / (2e-5 * unit);
                let size = expected.iter().fold(0.0_f64, |most, slope| most.max(slope.abs()));
                assert_close(found.index_axis(Axis(2), input), &expected, 1e-5 * size);
            }
        }
    }
}

#[test]
fn a_warm_refit_starts_where_the_model_ended_and_takes_in_the_new_rows() {
    let old = regression(40, 3);
    let with_more = |y: f64| {
        let mut parts = [old.x().to_owned(), old.y().to_owned()];
        for _ in 0..4 {
            parts[0].push_row(array![3.0, 3.0].view()).unwrap();
            parts[1].push_row(array![y].view()).unwrap();
        }
        let [x, y] = parts;
        Dataset::new(x, y).unwrap()
    };
    for preset in [small(Family::Dwp), Preset::new(Family::Gp).full_rank()] {
        let fitted = quick_fit(preset, &old, 300);
        let before = fitted.predict(&array![[3.0, 3.0]]).unwrap();
        let (goal, sd) = (before.mean()[[0, 0]] + before.sd()[[0, 0]], before.sd()[[0, 0]]);
        let more = with_more(goal);
        let mut trainer = Vi::new().steps(300).samples(3).warm_up(0.0).warm_trainer(&fitted, &more).unwrap();
        assert_eq!(
            trainer.parameters().get("likelihood.variance").unwrap(),
            fitted.parameters().get("likelihood.variance").unwrap()
        );
        trainer.run(|_| std::ops::ControlFlow::Continue(())).unwrap();
        let after = trainer.fitted().predict(&array![[3.0, 3.0]]).unwrap();
        assert!((after.mean()[[0, 0]] - goal).abs() < 0.3 * sd && after.sd()[[0, 0]] < sd, "{after:?}");
        assert_error(Vi::new().warm_trainer(&fitted, &data()), &["own columns"]);
    }
}
