//! Correlated outputs, against the exact multi-output GP.

use dkp_models::ndarray::{Axis, linalg::kron, s};
use dkp_models::prelude::*;
use dkp_test_support::*;
use std::f64::consts::TAU;

const NOISE: f64 = 0.05;

fn model(input: Ard, readout: impl Readout + 'static) -> ModelBuilder {
    Model::builder().input(input).output(SquaredExponential::new(), readout).likelihood(Gaussian::new().variance(NOISE))
}

/// With every row inducing, v = y, and Λ = 1/σ² where y is known and 0 elsewhere, the posterior is exact.
#[test]
fn the_best_posterior_is_that_of_the_exact_gp() {
    const ROWS: usize = 6;
    let mixing = array![[1.2, 0.0, 0.0], [-0.8, 0.5, 0.0], [0.3, 0.6, 0.7]];
    let mut y = normal(ROWS, 3, 1);
    y.slice_mut(s![..3, 0]).fill(f64::NAN);
    y.slice_mut(s![4.., 2]).fill(f64::NAN);
    for mut column in y.columns_mut() {
        let known = Array1::from_iter(column.iter().copied().filter(|y| !y.is_nan()));
        column.mapv_inplace(|y| (y - known.mean().unwrap()) / known.std(1.0));
    }
    let data = Dataset::new(normal(ROWS, 2, 0), y.clone()).unwrap().unstandardised();
    let model = model(Ard::new().every_row(), Correlated::new())
        .parameter("output.readout.mixing", ParameterSpec::new().values(&mixing))
        .jitter(0.0)
        .build()
        .unwrap();

    let mut trainer = Dkm::new().trainer(&model, &data).unwrap();
    let parameters = trainer.parameters_mut();
    let x = parameters.get("input.inducing").unwrap();
    let row_of = |point| data.x().rows().into_iter().position(|row| distance(row, point) < 1e-12).unwrap();
    let y = y.select(Axis(0), &Vec::from_iter(x.rows().into_iter().map(row_of)));
    for (output, column) in y.columns().into_iter().enumerate() {
        let path = |name: &str| format!("output.readout.outputs.{output}.{name}");
        let is_known = column.mapv(|y| f64::from(!y.is_nan()));
        let targets = column.mapv(|y| if y.is_nan() { 0.0 } else { y }).insert_axis(Axis(1));
        parameters.set(&path("targets"), targets.view()).unwrap();
        parameters.set(&path("precision_root"), Array2::from_diag(&is_known).view()).unwrap();
        parameters.fill(&path("precision_root_scale"), is_known.mean().unwrap() / NOISE.sqrt()).unwrap();
    }

    let between = mixing.dot(&mixing.t());
    let covariance = |a, b| kron(&between, &pairwise(a, b, |x, y| (-0.25 * distance(x, y).powi(2)).exp()));
    let stacked = Array1::from_iter(y.t().iter().copied()).insert_axis(Axis(1));
    let known: Vec<usize> = (0..3 * ROWS).filter(|&index| !stacked[[index, 0]].is_nan()).collect();
    let noisy =
        covariance(&x, &x).select(Axis(0), &known).select(Axis(1), &known) + Array2::<f64>::eye(known.len()) * NOISE;
    let observed = stacked.select(Axis(0), &known);
    let (pull, log_det) = solve(&noisy, &observed);
    let evidence = -0.5 * ((&observed * &pull).sum() + log_det + known.len() as f64 * TAU.ln());
    assert!((trainer.objective(1).unwrap().total() * ROWS as f64 - evidence).abs() < 1e-7);

    let new = normal(2, 2, 2);
    let cross = covariance(&new, &x).select(Axis(1), &known);
    let mean = cross.dot(&pull);
    let joint = covariance(&new, &new) - cross.dot(&solve(&noisy, &cross.t().to_owned()).0);
    let fitted = Fitted::from_bytes(&trainer.fitted().to_bytes().unwrap()).unwrap();
    let latent = fitted.predict_latent(&new).unwrap();
    assert_close(&latent.mean(), &Array2::from_shape_fn((2, 3), |(row, c)| mean[[2 * c + row, 0]]), 1e-7);
    assert_close(&latent.variance(), &Array2::from_shape_fn((2, 3), |(row, c)| joint.diag()[2 * c + row]), 1e-7);
    let moments = fitted.sampler().moments(&new).unwrap();
    assert_close(moments.covariance.index_axis(Axis(0), 1), joint.slice(s![2..4, 2..4]), 1e-7);

    // Joint draws have the covariance between the outputs too, under the posterior and under the prior.
    let sampler = fitted.sampler().draws(4_000);
    let cases =
        [(sampler.clone(), mean, joint), (sampler.ignoring_posterior(), Array2::zeros((6, 1)), covariance(&new, &new))];
    for (sampler, mean, joint) in cases {
        let draws = sampler.functions(&new).unwrap();
        let centred = |index: usize| &draws.slice(s![.., index % 2, index / 2]) - mean[[index, 0]];
        for ((i, j), &expected) in joint.indexed_iter() {
            assert_mean((centred(i) * centred(j)).view(), expected, "a covariance");
        }
    }
}

#[test]
fn gradients_are_right() {
    let data = Dataset::new(normal(12, 2, 0), normal(12, 3, 1)).unwrap();
    assert_gradient(&model(Ard::new().inducing(4), Correlated::new()).build().unwrap(), &data);
}

#[test]
fn a_half_missing_target_borrows_from_the_other() {
    let x = Array2::from_shape_fn((80, 1), |(row, _)| row as f64 / 8.0);
    let truth = Array2::from_shape_fn((80, 2), |(row, col)| [-2.0, 1.0][col] * (1.5 * x[[row, 0]]).sin());
    let all = &truth + &(normal(80, 2, 5) * 0.1);
    let mut y = all.clone();
    y.slice_mut(s![40.., 0]).fill(f64::NAN);
    let data = Dataset::new(x.clone(), y).unwrap();

    let engine = Vi::new().steps(600).learning_rate(0.05).threads(1);
    let model = model(Ard::new().inducing(12).lengthscale(0.4), Correlated::new()).build().unwrap();
    let prediction = engine.fit(&model, &data).unwrap().predict(x.slice(s![40.., ..])).unwrap();
    let mut missing = all.slice(s![40.., ..]).to_owned();
    missing.column_mut(1).fill(f64::NAN);
    let scores = prediction.score(&missing, 0.95).unwrap();
    // On its own, the target could only be predicted by its mean there, with an error of 1.4.
    assert!(scores.rmse < Some(0.25) && scores.coverage > Some(0.85), "{scores:?}");
}

#[test]
fn functions_that_meet_in_one_target_are_refused() {
    let with = |likelihood: Box<dyn Likelihood>| model(Ard::new(), Correlated::new()).likelihood(likelihood).build();
    assert_error(with(Categorical::new().into()), &["output.readout", "one function for each target"]);
    assert_error(with(Heteroscedastic::new().into()), &["`two-heads`"]);

    let heads = TwoHeads::new(Correlated::new(), Matern::new(), GlobalInducing::new());
    let varying = model(Ard::new().inducing(4), heads).likelihood(Heteroscedastic::new()).build().unwrap();
    let fit = |model, targets| Vi::new().steps(2).fit(model, &Dataset::new(normal(9, 2, 0), normal(9, targets, 1))?);
    assert_eq!(fit(&varying, 2).unwrap().parameters().get("output.readout.main.mixing").unwrap().dim(), (2, 2));
    assert_error(fit(&varying, 33), &["at most 32 outputs"]);
}
