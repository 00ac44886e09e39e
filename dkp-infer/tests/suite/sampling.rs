//! The log joint density, and NUTS on it.

use dkp_models::engine::mean_and_deviation;
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_test_support::*;

fn rows() -> Dataset {
    let x = Array2::from_shape_fn((12, 1), |(row, _)| row as f64 / 3.0 - 2.0);
    Dataset::new(x.clone(), (2.0 * &x).mapv(f64::sin) + normal(12, 1, 0) * 0.3).unwrap().unstandardised()
}

/// A GP whose only unknown setting is its noise variance, which has the prior `spec`.
fn gp(spec: ParameterSpec) -> Model {
    let model = Preset::new(Family::Gp).build().unwrap().with_parameter("likelihood.variance", spec).unwrap();
    let fix = |model: Model, path| model.with_parameter(path, ParameterSpec::new().fixed()).unwrap();
    ["input.lengthscales", "output.kernel.*"].into_iter().fold(model, fix)
}

/// The GP's log evidence in standardised units, and the mean and the variance of f at `at` in the target's.
fn closed_form(noise: f64, at: &Array2<f64>) -> (f64, Array1<f64>, Array1<f64>) {
    let (x, y) = (rows().x().to_owned(), rows().y().to_owned());
    let (centre, scale) = mean_and_deviation(y.column(0));
    let (y, covariance) = ((y - centre) / scale, bell(&x, &x) + Array2::<f64>::eye(12) * noise);
    let weights = solve(&covariance, &bell(&x, at)).0;
    let variance = (1.0 - (&weights * &bell(&x, at)).sum_axis(Axis(0))) * scale * scale;
    (normal_log_density(&y, &covariance), weights.t().dot(&y.column(0)) * scale + centre, variance)
}

#[test]
fn the_density_of_a_gp_is_its_evidence_times_its_prior() {
    let standard = |z: f64| -0.5 * (z * z + std::f64::consts::TAU.ln());
    let priors = [
        (ParameterSpec::new(), standard((0.2_f64 / 0.05).ln() / 1.5) - 1.5_f64.ln()),
        (ParameterSpec::new().prior(LogNormalPrior::new(1.0, 1.0)), standard(0.2_f64.ln())),
        (ParameterSpec::new().prior(LogNormalPrior::new(1.0, 1.0)).variational(), standard(0.2_f64.ln())),
    ];
    for (spec, log_prior) in priors {
        let mut joint = LogJoint::new(&gp(spec), &rows()).unwrap();
        assert_eq!(joint.names(), ["ln likelihood.variance"]);
        let found = joint.evaluate(&[0.2_f64.ln()], &mut [0.0]).unwrap();
        assert!((found - closed_form(0.2, &array![[0.0]]).0 - log_prior).abs() < 1e-5, "{found}");
        assert_error(joint.evaluate(&[1e4], &mut [0.0]), &["not finite"]);
        assert_error(joint.evaluate(&[0.0, 0.0], &mut [0.0]), &["1 unknowns, not 2"]);
    }
}

/// Models of every kind that can be sampled, each with data for it.
fn samples_of_models() -> Vec<(Model, Dataset)> {
    let (real, x) = (regression(9, 0), normal(9, 2, 0));
    let of = |y: Array2<f64>| Dataset::new(x.clone(), y).unwrap();
    let dwp = || Preset::new(Family::Dwp);
    let mut gaps = normal(9, 2, 1);
    (gaps[[2, 0]], gaps[[4, 0]], gaps[[4, 1]]) = (f64::NAN, f64::NAN, f64::NAN);
    let correlated = Model::builder().input(Ard::new()).output(SquaredExponential::new(), Correlated::new());
    let censored = real.y().column(0).mapv(|y| if y > 0.5 { f64::INFINITY } else { y });
    let cases = [
        (Preset::new(Family::Nngp).build(), real.clone()),
        (Preset::new(Family::Dgp).build(), real.clone()),
        (Preset::new(Family::Diwp).build(), real.clone()),
        (dwp().depth(3).build(), real.clone()),
        (dwp().width(20).build(), real.clone()),
        (Defaults::new(&real).preset(Family::Dwp).build(), real.clone()),
        (dwp().build(), real.clone().with_target_bounds(real.y().column(0).to_owned(), censored).unwrap()),
        (dwp().likelihood(Poisson::new()).build(), of(signal(&x).mapv(|f| (f.exp() * 3.0).round()))),
        (
            dwp().likelihood(Categorical::new()).build(),
            Dataset::with_labels(x.clone(), (0..9).map(|row| row % 3)).unwrap(),
        ),
        (correlated.likelihood(Gaussian::new()).build(), of(gaps)),
    ];
    cases.into_iter().map(|(model, data)| (model.unwrap(), data)).collect()
}

#[test]
fn the_gradient_is_that_of_the_density() {
    for (model, data) in samples_of_models() {
        let mut joint = LogJoint::new(&model, &data).unwrap();
        let (start, direction) =
            (Array1::from(joint.start(1).unwrap()), normal(joint.dimension(), 1, 2).remove_axis(Axis(1)));
        let mut gradient = vec![0.0; joint.dimension()];
        let mut at = |length: f64| joint.evaluate(&(&start + &direction * length).to_vec(), &mut gradient).unwrap();
        let difference = (at(1e-6) - at(-1e-6)) / 2e-6;
        at(0.0);
        let slope = Array1::from(gradient).dot(&direction);
        assert!((slope - difference).abs() < 1e-3 * slope.abs().max(1.0), "{slope}, not {difference}, for {model:?}");
    }
}

#[test]
fn a_sampled_model_is_an_ordinary_one() {
    for (model, data) in samples_of_models() {
        let joint = LogJoint::new(&model, &data).unwrap();
        let draws = [1, 2, 3].map(|seed| joint.start(seed).unwrap());
        let (fitted, x) = (joint.fitted(&draws).unwrap(), normal(4, 2, 5));
        let latent = |fitted: &Fitted| fitted.predict_latent(&x).unwrap().mean();
        let loaded = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
        assert_eq!(latent(&loaded), latent(&fitted));
        assert!(loaded.evaluate(&data, 0.9).unwrap().test_ll.is_finite());
        loaded.input_gradients(&x).unwrap();
        loaded.sampler().ignoring_posterior().functions(&x).unwrap();

        // At the training rows nothing is left to chance, so the mixture is the mean of its draws' models.
        let known = data.x().select(Axis(0), &data.rows_with_targets());
        let at_rows = |fitted: &Fitted| fitted.predict_latent(&known).unwrap().mean();
        let each = draws.each_ref().map(|draw| at_rows(&joint.fitted(&[draw]).unwrap()));
        assert_close(&at_rows(&loaded), &((&each[0] + &each[1] + &each[2]) / 3.0), 0.02);
        assert_close(&loaded.sampler().moments(&known).unwrap().mean, &at_rows(&loaded), 0.02);
    }
}

#[test]
fn nuts_matches_the_closed_form_of_a_gp() {
    // The exact answer, with the noise variance integrated out on a fine grid of its logarithm.
    let at = array![[-1.5], [0.1], [3.0]];
    let (mut total, mut log_noise, mut mean, mut square) = (0.0, 0.0, Array1::zeros(3), Array1::zeros(3));
    for z in Array1::linspace(-8.0_f64, 4.0, 400) {
        let (log_evidence, f, variance) = closed_form(z.exp(), &at);
        let weight = (log_evidence - 0.5 * (z - 0.1_f64.ln()).powi(2)).exp();
        (total, log_noise) = (total + weight, log_noise + weight * z);
        square = square + (variance + f.pow2()) * weight;
        mean = mean + f * weight;
    }
    let (log_noise, mean, square): (f64, Array1<f64>, Array1<f64>) = (log_noise / total, mean / total, square / total);
    let sd = (square - mean.pow2()).sqrt();

    // Weights of one change nothing, but keep the functions from being integrated out.
    let model = gp(ParameterSpec::new().prior(LogNormalPrior::new(0.1, 1.0)));
    for (data, unknowns) in [(rows(), 1), (rows().with_weights(Array1::ones(12)).unwrap(), 13)] {
        assert_eq!(LogJoint::new(&model, &data).unwrap().dimension(), unknowns);
        let fitted = Nuts::new().prediction_draws(4_000).fit(&model, &data).unwrap();
        let convergence = fitted.summary().convergence.clone().unwrap();
        assert!(convergence.has_converged(), "{convergence:?}");

        let errors = 4.0 / convergence.ess_bulk.unwrap().sqrt();
        let drawn = fitted.parameters().draws("likelihood.variance").unwrap().ln();
        let (found, deviation) = mean_and_deviation(drawn.slice(s![.., 0, 0]));
        assert!((found - log_noise).abs() < errors * deviation, "{found}, not {log_noise}");
        let f = fitted.predict_latent(&at).unwrap();
        for row in 0..3 {
            assert!((f.mean()[[row, 0]] - mean[row]).abs() < errors * sd[row], "{} and {mean}", f.mean());
            assert!((f.sd()[[row, 0]] / sd[row] - 1.0).abs() < errors, "{} and {sd}", f.sd());
        }
    }
}

#[test]
fn threads_never_change_the_draws() {
    let model = Preset::new(Family::Dwp).build().unwrap();
    let bytes = |nuts: Nuts| nuts.chains(3).steps(24).fit(&model, &regression(6, 0)).unwrap().to_bytes().unwrap();
    assert_eq!(bytes(Nuts::new().threads(1)), bytes(Nuts::new().threads(2)));
    assert_ne!(bytes(Nuts::new()), bytes(Nuts::new().seed(1)));
}

#[test]
fn a_run_too_short_to_judge_says_so() {
    for steps in [0, 1, 2, 14, 40] {
        let fitted = Nuts::new().steps(steps).fit(&gp(ParameterSpec::new()), &rows()).unwrap();
        assert!(fitted.predict(&array![[0.0]]).unwrap().sd()[[0, 0]] > 0.0);
        let said = fitted.summary().convergence.as_ref().map(|convergence| convergence.sentences().join(" "));
        assert!(steps == 0 || said.unwrap().contains("has not converged"));
    }
}

#[test]
fn what_cannot_be_sampled_is_refused() {
    let fit = |preset: Preset, rows: usize| Nuts::new().fit(&preset.build().unwrap(), &regression(rows, 0));
    assert_error(fit(Preset::new(Family::Gp), 501), &["at most 500 rows", "501"]);
    assert_error(fit(Preset::new(Family::Dwp).width(30), 200), &["at most 5000 unknowns"]);
    assert_error(fit(Preset::new(Family::Dkm), 10), &["layers.0", "no density", "wishart"]);
    assert_error(Nuts::new().chains(0).fit(&gp(ParameterSpec::new()), &rows()), &["1 to 64 chains"]);
    assert_error(Nuts::new().fit(&gp(ParameterSpec::new().fixed()), &rows()), &["no unknown"]);
    let fitted = Nuts::new().steps(4).fit(&gp(ParameterSpec::new()), &rows()).unwrap();
    assert_error(FitOptions::new().refit(&fitted, &rows()), &["warm start"]);
    assert_error(fitted.log_evidence(&rows(), 10, 0), &["approximate posterior"]);
}
