//! The default fit of a table: its trials, and all that a user can do with any other fit.

use dkp_models::FitEvent;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, normal, regression, signal, table};
use std::ops::ControlFlow;

fn quick() -> FitOptions {
    FitOptions::new().steps(12).threads(1)
}

/// Enough rows that a step takes only some, and that sites are needed.
fn two_classes() -> Dataset {
    let x = normal(130, 2, 1);
    let labels = Vec::from_iter(signal(&x).iter().map(|&f| if f > 0.0 { "high" } else { "low" }));
    Dataset::with_labels(x, labels).unwrap()
}

fn bytes(fitted: Fitted) -> Vec<u8> {
    fitted.to_bytes().unwrap()
}

#[test]
fn a_hidden_layer_is_chosen_where_the_target_depends_on_one_mixture_of_many_columns() {
    let [train, test] = [(400, 1), (400, 2)].map(|(rows, seed)| {
        let x = normal(rows, 6, seed);
        let y = Array2::from_shape_fn((rows, 1), |(row, _)| (0.6 * x.row(row).sum()).abs());
        Dataset::new(x, y - 1.0 + normal(rows, 1, seed + 10) * 0.05).unwrap()
    });
    let [deep, shallow] = [FitOptions::new(), FitOptions::new().depth(1)].map(|it| it.threads(1).fit(&train).unwrap());
    assert_eq!(deep.summary().check.as_ref().unwrap().depth, 2);
    let [deep, shallow] = [deep, shallow].map(|fitted| fitted.evaluate(&test, 0.95).unwrap().rmse.unwrap());
    assert!(deep < 0.7 * shallow, "{deep} against {shallow}");
}

#[test]
fn a_stopped_run_resumes_to_the_same_bits_at_any_thread_count() {
    let folder = tempfile::tempdir().unwrap();
    for data in [regression(130, 1), two_classes()] {
        let options = quick().batch(30).checkpoint(folder.path().join("run")).resume(true);
        let mut fit = options.start(&data).unwrap();
        let stop = |event: FitEvent<'_>| match event {
            FitEvent::Step(progress) if progress.step == 5 => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        fit.run(stop).unwrap();

        assert!(options.clone().depth(3).start(&data).unwrap().checkpoint_warning().is_some());
        assert_eq!(options.start(&data).unwrap().resumed_after(), Some(5));
        assert!(bytes(options.threads(2).fit(&data).unwrap()) == bytes(quick().batch(30).fit(&data).unwrap()));
    }
}

#[test]
fn a_fit_that_is_stopped_in_its_trials_has_a_model_and_can_begin_again() {
    let data = two_classes();
    let mut fit = quick().start(&data).unwrap();
    let stop = |event: FitEvent<'_>| match event {
        FitEvent::Trial("a forest", _) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    fit.run(stop).unwrap();
    assert!(!fit.trainer().is_finished());
    assert!(fit.trainer().fitted().evaluate(&data, 0.95).unwrap().accuracy.unwrap() > 0.8);

    fit.run(|_| ControlFlow::Continue(())).unwrap();
    assert!(bytes(fit.trainer().fitted()) == bytes(quick().fit(&data).unwrap()));
}

#[test]
fn the_chosen_model_is_saved_refitted_and_rebuilt_from_its_spec() {
    let (data, more) = (regression(60, 1), regression(90, 1));
    let fitted = quick().depth(2).fit(&data).unwrap();
    let loaded = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
    assert_eq!(loaded.predict(more.x()).unwrap().sd(), fitted.predict(more.x()).unwrap().sd());
    assert_eq!(loaded.summary().check, fitted.summary().check);

    let spec = Model::from_toml(&fitted.model().to_toml().unwrap()).unwrap();
    for other in [quick().refit(&loaded, &more).unwrap(), quick().spec(spec).fit(&more).unwrap()] {
        assert_eq!((other.model(), other.signature().rows()), (fitted.model(), 90));
        assert!(other.evaluate(&regression(100, 2), 0.95).unwrap().rmse.unwrap() < 0.3);
    }
}

#[test]
fn gradients_and_joint_draws_agree_with_the_latent_prediction() {
    let fitted = quick().depth(2).fit(&regression(60, 1)).unwrap();
    let x = normal(3, 2, 5) * 0.7;
    let mean_at = |x: &Array2<f64>| fitted.predict_latent(x).unwrap().mean().column(0).to_owned();
    let step = array![[1e-6, 0.0]];
    let differences = (mean_at(&(&x + &step)) - mean_at(&(&x - &step))) / 2e-6;
    let (gradients, joint) = (fitted.input_gradients(&x).unwrap(), fitted.sampler().moments(&x).unwrap());
    let sd = fitted.predict_latent(&x).unwrap().sd();
    for row in 0..3 {
        assert!((gradients.mean[[row, 0, 0]] - differences[row]).abs() < 1e-4);
        assert!((joint.mean[[row, 0]] - mean_at(&x)[row]).abs() < 0.5 * sd[[row, 0]]);
    }
}

#[test]
fn rows_with_wide_error_bars_count_for_less() {
    let x = normal(80, 2, 1);
    let bars = Array2::from_shape_fn((80, 1), |(row, _)| if row % 2 == 0 { 0.05 } else { 3.0 });
    let data = Dataset::new(x.clone(), signal(&x) + normal(80, 1, 2) * &bars).unwrap().with_side(bars).unwrap();
    let fitted = FitOptions::new().depth(1).threads(1).fit(&data).unwrap();
    let errors = fitted.predict_latent(&x).unwrap().mean() - signal(&x);
    assert!(errors.std(0.0) < 0.2, "{}", errors.std(0.0));
}

#[test]
fn a_table_too_small_to_check_says_so() {
    for rows in [1, 2, 9] {
        let fitted = quick().fit(&regression(rows, 1)).unwrap();
        assert!(fitted.summary().check.as_ref().unwrap().doubts[0].contains("could not check itself"));
        assert!(fitted.predict(&normal(3, 2, 2)).unwrap().sd().iter().all(|&sd| sd > 0.0 && sd.is_finite()));
    }
}

/// The expected values were printed by the version that wrote the files.
#[test]
fn the_frozen_model_that_keeps_its_rows_predicts_as_it_did() {
    let fitted = Fitted::from_bytes(include_bytes!("../fixtures/default-model-v2.dkp")).unwrap();
    let data = table(include_str!("../fixtures/mixed.csv")).unwrap().dataset_like(fitted.schema(), &[]).unwrap();
    let numbers = fitted.predict(data.select(&[3, 20]).unwrap().x()).unwrap();
    assert_close(&numbers.mean(), &array![[0.1401127914], [1.7196496980]], 1e-7);
    assert_close(&numbers.sd(), &array![[0.0004767439], [0.0005117197]], 1e-7);
}
