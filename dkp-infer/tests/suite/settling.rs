//! Sites converge under any valid likelihood, or the fit fails.

use crate::rough_noise::{FORMS, Form, RoughNoise};
use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{ContinuousCDF, Normal};
use dkp_test_support::{assert_error, normal, signal};
use std::ops::ControlFlow;

/// Two inputs, and a smooth target with noise of this form and scale.
fn noisy(form: Form, scale: f64, rows: usize, seed: u64) -> Dataset {
    let x = normal(rows, 2, seed);
    let noise = normal(rows, 1, seed + 1_000).mapv(|z| form.quantile(Normal::standard().cdf(z)));
    Dataset::new(x.clone(), signal(&x) + noise * scale).unwrap()
}

/// A GP of variance one, under noise of this scale. Nothing is learned.
fn fixed_gp(likelihood: RoughNoise, scale: f64) -> Model {
    let fixed = || ParameterSpec::new().fixed();
    let builder = Model::builder().node("x", nodes::Ard::default()).parameter("x.lengthscales", fixed());
    let builder = builder.output_from("x", SquaredExponential::new(), Sites::new()).likelihood(likelihood);
    builder.parameter("output.kernel.*", fixed()).parameter("likelihood.scale", fixed().value(scale)).build().unwrap()
}

/// Five places, so far apart that each has an f of its own, with twenty rows at each. The target is standardised.
fn clusters(form: Form, scale: f64) -> Dataset {
    let x = Array2::from_shape_fn((100, 1), |(row, _)| (row / 20 * 100) as f64);
    let noise = |row: usize| form.quantile((row % 20) as f64 / 20.0 + 0.025) * scale;
    let y = Array2::from_shape_fn((100, 1), |(row, _)| (row / 20) as f64 * 0.7 + noise(row));
    Dataset::new(x, (&y - y.mean().unwrap()) / y.std(1.0)).unwrap().unstandardised()
}

#[test]
fn sites_find_the_posterior_on_a_grid_under_narrow_rough_noise() {
    for (form, scale) in FORMS.into_iter().zip([0.02, 0.02, 0.1, 0.005]).chain([(Form::Gumbel, 0.001)]) {
        let data = clusters(form, scale);
        let fitted =
            Vi::new().steps(2).samples(2).threads(1).fit(&fixed_gp(RoughNoise::new(form), scale), &data).unwrap();
        let latent = fitted.predict_latent(data.x()).unwrap();
        for first in (0..100).step_by(20) {
            let log_posterior = |f: f64| {
                (first..first + 20).map(|row| form.log_density((data.y()[[row, 0]] - f) / scale)).sum::<f64>()
                    - 0.5 * f * f
            };
            let grid = Array1::linspace(-3.0, 3.0, 30_001);
            let weights = grid.mapv(|f| log_posterior(f).exp());
            let mean = grid.dot(&weights) / weights.sum();
            let sd = ((&grid - mean).powi(2).dot(&weights) / weights.sum()).sqrt();
            let found = (latent.mean()[[first, 0]], latent.sd()[[first, 0]]);
            // A Gaussian is only near these posteriors, and the sites take a heavy tail's curvature by its size.
            let is_near = (found.0 - mean).abs() < 0.2 * sd && (0.75..1.1).contains(&(found.1 / sd));
            assert!(is_near, "{form:?}: {found:?} for {mean}, {sd}");
        }
    }
}

#[test]
fn sites_that_do_not_converge_fail_the_fit() {
    let mut unguarded = RoughNoise::new(Form::Laplace);
    unguarded.claims_steadiness = true;
    let (model, data) = (fixed_gp(unguarded, 0.02), clusters(Form::Laplace, 0.02));
    for steps in [0, 3] {
        let mut trainer = Vi::new().steps(steps).samples(1).trainer(&model, &data).unwrap();
        assert_error(trainer.run(|_| ControlFlow::Continue(())), &["sites do not converge", "`rough-noise`", "preset"]);
        assert!(trainer.fitted().summary().is_unfinished);
    }
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_the_default_fit_is_near_the_true_model_under_rough_noise() {
    for (form, scale) in FORMS.into_iter().zip([0.1, 0.05, 0.1, 0.02]) {
        let options = FitOptions::new().likelihood(RoughNoise::new(form)).depth(1).steps(60).threads(1);
        let (fitted, new) = (options.fit(&noisy(form, scale, 120, 0)).unwrap(), noisy(form, scale, 400, 100));
        let errors = (&new.y() - signal(&new.x().to_owned())) / scale;
        let of_truth = errors.mapv(|z| form.log_density(z) - scale.ln()).mean().unwrap();
        let scores = fitted.evaluate(&new, 0.95).unwrap();
        assert!(scores.test_ll > of_truth - 0.2 && scores.coverage > Some(0.9), "{form:?}: {scores:?}, {of_truth}");
    }
}

/// Gumbel noise, in a form that is ∞ × 0 far below f. With a `hole`, it is NaN at ordinary targets too.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Overflowing {
    hole: bool,
}

#[typetag::serde(name = "overflowing")]
impl Likelihood for Overflowing {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let (z, scale) = ((y - f) / cx.positive("scale", 0.3), cx.positive("scale", 0.3));
        let log_density = ((-z).exp() * (-(-z).exp()).exp() / scale).ln();
        if self.hole { z.less_than(5.0).select(log_density, (-z).ln()) } else { log_density }
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        RoughNoise::new(Form::Gumbel).outcome(f, cx)
    }
}

#[test]
fn a_density_may_overflow_only_far_in_its_tail() {
    for form in FORMS {
        assert_eq!(conformance::check_likelihood(&RoughNoise::new(form)), Ok(()), "{form:?}");
    }
    assert_eq!(conformance::check_likelihood(&Overflowing { hole: false }), Ok(()));
    let violation = conformance::check_likelihood(&Overflowing { hole: true }).unwrap_err();
    assert_eq!(violation.property, conformance::Property::Finiteness);
}
