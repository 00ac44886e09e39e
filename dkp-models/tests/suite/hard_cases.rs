//! Inputs that have broken other Gaussian-process libraries, each with its right result. These have their tests elsewhere:
//!
//! | Case | Test |
//! |---|---|
//! | One row alone, and in any batch | `prediction::a_rows_prediction_does_not_depend_on_its_batch`, in `dkp-infer` |
//! | Identical rows in a joint sample | `prediction::joint_draws_have_the_predictive_marginals`, in `dkp-infer` |
//! | A deep model's variance and interval | `prediction::summaries_are_those_of_the_mixture`, in `dkp-infer`, and for f the test above |
//! | Known error bars | `likelihoods::known_error_bars_discount_their_rows`, in `dkp-posteriors` |
//! | A kernel that is not symmetric or not positive semi-definite | `conformance::broken_kernels_are_caught`, in `dkp-core` |
//! | Loading in a new process | `a_new_process_predicts_bit_for_bit`, in `dkp-cli` |
//! | A type that only a spec names | `the_command_line_takes_plug_ins_by_name`, in `examples`; `specs::faults_in_a_spec_are_named` |

use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_test_support::{
    FAMILIES, assert_close, assert_error, built_in_kernels, normal, quick_fit, regression, signal, small,
};
use std::io::Read;

/// Each family's plain model, and the default for these data.
fn presets(data: &Dataset) -> Vec<Preset> {
    FAMILIES.map(small).into_iter().chain([Defaults::new(data).preset(Family::Dwp).inducing(12)]).collect()
}

#[test]
fn one_row_two_rows_and_fewer_rows_than_inducing_points() {
    for data in [1, 2, 5].map(|rows| regression(rows, 1)) {
        for preset in presets(&data) {
            let sd = quick_fit(preset, &data, 40).predict(&normal(4, 2, 2)).unwrap().sd();
            assert!(sd.iter().all(|sd| *sd > 0.01 && sd.is_finite()), "{sd}");
        }
    }
}

#[test]
fn a_constant_target() {
    let duplicates = Array2::from_shape_fn((30, 2), |(row, col)| ((row % 3) * (col + 1)) as f64);
    for x in [normal(1, 2, 1), normal(2, 2, 1), normal(12, 12, 1), normal(60, 2, 1), duplicates] {
        let constant = Dataset::new(x.clone(), Array2::from_elem((x.nrows(), 1), 7.5)).unwrap();
        for preset in presets(&constant) {
            let prediction = quick_fit(preset, &constant, 40).predict(&x).unwrap();
            let tolerance = if x.nrows() > 2 { 1e-5 } else { prediction.sd()[[0, 0]] };
            assert_close(&prediction.mean(), constant.y(), tolerance);
            assert!(prediction.sd().iter().all(|sd| *sd > 0.0 && sd.is_finite()));
        }
    }
}

#[test]
fn a_column_that_was_constant_in_training() {
    let mut x = normal(30, 3, 6);
    x.column_mut(1).fill(0.1);
    let data = Dataset::new(x.clone(), normal(30, 1, 7)).unwrap();
    assert!(data.warnings()[0].ends_with("no effect: `x2`"));
    let fitted = quick_fit(small(Family::Dwp), &data, 10);
    assert_eq!(fitted.predict(&x).unwrap().mean(), fitted.predict(&(&x + &array![[0.0, 99.0, 0.0]])).unwrap().mean());
}

#[test]
fn duplicate_nearly_duplicate_zero_and_parallel_rows_with_every_kernel() {
    // The columns have mean zero, so the last row is all zeros once they are standardised.
    let x =
        array![[1.0, 2.0], [1.0, 2.0], [1.0, 2.0 + 1e-12], [-3.0, -6.0 - 1e-12], [2.0, -1.0], [-2.0, 1.0], [0.0, 0.0]];
    let data = Dataset::new(x.clone(), signal(&x)).unwrap();
    for kernel in built_in_kernels() {
        for family in [Family::Dwp, Family::Dkm] {
            let fitted = quick_fit(small(family).inducing(7).kernel(kernel.clone()), &data, 15);
            assert_eq!(fitted.summary().rolled_back, 0, "{kernel:?}");
            assert!(
                fitted.predict(&x).unwrap().sd().iter().all(|sd| sd.is_finite()) && fitted.input_gradients(&x).is_ok(),
                "{kernel:?}"
            );
        }
    }
    let limit = conformance::evaluate(dkp_models::engine::Mode::Train, 1, |cx| {
        let features = Var::constant(array![[3.0, 4.0], [6.0, 8.0], [0.0, 0.0]].view());
        vec![Gram::from_features(features, features, cx).apply(&ArcCosine::new(), cx).ti()]
    });
    assert_close(
        limit.unwrap()[0].index_axis(Axis(0), 0),
        &array![[25.0, 50.0, 0.0], [50.0, 100.0, 0.0], [0.0, 0.0, 0.0]],
        1e-7,
    );
}

#[test]
fn inputs_with_a_large_offset() {
    let (data, x) = (regression(50, 4), normal(5, 2, 5));
    let shift = |x: Array2<f64>| x * array![[1e-3, 3600.0]] + array![[500.0, 1.7e9]];
    let shifted = Dataset::new(shift(data.x().to_owned()), &data.y() * 1e6 - 40.0).unwrap();
    let plain = quick_fit(small(Family::Dwp), &data, 30).predict(&x).unwrap();
    let other = quick_fit(small(Family::Dwp), &shifted, 30).predict(&shift(x)).unwrap();
    assert_close(&((other.mean() + 40.0) / 1e6), &plain.mean(), 1e-5);
    assert_close(&(other.sd() / 1e6), &plain.sd(), 1e-5);
}

#[test]
fn predicting_at_an_inducing_point() {
    let data = regression(60, 8).unstandardised();
    for preset in presets(&data) {
        let fitted = quick_fit(preset, &data, 60);
        let path = if fitted.model().is_graph() { "inducing" } else { "input.inducing" };
        let variance = fitted.predict_latent(&fitted.parameters().get(path).unwrap()).unwrap().variance();
        assert!(variance.iter().all(|variance| *variance > 0.0 && variance.is_finite()));
    }
}

#[test]
fn as_many_rows_as_classes_and_as_many_inputs_as_inducing_points() {
    let x = normal(40, 3, 9);
    let data = Dataset::with_labels(
        x.clone(),
        x.rows().into_iter().map(|row| usize::from(row[0] > -0.5) + usize::from(row[0] > 0.5)),
    )
    .unwrap();
    for family in FAMILIES {
        let fitted = quick_fit(small(family).inducing(3).likelihood(Categorical::new()), &data, 30);
        assert_eq!(
            fitted.predict(x.slice(s![..3, ..])).unwrap().mean(),
            fitted.predict(&x).unwrap().mean().slice(s![..3, ..])
        );
    }
    // A fourth input that is constant changes every shape, and with lengthscales to match, nothing else.
    let y = signal(&x);
    let objective = |x: Array2<f64>, batch| {
        let model = small(Family::Dkm).inducing(3).lengthscale(1.0 / (x.ncols() as f64).sqrt()).build().unwrap();
        Dkm::new()
            .batch(batch)
            .trainer(&model, &Dataset::new(x, y.clone()).unwrap())
            .unwrap()
            .objective(1)
            .unwrap()
            .total()
    };
    let wider = Array2::from_shape_fn((40, 4), |at| x.get(at).copied().unwrap_or(1.0));
    assert!((objective(x, 3) - objective(wider, 40)).abs() < 1e-9);
}

#[test]
fn a_step_function_on_a_fine_grid() {
    let x = Array1::linspace(-1.0, 1.0, 80).insert_axis(Axis(1));
    let data = Dataset::new(x.clone(), x.mapv(f64::signum)).unwrap();
    let mean = quick_fit(small(Family::Dwp).depth(3), &data, 400)
        .predict(&Array1::linspace(-1.0, 1.0, 4_001).insert_axis(Axis(1)))
        .unwrap()
        .mean();
    // Noise that was fresh for each row would bend the mean by about 0.01 from one to the next.
    let bends = &mean.slice(s![2.., 0]) - &mean.slice(s![1..4_000, 0]) * 2.0 + mean.slice(s![..-2, 0]);
    assert!(bends.iter().all(|bend| bend.abs() < 1e-3) && mean[[1_500, 0]] < -0.7 && mean[[2_500, 0]] > 0.7);
}

#[test]
fn two_targets_of_which_one_is_half_missing() {
    let x = normal(120, 2, 10);
    let truth = Array2::from_shape_fn((120, 2), |(row, target)| [x[[row, 0]].sin(), 50.0 + 10.0 * x[[row, 1]]][target]);
    let mut y = &truth + normal(120, 2, 11) * array![[0.05, 0.5]];
    y.slice_mut(s![..;2, 1]).fill(f64::NAN);
    let data = Dataset::new(x.clone(), y).unwrap();
    for preset in [small(Family::Dkm), Defaults::new(&data).preset(Family::Dwp).inducing(12)] {
        let fitted = quick_fit(preset, &data, 600);
        let errors = (fitted.predict(&x).unwrap().mean() - &truth).mapv(f64::abs).mean_axis(Axis(0)).unwrap();
        assert!(errors[0] < 0.1 && errors[1] < 1.0, "{errors}");
        let scores = fitted.evaluate(&data, 0.95).unwrap();
        assert_eq!(scores.rows, 120);
        assert!(scores.test_ll.is_finite(), "{scores:?}");
        assert!(scores.rmse.unwrap() < 1.0, "{scores:?}");
    }
}

#[test]
fn one_and_a_half_million_rows_to_predict() {
    struct Repeating(usize);
    impl Read for Repeating {
        fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
            into.iter_mut().zip(self.0..).for_each(|(byte, at)| *byte = b"1,2\n"[at % 4]);
            self.0 += into.len();
            Ok(into.len())
        }
    }
    let fitted = quick_fit(small(Family::Gp).inducing(3), &regression(9, 12), 1);
    let (expected, mut rows) = (fitted.predict(&array![[1.0, 2.0]]).unwrap().mean()[[0, 0]], 0);
    let allocated = allocation_counter::measure(|| {
        let mut blocks =
            Format::new().read(Repeating(0).take(6_000_000), "long").unwrap().inputs(fitted.schema()).unwrap();
        while let Some(block) = blocks.read(4_096).unwrap() {
            rows += fitted.predict(&block.inputs).unwrap().mean().iter().filter(|&&mean| mean == expected).count();
        }
    });
    assert!(rows == 1_500_000 && allocated.bytes_max < 4 << 20, "{rows} rows in {allocated:?}");
    assert_error(fitted.sampler().functions(&Array2::zeros((1_500_000, 2))), &["1500000×1500000"]);
}
