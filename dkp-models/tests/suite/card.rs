//! Models on a GPU.

use dkp_models::front_end::{DeviceCheck, Synthetic};
use dkp_models::prelude::*;
use dkp_models::tensor::Options;
use dkp_test_support::{assert_close, assert_error, regression, small};

fn on_card() -> Vi {
    Vi::new().device(Device::Cuda).steps(12).samples(2).prediction_draws(5)
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_short_fit_of_every_preset_on_a_card_agrees_with_the_reference() {
    let check = DeviceCheck {
        baseline: Options::new().reference(),
        steps: 5,
        ..DeviceCheck::new(Device::Cuda, Precision::F64)
    };
    let agreements: Vec<_> = check.presets().map(Result::unwrap).collect();
    assert!(agreements.len() == 11 && agreements.iter().all(|agreement| agreement.holds()), "{agreements:#?}");
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_seed_gives_the_same_bits_on_a_card_even_across_a_checkpoint() {
    let (data, model) = (regression(40, 0), small(Family::Dwp).build().unwrap());
    let whole = on_card().fit(&model, &data).unwrap().to_bytes().unwrap();
    assert_ne!(on_card().seed(1).fit(&model, &data).unwrap().to_bytes().unwrap(), whole);

    let mut trainer = on_card().trainer(&model, &data).unwrap();
    (0..5).try_for_each(|_| trainer.step().map(drop)).unwrap();
    let checkpoint = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();
    let mut resumed = on_card().resume(&checkpoint, &data).unwrap();
    resumed.run(|_| std::ops::ControlFlow::Continue(())).unwrap();
    assert_eq!(resumed.fitted().to_bytes().unwrap(), whole);
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_checkpoint_moves_between_a_card_and_the_processor() {
    // This model's training has no noise, so every route must end at the same place.
    let (data, model) = (regression(40, 0), small(Family::Dkm).build().unwrap());
    let expected = Dkm::new().steps(12).fit(&model, &data).unwrap();
    for [first, second] in [[Device::Cuda, Device::Cpu], [Device::Cpu, Device::Cuda]] {
        let mut trainer = Dkm::new().steps(12).device(first).trainer(&model, &data).unwrap();
        (0..5).try_for_each(|_| trainer.step().map(drop)).unwrap();
        let checkpoint = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();
        let engine = Dkm::new().steps(12).device(second);
        assert!(*checkpoint.engine() == engine.erased());
        let mut resumed = engine.resume(&checkpoint, &data).unwrap();
        resumed.run(|_| std::ops::ControlFlow::Continue(())).unwrap();
        let [found, expected] = [&resumed.fitted(), &expected].map(|fitted| fitted.predict(data.x()).unwrap().mean());
        assert_close(&found, &expected, 1e-6);
    }
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_model_predicts_and_draws_on_a_card_as_on_the_processor() {
    let (data, x) = (regression(40, 0), regression(600, 1).x().to_owned());
    let on_processor = on_card().device(Device::Cpu).fit(&small(Family::Diwp).build().unwrap(), &data).unwrap();
    let on_card = on_processor.clone().with_device(Device::Cuda).unwrap();
    let [found, expected] =
        [&on_card, &on_processor].map(|fitted| fitted.predict(&x).unwrap().interval(0.9).unwrap().upper);
    assert_close(&found, &expected, 1e-8);

    let last = x.slice(dkp_models::ndarray::s![599.., ..]);
    assert_eq!(on_card.predict(last).unwrap().interval(0.9).unwrap().upper.row(0), found.row(599));

    let [found, expected] = [&on_card, &on_processor].map(|fitted| fitted.sampler().moments(data.x()).unwrap().mean);
    assert_close(&found, &expected, 1e-7);
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_step_that_is_not_finite_changes_nothing_on_a_card() {
    let (data, model) = (regression(40, 0), small(Family::Dwp).build().unwrap());
    let mut trainer = on_card().trainer(&model, &data).unwrap();
    trainer.step().unwrap();
    trainer.parameters_mut().raw_mut().fill(1e200);
    assert_error(trainer.step(), &["lower the learning rate"]);
    assert!(trainer.parameters().raw().iter().all(|&raw| raw == 1e200));
}

#[test]
fn a_fit_as_for_a_card_learns_as_well_as_the_processors() {
    let (data, model) = (Synthetic { rows: 200, columns: 2 }.table().unwrap(), small(Family::Dwp).build().unwrap());
    let engine = Vi::new().steps(300).samples(2);
    let mut as_for_card = engine.clone().device(Device::Cuda);
    as_for_card.settings.understudy = Some(Options::new());
    let [usual, other] =
        [engine, as_for_card].map(|engine| engine.fit(&model, &data).unwrap().evaluate(&data, 0.95).unwrap());
    assert!(usual.test_ll != other.test_ll && (usual.test_ll - other.test_ll).abs() < 0.2, "{usual:?} {other:?}");
}

#[test]
fn a_batch_that_is_read_while_a_card_works_is_the_one_that_its_step_would_have_read() {
    let data = Synthetic { rows: 12, columns: 1 }.images(8).unwrap().cropped(2).flipped();
    let model = Preset::new(Family::ConvDkm).depth(8).inducing(2).build().unwrap();
    let mut engine = Dkm::new().steps(7).batch(4).device(Device::Cuda);
    engine.settings.understudy = Some(Options::new());
    let unbroken = engine.fit(&model, &data).unwrap();

    // A run that has just been resumed has read nothing ahead.
    let mut trainer = engine.trainer(&model, &data).unwrap();
    while !trainer.is_finished() {
        trainer = engine.resume(&trainer.checkpoint(), &data).unwrap();
        trainer.step().unwrap();
    }
    assert_eq!(trainer.parameters().raw(), unbroken.parameters().raw());
}

#[test]
#[ignore = "needs the stand-in"]
fn a_trainer_whose_stand_in_card_has_failed_gives_its_last_checkpoint() {
    // The failure lasts as long as the process, so the test runs itself again in another.
    if std::env::var_os("STAND_IN_FAILS_AFTER").is_none() {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        let output = command.args(["--ignored", "card_has_failed"]).env("STAND_IN_FAILS_AFTER", "8").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let (data, model) = (regression(40, 0), small(Family::Dwp).build().unwrap());
    let [mut trainer, mut never_saved] = [(); 2].map(|()| on_card().trainer(&model, &data).unwrap());
    let start = never_saved.parameters().clone();
    never_saved.step().unwrap();
    (0..3).try_for_each(|_| trainer.step().map(drop)).unwrap();
    let saved = trainer.checkpoint();
    assert_error(trainer.run(|_| std::ops::ControlFlow::Continue(())), &["the GPU could not"]);

    assert_error(trainer.try_fitted(), &["the GPU could not"]);
    assert_error(trainer.gradient(), &["the GPU could not"]);
    assert_error(trainer.objective(1), &["the GPU could not"]);
    assert!(trainer.fitted().summary().is_unfinished && trainer.fitted().summary().steps == 3);
    assert_eq!(trainer.checkpoint().to_bytes().unwrap(), saved.to_bytes().unwrap());
    assert_eq!(trainer.parameters().raw(), saved.fitted().parameters().raw());
    assert_eq!(trainer.parameters_mut().raw(), saved.fitted().parameters().raw());
    assert_eq!(never_saved.fitted().parameters().raw(), start.raw());
}
