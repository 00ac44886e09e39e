//! The weights and the offsets of rows.

use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use dkp_test_support::*;

#[test]
fn repeats_act_as_that_many_copies_of_the_row() {
    let data = regression(12, 0);
    let weights = Array1::from_shape_fn(12, |row| (row % 3) as f64);
    let copies = Vec::from_iter((0..12).flat_map(|row| vec![row; row % 3]));
    let repeated = data.select(&copies).unwrap();
    let weighted = data.clone().with_repeats(weights).unwrap();

    let noise = HeavyTailed::new().fitted_per_input(1.0);
    let model = small(Family::Dkm).inducing(4).likelihood(noise).build().unwrap();
    let mut trainers = [&repeated, &weighted].map(|data| Dkm::new().steps(20).trainer(&model, data).unwrap());
    *trainers[1].parameters_mut() = trainers[0].parameters().clone();
    let [of_copies, of_weights] = trainers.map(|mut trainer| {
        trainer.run(|_| std::ops::ControlFlow::Continue(())).unwrap();
        trainer.fitted()
    });
    let [expected, found] = [&of_copies, &of_weights].map(|fitted| fitted.predict(data.x()).unwrap());
    assert_close(&found.mean(), &expected.mean(), 1e-5);
    assert_close(&found.sd(), &expected.sd(), 1e-5);

    let [expected, found] = [&repeated, &weighted].map(|data| {
        let scores = of_copies.evaluate(data, 0.5).unwrap();
        array![[scores.test_ll, scores.rmse.unwrap(), scores.crps.unwrap(), scores.coverage.unwrap()]]
    });
    assert_close(&found, &expected, 1e-9);
    assert_error(data.clone().with_repeats(Array1::from_elem(12, 0.5)), &["row 1", "whole number", "weights"]);
    assert_error(data.with_weights(Array1::from_elem(12, -1.0)), &["row 1", "weight"]);
}

#[test]
fn an_offset_acts_as_if_it_were_taken_from_a_real_target() {
    let plain = regression(20, 1);
    let offsets = normal(20, 1, 2) * 30.0 + 100.0;
    let column = offsets.column(0).to_owned();
    let shifted =
        Dataset::new(plain.x().to_owned(), &plain.y() + &offsets).unwrap().with_offsets(column.clone()).unwrap();
    for preset in [small(Family::Gp), Preset::new(Family::Gp).full_rank()] {
        let expected = quick_fit(preset.clone(), &plain, 10).predict(plain.x()).unwrap();
        let fitted = Fitted::from_bytes(&quick_fit(preset, &shifted, 10).to_bytes().unwrap()).unwrap();
        let found = fitted.predict_with(plain.x(), RowData::new().offsets(&column)).unwrap();
        assert_close(&(found.mean() - &offsets), &expected.mean(), 1e-6);
        assert_close(&found.sd(), &expected.sd(), 1e-6);
        assert_close(&fitted.predict_latent(plain.x()).unwrap().mean(), &expected.mean(), 1e-6);
        assert_error(fitted.predict(plain.x()), &["`offset`", "`predict_with`"]);
    }
}

#[test]
fn a_count_is_proportional_to_its_exposure() {
    let x = normal(200, 1, 3);
    let exposures = normal(200, 1, 4).column(0).mapv(|z| 5_000.0 * z.exp());
    let rates = |x: &Array2<f64>| x.mapv(|x| 0.02 * (0.5 * x).exp());
    let counts = (rates(&x) * exposures.view().insert_axis(Axis(1))).mapv(f64::round);
    let data = Dataset::new(x, counts).unwrap().with_exposures(exposures).unwrap();
    let fitted = quick_fit(small(Family::Gp).likelihood(Poisson::new()), &data, 600);

    let at = array![[-1.0], [1.0]];
    let exposures = array![1.0, 1e6];
    let mean = fitted.predict_with(&at, RowData::new().offsets(&exposures.ln())).unwrap().mean();
    assert_close(&(mean / exposures.insert_axis(Axis(1)) / rates(&at)), &array![[1.0], [1.0]], 0.03);
    assert_error(Vi::new().fit(&small(Family::Gp).build().unwrap(), &data), &["exposure", "`gaussian`", "`poisson`"]);
}

#[test]
fn a_checkpoint_refuses_other_weights() {
    let weighted = |weight| regression(10, 0).with_weights(Array1::from_elem(10, weight)).unwrap();
    let data = weighted(2.0);
    let checkpoint = Vi::new().trainer(&small(Family::Gp).build().unwrap(), &data).unwrap().checkpoint();
    assert!(Vi::new().resume(&checkpoint, &data).is_ok());
    assert_error(Vi::new().resume(&checkpoint, &weighted(3.0)), &["other data"]);
}

#[test]
fn under_expectation_propagation_repeats_are_repeated_rows() {
    // The labels are noise, which is where a wrong cavity does the most harm.
    let data = |rows: usize| {
        let x = Array2::from_shape_fn((rows, 2), |(row, col)| ((2 * (row % 20) + col) as f64).powi(2).sin());
        Dataset::with_labels(x, (0..rows).map(|row| ["a", "b", "c"][row % 20 % 3])).unwrap()
    };
    let (weighted, repeated) = (data(20).with_repeats(Array1::from_elem(20, 3.0)).unwrap(), data(60));
    let model = FitOptions::default().depth(1).model_for(&repeated).unwrap();
    let [first, second] = [weighted, repeated].map(|data| {
        let fitted = Vi::new().samples(1).steps(30).fit(&model, &data).unwrap();
        fitted.predict(&array![[0.0, 0.8], [0.5, -0.5]]).unwrap().probabilities().unwrap().clone()
    });
    assert!((&first - &second).iter().all(|gap| gap.abs() < 0.01), "{first} against {second}");
}
