//! Mean functions, under every read-out.

use dkp_models::ndarray::{Axis, concatenate};
use dkp_models::prelude::*;
use dkp_test_support::*;
use std::f64::consts::TAU;

const NOISE: f64 = 0.05;

fn fixed() -> ParameterSpec {
    ParameterSpec::new().fixed()
}

/// Columns of mean 0 and deviation 1, which standardising leaves alone.
fn standardised(values: Array2<f64>) -> Array2<f64> {
    (&values - &values.mean_axis(Axis(0)).unwrap()) / values.std_axis(Axis(0), 1.0)
}

/// A line with a wave on it.
fn sloping(rows: usize) -> Dataset {
    let x = standardised(normal(rows, 2, 0));
    let y = x.dot(&array![[2.0], [-1.0]]) + signal(&x) + normal(rows, 1, 1) * 0.1;
    Dataset::new(x, standardised(y)).unwrap()
}

fn kernel(a: &Array2<f64>, b: &Array2<f64>) -> Array2<f64> {
    pairwise(a, b, |x, y| (-0.25 * distance(x, y).powi(2)).exp())
}

#[test]
fn the_exact_read_out_finds_the_generalised_least_squares_line() {
    let model = Model::builder()
        .input(Ard::new().every_row())
        .output(SquaredExponential::new(), Exact::new())
        .mean(LinearMean::new())
        .likelihood(Gaussian::new().variance(NOISE))
        .parameter("input.lengthscales", fixed())
        .parameter("output.kernel.*", fixed())
        .parameter("likelihood.variance", fixed())
        .jitter(0.0)
        .build()
        .unwrap();
    let data = sloping(15);
    let mut trainer = Dkm::new().full_rank().trainer(&model, &data).unwrap();
    trainer.run(|_| std::ops::ControlFlow::Continue(())).unwrap();
    let fitted = Fitted::from_bytes(&trainer.fitted().to_bytes().unwrap()).unwrap();

    let (x, y) = (data.x().to_owned(), data.y().to_owned());
    let design = |x: &Array2<f64>| concatenate![Axis(1), *x, Array2::ones((x.nrows(), 1))];
    let covariance = kernel(&x, &x) + Array2::<f64>::eye(15) * NOISE;
    let (weighted, log_det) = solve(&covariance, &design(&x));
    let (best, _) = solve(&weighted.t().dot(&design(&x)), &weighted.t().dot(&y));
    let learned = |name: &str| fitted.parameters().get(&format!("output.mean.{name}")).unwrap();
    let line = concatenate![Axis(0), learned("weights"), learned("level")];
    assert_close(&line, &best, 1e-3);

    let residual = y - design(&x).dot(&line);
    let (pull, _) = solve(&covariance, &residual);
    let evidence = -0.5 * ((&residual * &pull).sum() + log_det + 15.0 * TAU.ln());
    assert!((trainer.objective(1).unwrap().total() * 15.0 - evidence).abs() < 1e-8);
    let new = normal(4, 2, 2) * 2.0;
    let expected = design(&new).dot(&line) + kernel(&new, &x).dot(&pull);
    assert_close(&fitted.predict(&new).unwrap().mean(), &expected, 1e-8);
    assert_close(&fitted.sampler().moments(&new).unwrap().mean, &expected, 1e-8);
}

#[test]
fn far_from_the_data_every_read_out_returns_to_the_mean() {
    let two_heads = TwoHeads::new(GlobalInducing::new(), SquaredExponential::new(), SparseGaussian::new());
    let cases: [(Box<dyn Readout>, Box<dyn Likelihood>); 4] = [
        (GlobalInducing::new().into(), Gaussian::new().into()),
        (SparseGaussian::new().into(), StudentT::new().into()),
        (Modulated::new(GlobalInducing::new()).into(), Gaussian::new().into()),
        (two_heads.into(), Heteroscedastic::new().into()),
    ];
    let (data, far) = (sloping(30), array![[40.0, -30.0]]);
    for (readout, likelihood) in cases {
        let builder = Model::builder().input(Ard::new().inducing(6)).output(SquaredExponential::new(), readout);
        let model = builder.mean(LinearMean::new()).likelihood(likelihood).build().unwrap();
        assert_eq!(Model::from_toml(&model.to_toml().unwrap()).unwrap(), model);

        let fitted = Dkm::new().steps(200).learning_rate(0.03).threads(1).fit(&model, &data).unwrap();
        let learned = |path| fitted.parameters().get(path).unwrap_or(array![[0.0]]);
        let weights = learned("output.mean.weights");
        assert!(weights[[0, 0]] > 0.3, "{weights}");
        let mean = far.dot(&weights) + learned("output.mean.level") + learned("output.readout.level");
        let latent = fitted.predict_latent(&far).unwrap().mean();
        assert!((latent[[0, 0]] - mean[[0, 0]]).abs() < 1e-6, "{latent}, not {mean}");
        assert!(latent.iter().skip(1).all(|other| other.abs() < 1e-6), "the noise has no mean: {latent}");
    }
}

#[test]
fn a_mean_shifts_both_draws_of_a_pair_and_the_prior() {
    let model = small(Family::Dwp).build().unwrap();
    let raised = model.clone().with_mean(ConstantMean::new().level(3.0)).unwrap();
    let data = sloping(20);
    let plain = Vi::new().trainer(&model, &data).unwrap();
    let mut shifted = Vi::new().trainer(&raised, &data).unwrap();
    let pseudo_targets = |trainer: &Trainer<'_>| trainer.parameters().get("output.readout.targets").unwrap();
    assert_close(&(pseudo_targets(&shifted) + 3.0), &pseudo_targets(&plain), 1e-12);

    // With the targets and the mean both raised, the objective is the same.
    shifted.parameters_mut().set("output.readout.targets", pseudo_targets(&plain).view()).unwrap();
    let higher = Dataset::new(data.x().to_owned(), &data.y() + 3.0).unwrap();
    let refit = Vi::new().warm_trainer(&shifted.fitted(), &higher).unwrap();
    assert!((refit.objective(4).unwrap().total() - plain.objective(4).unwrap().total()).abs() < 1e-9);

    let draws = |model| Sampler::prior(model, 2).unwrap().draws(3).functions(data.x()).unwrap();
    assert!((draws(&raised) - draws(&model)).iter().all(|gap| (gap - 3.0).abs() < 1e-9));
}

#[test]
fn gradients_pass_through_a_mean() {
    for preset in [small(Family::Dkm), small(Family::Gp).full_rank()] {
        assert_gradient(&preset.build().unwrap().with_mean(LinearMean::new()).unwrap(), &sloping(12));
    }
}
