//! The read-out that conditions on training rows, against closed forms and integrals on a grid.

use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, distance, normal, pairwise, regression, solve};
use std::f64::consts::TAU;

/// A GP with every parameter fixed, whose kernel on N inputs is `variance` × exp(−d² / 2N).
fn gp(variance: f64, readout: Sites, likelihood: impl Into<Box<dyn Likelihood>>) -> Model {
    let fixed = || ParameterSpec::new().fixed();
    let builder = Model::builder().node("x", nodes::Ard::default()).parameter("x.lengthscales", fixed());
    let builder = builder.output_from("x", SquaredExponential::new().variance(variance), readout);
    builder.parameter("output.kernel.*", fixed()).likelihood(likelihood).build().unwrap()
}

fn engine(steps: usize) -> Vi {
    Vi::new().steps(steps).samples(1).warm_up(0.0).threads(1)
}

#[test]
fn under_gaussian_noise_it_is_the_exact_posterior_and_its_objective_is_the_evidence() {
    let (x, y) = (normal(30, 2, 1), normal(30, 1, 2));
    let y = (&y - y.mean().unwrap()) / y.std(1.0);
    let data = Dataset::new(x.clone(), y.clone()).unwrap().unstandardised();
    let trainer = engine(0).trainer(&gp(1.5, Sites::new(), Gaussian::new().variance(0.2)), &data).unwrap();

    let kernel = |a: &Array2<f64>, b: &Array2<f64>| pairwise(a, b, |a, b| 1.5 * (-distance(a, b).powi(2) / 4.0).exp());
    let (new, covariance) = (normal(5, 2, 3), kernel(&x, &x) + Array2::<f64>::eye(30) * 0.2);
    let (weights, ln_det) = solve(&covariance, &y);
    let explained = kernel(&new, &x).dot(&solve(&covariance, &kernel(&x, &new)).0);
    let prediction = trainer.fitted().predict(&new).unwrap();
    assert_close(&prediction.mean(), &kernel(&new, &x).dot(&weights), 1e-6);
    assert_close(&prediction.variance(), &Array2::from_shape_fn((5, 1), |(row, _)| 1.7 - explained[[row, row]]), 1e-6);

    let evidence = -0.5 * ((&y * &weights).sum() + ln_det + 30.0 * TAU.ln());
    assert!((trainer.objective(1).unwrap().total() - evidence / 30.0).abs() < 1e-6);
}

#[test]
fn its_gradient_is_that_of_the_evidence() {
    let builder = Model::builder().node("x", nodes::Ard::default()).output_from("x", Matern::new(), Sites::new());
    dkp_test_support::assert_gradient(&builder.likelihood(Gaussian::new()).build().unwrap(), &regression(25, 1));
}

/// The mean and the deviation of one f with the prior N(0, `variance`), given data of this log-likelihood.
fn posterior_on_a_grid(variance: f64, log_likelihood: impl Fn(f64) -> f64) -> (f64, f64) {
    let grid = Array1::linspace(-20.0, 20.0, 8_001);
    let weights = grid.mapv(|f: f64| (log_likelihood(f) - 0.5 * f * f / variance).exp());
    let mean = (&grid * &weights).sum() / weights.sum();
    (mean, (((&grid - mean).powi(2) * &weights).sum() / weights.sum()).sqrt())
}

/// All rows have the same input, so there is one f, and neither kind of site is more than 5% of a deviation from it.
#[test]
fn sites_find_the_posterior_of_classes_and_of_counts() {
    let x = Array2::zeros((12, 1));
    let classes = Dataset::with_labels(x.clone(), (0..12).map(|row| if row < 3 { "a" } else { "b" })).unwrap();
    let of_classes = posterior_on_a_grid(4.0, |f| -3.0 * f.exp().ln_1p() - 9.0 * (-f).exp().ln_1p());
    let counts = Dataset::new(x, Array2::from_shape_fn((12, 1), |(row, _)| (row % 5) as f64)).unwrap();
    let of_counts = posterior_on_a_grid(4.0, |f| counts.y().sum() * f - 12.0 * f.exp());
    let level = ParameterSpec::new().fixed().value(0.0);
    let poisson = gp(4.0, Sites::new(), Poisson::new()).with_parameter("likelihood.*", level).unwrap();

    for (model, data, (mean, sd)) in
        [(gp(4.0, Sites::new(), Bernoulli::new()), classes, of_classes), (poisson, counts, of_counts)]
    {
        let latent = engine(5).fit(&model, &data).unwrap().predict_latent(&array![[0.0]]).unwrap();
        let found = (latent.mean()[[0, 0]], latent.sd()[[0, 0]]);
        assert!((found.0 - mean).abs() < 0.05 * sd && (found.1 - sd).abs() < 0.05 * sd, "{found:?} for {mean}, {sd}");
    }
}

#[test]
fn what_it_cannot_do_is_refused_with_a_remedy() {
    let builder = || Model::builder().node("x", nodes::Ard::default());
    let scaled = builder().output_from("x", Matern::new(), Sites::new().local_scale(["x"]));
    assert_error(scaled.likelihood(Gaussian::new()).build(), &["`local_scale` needs the `warped` likelihood"]);
    let full_rank = Dkm::new().full_rank().fit(&gp(1.0, Sites::new(), Gaussian::new()), &regression(10, 1));
    assert_error(full_rank, &["lbfgs engine cannot fit a read-out that conditions on rows"]);
}
