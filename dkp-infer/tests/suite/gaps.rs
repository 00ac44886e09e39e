//! A target that is missing where others are known stays unsure there.

use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_test_support::*;

const NOISE: f64 = 0.1;

/// Noisy `curves` along x from −3 to 3, of which the second is hidden over the upper half; and the values that were hidden.
fn half_hidden(rows: usize, curves: &[fn(f64) -> f64], seed: u64) -> (Dataset, Dataset) {
    let (x, shape) = (Array1::linspace(-3.0, 3.0, rows).insert_axis(Axis(1)), (rows, curves.len()));
    let signal = Array2::from_shape_fn(shape, |(row, target)| curves[target](x[[row, 0]]));
    let mut y = signal + normal(rows, curves.len(), seed) * NOISE;
    let mut hidden = Array2::from_elem(shape, f64::NAN);
    let gap = s![rows / 2.., 1];
    hidden.slice_mut(gap).assign(&y.slice(gap));
    y.slice_mut(gap).fill(f64::NAN);
    (Dataset::new(x.clone(), y).unwrap(), Dataset::new(x, hidden).unwrap())
}

/// Three targets, of which only the middle one has a gap.
fn waves(rows: usize) -> Dataset {
    half_hidden(rows, &[f64::cos, f64::sin, f64::tanh], 0).0
}

#[test]
fn each_target_has_the_variance_of_the_exact_gp_on_its_own_rows() {
    let (data, fixed) = (waves(10).unstandardised(), || ParameterSpec::new().fixed());
    let readouts: [Box<dyn Readout>; 2] = [GlobalInducing::new().into(), SparseGaussian::new().into()];
    for readout in readouts {
        let builder = Model::builder().input(Ard::new().every_row()).output(SquaredExponential::new(), readout);
        let builder = builder.likelihood(Gaussian::new().variance(NOISE)).parameter("likelihood.variance", fixed());
        let model = builder.parameter("input.lengthscales", fixed()).parameter("output.kernel.*", fixed());
        let fitted = Dkm::new().full_rank().fit(&model.build().unwrap(), &data).unwrap();
        let fitted = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
        let found = fitted.predict_latent(data.x()).unwrap().variance();

        let x = data.x().to_owned();
        for (target, known) in [10, 5, 10].into_iter().enumerate() {
            let own = x.slice(s![..known, ..]).to_owned();
            let weights = solve(&(bell(&own, &own) + Array2::<f64>::eye(known) * NOISE), &bell(&own, &x)).0;
            let expected = 1.0 - (bell(&own, &x) * weights).sum_axis(Axis(0));
            let scale = data.y().slice(s![..known, target]).var(1.0);
            assert_close(&(&found.slice(s![.., target..=target]) / scale), &expected.insert_axis(Axis(1)), 0.01);
        }
        // The first and the last target share a covariance, and still are independent.
        let draws = fitted.sampler().draws(2_000).functions(&array![[20.0]]).unwrap();
        let centred = |target: usize| &draws.slice(s![.., 0, target]) - draws.slice(s![.., 0, target]).mean().unwrap();
        assert_mean((centred(0) * centred(2)).view(), 0.0, "a covariance");
    }
}

#[test]
fn the_intervals_of_a_preset_hold_over_the_gap() {
    for (seed, family) in (0..).zip([Family::Gp, Family::Dwp, Family::Dkm]) {
        let (data, hidden) = half_hidden(60, &[f64::cos, |x| 2.0 * (2.0 * x).sin()], seed);
        let fitted = FitOptions::new().model(family).inducing(16).threads(1).fit(&data).unwrap();
        let coverage = fitted.evaluate(&hidden, 0.95).unwrap().coverage;
        assert!(coverage > Some(0.85), "{family}: {coverage:?}");
    }
}

#[test]
fn a_refit_with_new_gaps_starts_as_the_model_that_it_was() {
    let (with_gap, new) = (waves(20), normal(5, 1, 1));
    let complete = with_gap.select(&Vec::from_iter(0..10)).unwrap();
    let fitted = quick_fit(small(Family::Dwp), &complete, 20);
    let start = Vi::new().warm_trainer(&fitted, &with_gap).unwrap().fitted();
    assert_eq!(start.parameters().get("output.readout.group.1.precision_root").unwrap().dim(), (12, 12));
    assert_close(&start.predict(&new).unwrap().sd(), &fitted.predict(&new).unwrap().sd(), 1e-9);
}
