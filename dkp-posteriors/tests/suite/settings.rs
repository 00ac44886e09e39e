//! What the settings of the posteriors, read-outs and likelihoods change.

use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, normal, signal};

#[test]
fn point_estimates_widen_predictions_by_the_final_prediction_error() {
    let x = normal(40, 2, 7);
    let data = Dataset::new(x.clone(), signal(&x) + normal(40, 1, 8) * 0.1).unwrap();
    let predict = |each| {
        let model = Preset::new(Family::Gp).inducing(8).likelihood(HeavyTailed::new().fitted_per_input(each)).build();
        Vi::new().steps(20).fit(&model?, &data)?.predict(&x)
    };
    let plain = predict(0.0).unwrap();
    for (each, factor) in [(4.0, 48.0 / 32.0), (100.0, 2.0)] {
        let widened = predict(each).unwrap();
        assert_close(&widened.mean(), &plain.mean(), 1e-12);
        assert_close(&widened.variance(), &(plain.variance() * factor), 1e-9);
    }
    assert_error(predict(-1.0), &["fitted_per_input", "at least 0"]);
}

#[test]
fn a_wishart_layer_starts_near_the_identity_map() {
    let x = normal(40, 2, 5);
    let data = Dataset::new(x.clone(), signal(&x)).unwrap();
    let likeness = |posterior: AbGw| {
        let model = Preset::new(Family::Dwp).inducing(40).posterior(posterior).build().unwrap();
        let grams = Vi::new().steps(0).fit(&model, &data).unwrap().sampler().draws(20).grams(&x).unwrap();
        let (input, layer) = (grams[0].mean(), grams[2].mean());
        (&input * &layer).sum() / ((&input * &input).sum() * (&layer * &layer).sum()).sqrt()
    };
    assert!(likeness(AbGw::new()) > 0.9 && likeness(AbGw::new().near_identity(false)) < 0.7);
}

#[test]
fn integrating_the_inducing_values_out_changes_only_the_noise_of_the_objective() {
    let x = normal(50, 2, 6);
    let data = Dataset::new(x.clone(), signal(&x)).unwrap();
    let fit = |integrated| {
        let builder = Model::builder().input(Ard::new().inducing(8)).layer(Hidden::new(
            SquaredExponential::new(),
            Wishart::new(2),
            Gw::new(),
        ));
        let model = builder
            .output(SquaredExponential::new(), GlobalInducing::new().integrated(integrated))
            .likelihood(Gaussian::new().variance(1.0));
        array![[Vi::new().trainer(&model.build().unwrap(), &data).unwrap().objective(10_000).unwrap().fit]]
    };
    // One draw's fit has a deviation below 0.2, so 0.01 is five standard errors.
    assert_close(&fit(true), &fit(false), 0.01);
}
