//! Runs that are stopped and taken up again.

use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, regression, small, stripes, tiny};
use std::ops::ControlFlow;

fn finish(mut trainer: Trainer<'_>) -> Vec<u8> {
    trainer.run(|_| ControlFlow::Continue(())).unwrap();
    trainer.fitted().to_bytes().unwrap()
}

#[test]
fn a_resumed_run_ends_bit_identical_to_an_unbroken_one() {
    let (table, few, images) = (regression(90, 1), regression(20, 1), stripes(40, 1).cropped(1));
    let cases: [(Preset, Engine, &dyn BatchSource); 4] = [
        (small(Family::Dwp), Vi::new().batch(20).samples(2).erased(), &table),
        (small(Family::Diwp), Vi::new().precision(Precision::F32).samples(2).erased(), &table),
        (Preset::new(Family::Dkm).full_rank(), Dkm::new().full_rank().erased(), &few),
        (tiny(), Vi::new().batch(16).samples(1).erased(), &images),
    ];
    for (preset, engine, data) in cases {
        let (model, engine) = (preset.build().unwrap(), engine.steps(40));
        let start = || {
            let mut trainer = engine.trainer(&model, data).unwrap();
            trainer.parameters_mut().freeze("output.kernel").unwrap();
            trainer
        };
        let unbroken = finish(start());
        for stop in [0, 7, 33] {
            let mut trainer = start();
            (0..stop).try_for_each(|_| trainer.step().map(drop)).unwrap();
            let checkpoint = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();
            assert!(*checkpoint.engine() == engine && *checkpoint.engine() != Vi::new().erased());
            assert!(
                finish(Vi::new().threads(3).resume(&checkpoint, data).unwrap()) == unbroken,
                "after {stop} steps of {engine:?}"
            );
        }
    }
}

#[test]
fn a_checkpoint_belongs_to_its_data() {
    let data = regression(30, 2);
    let trainer = Vi::new().trainer(&small(Family::Gp).build().unwrap(), &data).unwrap();
    assert_error(Vi::new().resume(&trainer.checkpoint(), &regression(30, 3)), &["other data"]);
    assert_error(Checkpoint::from_bytes(&trainer.fitted().to_bytes().unwrap()), &["not a checkpoint"]);

    let images = stripes(20, 1).cropped(1);
    let checkpoint = Vi::new().trainer(&tiny().build().unwrap(), &images).unwrap().checkpoint();
    assert_error(Vi::new().resume(&checkpoint, &stripes(20, 1)), &["same crops and flips"]);
}

#[test]
fn a_fit_that_cannot_fit_in_memory_is_refused_before_it_starts() {
    let model = Preset::new(Family::Diwp).depth(300).inducing(10_000).build().unwrap();
    let allocated = allocation_counter::measure(|| {
        assert_error(Vi::new().trainer(&model, &regression(9, 0)), &["GB of memory", "fewer inducing"])
    });
    assert!(allocated.bytes_max < 1 << 28);
}

#[test]
fn a_warm_start_keeps_frozen_parameters_frozen() {
    let (data, more, path) = (regression(20, 0), regression(30, 1), "likelihood.variance");
    for engine in [Dkm::new().steps(5).erased(), Lbfgs::new().steps(5).erased()] {
        let mut trainer = engine.trainer(&small(Family::Gp).build().unwrap(), &data).unwrap();
        trainer.parameters_mut().fill(path, 0.3).unwrap();
        trainer.parameters_mut().freeze(path).unwrap();
        trainer.step().unwrap();
        let reloaded = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();

        for fitted in [&trainer.fitted(), reloaded.fitted()] {
            let mut warm = engine.warm_trainer(fitted, &more).unwrap();
            warm.run(|_| std::ops::ControlFlow::Continue(())).unwrap();
            assert_close(&warm.parameters().get(path).unwrap(), &array![[0.3]], 1e-12);
            assert_ne!(warm.parameters().raw(), fitted.parameters().raw());
        }
    }
}
