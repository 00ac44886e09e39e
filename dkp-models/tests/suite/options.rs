//! `FitOptions`: what it chooses and refuses, its serde form, and the runs that it starts.

use dkp_models::prelude::*;
use dkp_models::{ErrorKind, Fit, FitEvent};
use dkp_test_support::{assert_error, mixed_stack, regression, stripes};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

fn quick() -> FitOptions {
    FitOptions::default().model(Family::Dwp).inducing(6).batch(16).steps(30).threads(1)
}

#[track_caller]
fn assert_same_bits(found: Fitted, expected: Fitted) {
    assert!(found.model() == expected.model() && found.parameters() == expected.parameters());
    assert_eq!(
        (found.summary().steps, found.summary().objective),
        (expected.summary().steps, expected.summary().objective)
    );
}

fn stop_after(steps: usize) -> impl FnMut(FitEvent<'_>) -> ControlFlow<()> {
    move |event| match event {
        FitEvent::Step(progress) if progress.step == steps => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    }
}

#[test]
fn what_is_left_open_follows_the_defaults() {
    let data = regression(60, 1);
    let defaults = Defaults::new(&data);
    let model = defaults.preset(Family::Dwp).inducing(6).build().unwrap();
    let expected = defaults.engine().precision(Precision::Mixed).batch(16).steps(30).fit(&model, &data).unwrap();
    assert_same_bits(quick().fit(&data).unwrap(), expected);

    let images = stripes(4, 1);
    let expected = Defaults::new(&images).preset(Family::ConvDkm).build().unwrap();
    assert_eq!(FitOptions::default().model_for(&images).unwrap(), expected);
}

#[test]
fn the_optimiser_and_the_rates_by_path_reach_the_engine() {
    let data = regression(20, 1);
    let adam = Adam::new().betas(0.5, 0.75);
    let options = quick().optimiser(adam.clone()).learning_rate_for("features", 0.25);
    let engine = Defaults::new(&data).engine().batch(16).steps(30).optimiser(adam).learning_rate_for("features", 0.25);
    let expected = engine.precision(Precision::Mixed).fit(&options.model_for(&data).unwrap(), &data).unwrap();
    assert!(expected.parameters() != quick().fit(&data).unwrap().parameters());
    assert_same_bits(options.fit(&data).unwrap(), expected);
}

#[test]
fn a_fit_that_owns_its_data_runs_on_another_thread_to_the_same_bits() {
    let finish = |mut fit: Fit<'static, OwnedData>| {
        let thread = std::thread::spawn(move || {
            fit.run(|_| ControlFlow::Continue(())).unwrap();
            fit.trainer().fitted()
        });
        thread.join().unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let data = Arc::new(regression(20, 1));
    let earlier = quick().fit(&*data).unwrap();

    let options = quick().checkpoint(folder.path().join("checkpoint")).resume(true);
    options.start_owning(data.clone()).unwrap().run(stop_after(12)).unwrap();
    let resumed = options.start_owning(data.clone()).unwrap();
    assert_eq!(resumed.resumed_after(), Some(12));
    assert_same_bits(finish(resumed), earlier.clone());

    let options = FitOptions::default().steps(5);
    let expected = options.refit(&earlier, &*data).unwrap();
    assert_same_bits(finish(options.start_from_owning(&earlier, data).unwrap()), expected);
}

#[test]
fn a_full_rank_model_with_no_random_layer_is_trained_by_lbfgs() {
    let data = regression(10, 2);
    let model = Preset::new(Family::Dkm).full_rank().build().unwrap();
    let expected = Dkm::new().full_rank().steps(5).fit(&model, &data).unwrap();
    let options = FitOptions::default().full_rank(true).steps(5);
    assert_same_bits(options.clone().model(Family::Dkm).fit(&data).unwrap(), expected.clone());
    assert_same_bits(options.spec(model).fit(&data).unwrap(), expected);
}

#[test]
fn a_refit_is_a_warm_run_of_the_earlier_model() {
    let earlier = quick().fit(&regression(20, 3)).unwrap();
    let more = regression(25, 3);
    let mut trainer = Defaults::new(&more).warm_engine().steps(5).warm_trainer(&earlier, &more).unwrap();
    trainer.run(|_| ControlFlow::Continue(())).unwrap();
    assert_same_bits(FitOptions::default().steps(5).refit(&earlier, &more).unwrap(), trainer.fitted());
    assert_error(quick().refit(&earlier, &more), &["keeps the earlier model", "`model`"]);
}

#[test]
fn contradictions_are_refused_by_name() {
    let data = regression(10, 4);
    for (options, words) in [
        (FitOptions::default().spec(mixed_stack()).depth(3), ["`spec`", "`depth`"]),
        (quick().full_rank(true), ["`full_rank`", "`inducing`"]),
        (quick().stages([1, 2, 3]), ["`inducing`", "`stages`"]),
        (FitOptions::default().stages([1, 2, 3]), ["dwp preset has no stages", "`inducing`"]),
        (quick().resume(true), ["`resume`", "`checkpoint`"]),
        (quick().checkpoint_every(Duration::from_secs(1)), ["`checkpoint_every`", "`checkpoint`"]),
    ] {
        let result = options.fit(&data);
        assert_eq!(result.as_ref().unwrap_err().kind(), ErrorKind::Setting);
        assert_error(result, &words);
    }
}

#[test]
fn an_option_with_no_effect_gets_a_warning() {
    let data = regression(10, 5);
    let options = quick().width(3);
    assert!(options.start(&data).unwrap().warnings().is_empty());
    let fit = options.model(Family::Diwp).start(&data).unwrap();
    assert_eq!(fit.warnings(), ["the option `width` has no effect on the diwp preset"]);
}

#[test]
fn a_stopped_fit_resumes_to_the_same_bits_and_only_with_its_own_options() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = folder.path().join("checkpoint");
    let data = regression(40, 6);
    let options = quick().checkpoint(&checkpoint).resume(true);

    let mut fit = options.start(&data).unwrap();
    assert_eq!(fit.resumed_after(), None);
    fit.run(stop_after(12)).unwrap();
    fit.save(folder.path().join("model.dkp")).unwrap();

    let other = options.clone().seed(1);
    assert!(other.start(&data).unwrap().checkpoint_warning().unwrap().contains("settings are kept"));
    assert_error(other.fit(&data), &["differ", "`resume`"]);

    assert_eq!(options.start(&data).unwrap().resumed_after(), Some(12));
    assert_same_bits(options.fit(&data).unwrap(), quick().fit(&data).unwrap());
    assert!(!checkpoint.exists());
}

#[test]
fn a_model_that_is_saved_over_its_checkpoint_stays() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.dkp");
    let data = regression(10, 7);
    let mut fit = quick().checkpoint(&path).start(&data).unwrap();
    fit.run(|_| ControlFlow::Continue(())).unwrap();
    let saved = fit.save(&path).unwrap();
    assert_same_bits(Fitted::load(&path).unwrap(), saved);
}

#[test]
fn a_checkpoint_that_cannot_be_written_is_reported_once() {
    let folder = tempfile::tempdir().unwrap();
    let data = regression(10, 8);
    let options = quick().checkpoint(folder.path().join("absent/checkpoint")).checkpoint_every(Duration::ZERO);
    assert_eq!(options.fit(&data).unwrap_err().kind(), ErrorKind::Io);

    let mut fit = options.start(&data).unwrap();
    let mut failures = 0;
    fit.run(|event| {
        failures += usize::from(matches!(event, FitEvent::CheckpointFailed(_)));
        ControlFlow::Continue(())
    })
    .unwrap();
    assert_eq!(failures, 1);
    assert!(fit.trainer().is_finished());
}

#[test]
fn every_option_survives_json_and_toml() {
    let every = quick()
        .model(Family::ConvDkm)
        .plan(Plan::new(mixed_stack(), &Vi::new().steps(3)))
        .depth(8)
        .stages([4, 5, 6])
        .width(3)
        .strength(f64::INFINITY)
        .kernel(Matern::new().smoothness(1.5).plus(Linear::new()))
        .likelihood(StudentT::new())
        .posterior(Gw::new().share(0.25))
        .skr(true)
        .full_rank(true)
        .plain(true)
        .engine(dkp_models::EngineName::Nuts)
        .objective(ImportanceWeighted::new().draws(3))
        .members(2)
        .chains(3)
        .epochs(2)
        .time(Duration::from_millis(1_100))
        .samples(3)
        .learning_rate(0.1)
        .learning_rate_for("layers.*.kernel", 0.5)
        .learning_rate_for("inducing", 0.25)
        .optimiser(Adam::new().betas(0.5, 0.75))
        .entropy_weight(2.0)
        .seed(7)
        .device(Device::Cuda)
        .precision(Precision::F32)
        .profile(true)
        .checkpoint("run.checkpoint")
        .checkpoint_every(Duration::from_secs(5))
        .resume(true);
    let written = serde_json::to_value(&every).unwrap();
    assert!(written.as_object().unwrap().values().all(|value| !value.is_null()), "set every option: {written}");

    for options in [every, FitOptions::default()] {
        let from_json: FitOptions = serde_json::from_str(&serde_json::to_string(&options).unwrap()).unwrap();
        let from_toml: FitOptions = toml::from_str(&toml::to_string(&options).unwrap()).unwrap();
        // Debug output shows every field, whether or not serde does.
        assert_eq!(format!("{from_json:?}"), format!("{options:?}"));
        assert_eq!(format!("{from_toml:?}"), format!("{options:?}"));
    }
}

#[test]
fn options_are_read_as_a_person_writes_them() {
    let text = "model = 'dkm'\nstrength = inf\nkernel = 'matern:smoothness=1.5'\ntime = 90\nentropy_weight = 2";
    let expected = FitOptions::default()
        .model(Family::Dkm)
        .strength(f64::INFINITY)
        .kernel(Matern::new().smoothness(1.5))
        .time(Duration::from_secs(90))
        .entropy_weight(2.0);
    assert_eq!(format!("{:?}", toml::from_str::<FitOptions>(text).unwrap()), format!("{expected:?}"));

    for (text, words) in [
        (r#"{"lerning_rate": 0.1}"#, "unknown option `lerning_rate` (did you mean `learning_rate`?)"),
        (r#"{"_unknown": null}"#, "unknown option `_unknown`"),
        (r#"{"model": "dpw"}"#, "there is no preset `dpw`"),
        (r#"{"kernel": {"type": "maturn"}}"#, "did you mean `matern`?"),
        (r#"{"strength": "high"}"#, "`high` is not a number"),
        (r#"{"time": -1}"#, "not a span of time"),
        (r#"{"spec": {"version": 99}}"#, "upgrade dkp"),
    ] {
        let message = serde_json::from_str::<FitOptions>(text).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let message = toml::from_str::<FitOptions>("stepz = 5").unwrap_err().to_string();
    assert!(message.contains("did you mean `steps`?"), "{message}");
}
