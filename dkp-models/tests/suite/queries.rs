//! What a fitted model says with no more training: given further rows, of each row from the others, and of its parameters and its prior.

use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, assert_mean, bell, normal, quick_fit, regression, small, solve};
use std::ops::Range;

fn shallow(readout: impl Into<Box<dyn Readout>>, likelihood: impl Into<Box<dyn Likelihood>>) -> ModelBuilder {
    Model::builder()
        .jitter(1e-10)
        .node("x", nodes::Ard::default())
        .output_from("x", SquaredExponential::new(), readout)
        .likelihood(likelihood)
}

fn rows(data: &Dataset, rows: Range<usize>) -> Dataset {
    data.select(&Vec::from_iter(rows)).unwrap()
}

/// The model on other rows, by a run of no steps.
fn refitted(fitted: &Fitted, data: &Dataset) -> Fitted {
    FitOptions::new().steps(0).refit(fitted, data).unwrap()
}

/// Models that hold their rows, each with data for it and the precision of its sites.
fn cases() -> Vec<(Model, Dataset, f64)> {
    let real = regression(40, 0);
    let counts = Dataset::new(real.x().to_owned(), real.y().mapv(|y| (1.5 + y).exp().round())).unwrap();
    let exposures = Array1::from_shape_fn(40, |row| 1.0 + (row % 3) as f64);
    let bounds = |side: f64| Array1::from_shape_fn(40, |row| real.y()[[row, 0]] + if row > 32 { side } else { 0.0 });
    vec![
        (shallow(Exact::new(), Gaussian::new()).every_row().mean(LinearMean::new()), real.clone(), 1e-7),
        (shallow(Sites::new(), Gaussian::new()), real.clone(), 1e-7),
        (
            shallow(Sites::new(), Gaussian::new()),
            real.clone().with_target_bounds(bounds(0.0), bounds(0.5)).unwrap(),
            0.02,
        ),
        (shallow(Sites::new(), Poisson::new()), counts.with_exposures(exposures).unwrap(), 0.02),
    ]
    .into_iter()
    .map(|(builder, data, tolerance)| (builder.build().unwrap(), data, tolerance))
    .collect()
}

#[test]
fn conditioning_agrees_with_a_fit_to_all_rows_at_the_same_parameters() {
    let x = normal(6, 2, 5);
    for (model, data, tolerance) in cases() {
        let first = Vi::new().steps(100).fit(&model, &rows(&data, 0..25)).unwrap();
        let later = Fitted::from_bytes(&first.condition(&rows(&data, 25..40)).unwrap().to_bytes().unwrap()).unwrap();
        let [before, found, expected] =
            [&first, &later, &refitted(&first, &data)].map(|it| it.predict_latent(&x).unwrap());
        assert_close(&found.mean(), &expected.mean(), tolerance);
        assert_close(&found.sd(), &expected.sd(), tolerance);
        assert!(found.sd().sum() < 0.95 * before.sd().sum());
        assert_error(first.condition(&data), &["only the new ones"]);
    }
}

#[test]
fn with_targets_as_given_conditioning_is_the_closed_form() {
    let (data, x) = (regression(20, 1), normal(4, 2, 6));
    let (inputs, y) = (data.x().to_owned(), &data.y() + 3.0);
    let data = Dataset::new(inputs.clone(), y.clone()).unwrap().unstandardised();
    let model = shallow(Sites::new(), Gaussian::new().variance(0.1)).targets(TargetScaling::AsGiven);
    let model = model.parameter("x.lengthscales", ParameterSpec::new().value(0.5_f64.sqrt())).build().unwrap();
    let fitted = Vi::new().steps(0).fit(&model, &rows(&data, 0..8)).unwrap().condition(&rows(&data, 8..20)).unwrap();
    let (weights, _) = solve(&(bell(&inputs, &inputs) + Array2::<f64>::eye(20) * 0.1), &y);
    assert_close(&fitted.predict_latent(&x).unwrap().mean(), &bell(&x, &inputs).dot(&weights), 1e-6);
}

#[test]
fn leaving_one_out_agrees_with_refitting() {
    for (model, data, tolerance) in cases() {
        let fitted = Vi::new().steps(100).fit(&model, &data).unwrap();
        let scores = HeldOut::leave_one_out(&fitted, &data).unwrap();
        for row in [0, 17, 36] {
            let others = data.select(&Vec::from_iter((0..40).filter(|&other| other != row))).unwrap();
            let expected = refitted(&fitted, &others).evaluate(&rows(&data, row..row + 1), 0.95).unwrap().test_ll;
            let found = scores.log_densities()[row];
            assert!(
                (found - expected).abs() < 5.0 * tolerance,
                "row {row}: {found} against {expected}, under {model:?}"
            );
        }
    }
}

#[test]
fn a_learned_posterior_refuses_rows_and_is_scored_by_folds() {
    let data = regression(60, 2);
    let sparse = quick_fit(small(Family::Gp), &data, 200);
    assert_error(sparse.condition(&regression(5, 3)), &["learned a posterior", "refit"]);
    assert_error(HeldOut::leave_one_out(&sparse, &data), &["use folds"]);

    let exact = Vi::new().steps(200).fit(&shallow(Sites::new(), Gaussian::new()).build().unwrap(), &data).unwrap();
    let both = Fitted::mixture([(0.6, exact.clone()), (0.4, sparse.into_companion("sparse"))]).unwrap();
    assert_error(both.condition(&regression(5, 3)), &["`sparse`", "only_exact_members"]);
    assert_eq!(both.only_exact_members().unwrap().condition(&regression(5, 3)).unwrap().signature().rows(), 65);

    let line = FitOptions::new().spec(Defaults::new(&data).linear().build().unwrap()).steps(200).learning_rate(0.05);
    let (of_line, of_curve) =
        (HeldOut::by_folds(&line, &data, 4).unwrap(), HeldOut::leave_one_out(&exact, &data).unwrap());
    let ranking = HeldOut::rank([("line", &of_line), ("curve", &of_curve)]).unwrap();
    let gaps = of_curve.log_densities() - of_line.log_densities();
    assert!(ranking[0].name == "curve" && (ranking[1].behind_best.mean - gaps.mean().unwrap()).abs() < 1e-12);
    assert!((ranking[1].behind_best.se - gaps.std(1.0) / 60_f64.sqrt()).abs() < 1e-12);
}

#[test]
fn priors_and_summaries_are_in_the_units_of_the_data() {
    let plain = regression(80, 4);
    let data = Dataset::new(&plain.x() * 50.0, &plain.y() * 20.0 + 300.0).unwrap();
    let own = |median: f64| ParameterSpec::new().prior(LogNormalPrior::new(median, 0.02)).value(median).in_own_units();
    let model = shallow(Sites::new(), Gaussian::new())
        .parameter("x.lengthscales", own(70.0).variational())
        .parameter("output.kernel.variance", own(400.0))
        .parameter("likelihood.variance", own(4.0));
    let model = model.build().unwrap();
    let fitted = Vi::new().steps(600).fit(&model, &data).unwrap();
    let summaries = fitted.parameter_summary(0.95).unwrap();
    let named = |name: &str| summaries.iter().find(|it| it.name == name && it.has_own_units).unwrap();
    let (lower, upper) = named("x.lengthscales[x1]").interval.unwrap();
    assert!(60.0 < lower && upper < 80.0 && (0.04..0.16).contains(&(upper / lower).ln()), "{lower} to {upper}");
    assert!(
        (named("likelihood.variance").estimate - 4.0).abs() < 0.2 && named("likelihood.variance").interval.is_none()
    );

    for sampler in [Sampler::prior_for(&model, &data).unwrap(), fitted.prior_sampler().unwrap()] {
        let draws = sampler.draws(2_000).targets(data.x().slice(s![..1, ..]), RowData::new()).unwrap();
        let deviations = &draws.slice(s![.., 0, 0]) - data.y().mean().unwrap();
        assert_mean(deviations.view(), 0.0, "the prior's mean");
        assert_mean(deviations.powi(2).view(), 404.0, "the prior's variance");
    }
}

#[test]
fn a_predictive_check_shows_zeros_that_a_gaussian_cannot_make() {
    let data = regression(200, 5);
    let outside = |y: Array2<f64>| {
        let data = Dataset::new(data.x().to_owned(), y).unwrap();
        let fitted = Vi::new()
            .steps(300)
            .learning_rate(0.05)
            .fit(&shallow(Sites::new(), Gaussian::new()).build().unwrap(), &data)
            .unwrap();
        let checks = dkp_models::front_end::PredictiveCheck::of(&fitted.leave_one_out(&data).unwrap(), data.y());
        Vec::from_iter(checks[0].statistics.iter().filter(|(_, found)| found.is_outside()).map(|(name, _)| *name))
    };
    assert!(outside(data.y().to_owned()).is_empty());
    assert!(outside(data.y().mapv(|y| y.max(0.0))).contains(&"share of zeros"));
}
