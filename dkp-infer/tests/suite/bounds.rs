//! Objectives, and the importance-weighted bound against evidences that are known.

use dkp_models::engine::mean_and_deviation;
use dkp_models::prelude::*;
use dkp_test_support::*;

const NOISE: f64 = 0.3;

/// Five rows whose inputs the model sees as they are.
fn rows() -> Dataset {
    Dataset::from_slices(&[-1.6, -0.7, 0.1, 0.9, 1.8], &[3.0, 9.0, 7.0, -2.0, 1.0]).unwrap().unstandardised()
}

/// A model in which only the posteriors are learned.
fn with_known_settings(layers: ModelBuilder, readout: impl Into<Box<dyn Readout>>) -> Model {
    let fixed = || ParameterSpec::new().fixed();
    let ends = layers.input(Ard::new().every_row()).output(SquaredExponential::new(), readout);
    let ends = ends.likelihood(Gaussian::new().variance(NOISE)).parameter("likelihood.variance", fixed());
    ends.parameter("input.lengthscales", fixed()).parameter("output.kernel.*", fixed()).build().unwrap()
}

/// log p(y) in the target's units, given the features that the output kernel sees.
fn log_evidence_given(features: &Array2<f64>) -> f64 {
    let y = rows().y().to_owned();
    let (mean, deviation) = mean_and_deviation(y.column(0));
    let covariance = bell(features, features) + Array2::<f64>::eye(5) * NOISE;
    normal_log_density(&(y - mean), &(covariance * deviation.powi(2)))
}

#[test]
fn the_bound_rises_with_its_draws_to_the_evidence_of_a_gp() {
    let (data, exact) = (rows(), log_evidence_given(&rows().x().to_owned()));
    // So short a fit leaves the posterior well short of the true one.
    let fitted = Vi::new().steps(30).fit(&with_known_settings(Model::builder(), SparseGaussian::new()), &data).unwrap();

    let mean_bound = |draws: usize| {
        let bounds = Array1::from_iter((0..60).map(|seed| fitted.log_evidence(&data, draws, seed).unwrap().estimate));
        let (mean, deviation) = mean_and_deviation(bounds.view());
        (mean, deviation / 60_f64.sqrt())
    };
    let bounds = [2, 10, 300].map(mean_bound);
    assert!(bounds.windows(2).all(|pair| pair[1].0 - pair[0].0 > 2.0 * pair[0].1.hypot(pair[1].1)), "{bounds:?}");

    let evidence = fitted.log_evidence(&data, 100_000, 0).unwrap();
    assert!(evidence.elbo < exact - 2.0 && evidence.standard_error < 0.03, "{evidence:?}");
    assert!((evidence.estimate - exact).abs() < 4.0 * evidence.standard_error, "{evidence:?}, not {exact}");

    // The standard error is that of the estimate, to within the sampling error of 60 of them.
    let expected = evidence.standard_error * (100_000.0_f64 / 300.0 / 60.0).sqrt();
    assert!((0.65..1.5).contains(&(bounds[2].1 / expected)), "{bounds:?} and {expected}");
}

#[test]
fn the_bound_reaches_the_evidence_of_a_deep_model_through_any_posterior() {
    const PRIOR_DRAWS: u64 = 40_000;
    let data = rows();
    let factor = cholesky(&bell(&data.x().to_owned(), &data.x().to_owned())) / 2_f64.sqrt();
    let likelihoods = (0..PRIOR_DRAWS).map(|seed| log_evidence_given(&factor.dot(&normal(5, 2, seed))).exp());
    let (mean, deviation) = mean_and_deviation(Array1::from_iter(likelihoods).view());
    let (exact, error) = (mean.ln(), deviation / mean / (PRIOR_DRAWS as f64).sqrt());

    let wishart =
        || Hidden::new(SquaredExponential::new(), Wishart::new(2), Gw::new().deviation(1.0).near_identity(false));
    let cases: [(Box<dyn Layer>, Box<dyn Readout>); 3] = [
        (wishart().into(), Exact::new().into()),
        (wishart().into(), GlobalInducing::new().into()),
        (GpLayer::new(SquaredExponential::new()).width(2).into(), Exact::new().into()),
    ];
    for (layer, readout) in cases {
        let model = with_known_settings(Model::builder().repeat(1, layer), readout);
        let model = model.with_parameter("layers.0.kernel.*", ParameterSpec::new().fixed()).unwrap();
        let engine = Vi::new().objective(ImportanceWeighted::new()).samples(2).steps(600).threads(1);
        let evidence = engine.fit(&model, &data).unwrap().log_evidence(&data, 20_000, 0).unwrap();
        assert!(evidence.standard_error < 0.05 && evidence.elbo < exact - 0.2, "{evidence:?}, against {exact}");
        let bound = 4.0 * evidence.standard_error.hypot(error);
        assert!((evidence.estimate - exact).abs() < bound, "{evidence:?}, not {exact} ± {error}");
    }
}

#[test]
fn the_gradient_of_the_bound_is_that_of_its_value() {
    // Gaussian noise moves smoothly with its parameters, so a finite difference at the same seed is exact.
    let (data, variational) =
        (regression(12, 0), ParameterSpec::new().prior(LogNormalPrior::new(1.0, 1.0)).variational());
    let model = small(Family::Dgp).build().unwrap().with_parameter("input.lengthscales", variational).unwrap();
    let engine = Vi::new().objective(ImportanceWeighted::new().draws(3)).samples(2).warm_up(0.0);
    let first_step = |direction: &Array2<f64>, length: f64| {
        let mut trainer = engine.trainer(&model, &data).unwrap();
        trainer.parameters_mut().raw_mut().iter_mut().zip(direction).for_each(|(raw, slope)| *raw += length * slope);
        (trainer.step().unwrap().objective, Array1::from(trainer.gradient().unwrap()))
    };
    let direction = normal(engine.trainer(&model, &data).unwrap().parameters().raw().len(), 1, 1);
    let slope = first_step(&direction, 0.0).1.dot(&direction.column(0));
    let difference = (first_step(&direction, 1e-6).0 - first_step(&direction, -1e-6).0) / 2e-6;
    assert!((slope - difference).abs() < 1e-4 * slope.abs(), "{slope}, not {difference}");
}

#[test]
fn a_checkpoint_keeps_its_objective() {
    let (data, model) = (regression(12, 0), small(Family::Dwp).build().unwrap());
    let engine = Vi::new().objective(ImportanceWeighted::new().draws(3)).samples(1).steps(6);
    let mut trainer = engine.trainer(&model, &data).unwrap();
    trainer.step().unwrap();
    let checkpoint = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();
    let mut resumed = Vi::new().resume(&checkpoint, &data).unwrap();
    assert_eq!(resumed.step().unwrap().objective, trainer.step().unwrap().objective);
}

#[test]
fn objectives_refuse_what_they_cannot_take() {
    let (data, model) = (regression(12, 0), small(Family::Dwp).build().unwrap());
    assert_error(Vi::new().objective(DkmObjective::new()).fit(&model, &data), &["layers.0", "random"]);
    assert_error(Vi::new().objective(ImportanceWeighted::new().draws(0)).fit(&model, &data), &["1 to 256"]);
    assert_error(Vi::new().objective(ImportanceWeighted::new()).fit(&model, &regression(5_001, 0)), &["at most 5000"]);
    let fitted = Vi::new().steps(1).fit(&model, &data).unwrap();
    assert_error(fitted.log_evidence(&regression(13, 0), 10, 0), &["training rows"]);
    assert_error(fitted.log_evidence(&data, 1, 0), &["2 to"]);
}

#[test]
fn the_exact_evidence_is_of_the_training_rows_alone() {
    let (data, exact) = (rows(), log_evidence_given(&rows().x().to_owned()));
    let fitted = Vi::new().steps(1).fit(&with_known_settings(Model::builder(), Exact::new()), &data).unwrap();
    for same in [rows(), data.select(&[4, 2, 0, 1, 3]).unwrap()] {
        assert!((fitted.log_evidence(&same, 2, 0).unwrap().estimate - exact).abs() < 1e-5);
    }
    let other_targets = Dataset::from_slices(&[-1.6, -0.7, 0.1, 0.9, 1.8], &[9.0, 3.0, 7.0, -2.0, 1.0]).unwrap();
    let other_inputs = Dataset::from_slices(&[-1.6, -0.5, 0.1, 0.9, 1.8], &[3.0, 9.0, 7.0, -2.0, 1.0]).unwrap();
    for other in [other_targets, other_inputs] {
        assert_error(fitted.log_evidence(&other.unstandardised(), 2, 0), &["training rows"]);
    }
}

#[test]
fn a_point_estimate_has_no_evidence() {
    let data = regression(12, 0);
    for preset in [small(Family::Dkm), small(Family::Dkm).stochastic(), small(Family::Dkm).full_rank()] {
        assert_error(
            quick_fit(preset, &data, 1).log_evidence(&data, 10, 0),
            &["layers.0", "point estimate", "held-out"],
        );
    }
}
