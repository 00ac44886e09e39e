//! Runs that begin in single precision, and go on in double where that would lose.

use dkp_models::engine::Signature;
use dkp_models::prelude::*;
use dkp_test_support::{normal, signal, small};
use std::ops::ControlFlow;

const STEPS: usize = 1_200;

fn with_noise(deviation: f64) -> Dataset {
    let x = normal(60, 1, 1);
    let y = signal(&x) + normal(60, 1, 2) * deviation;
    Dataset::new(x, y).unwrap()
}

fn engine(precision: Precision) -> Vi {
    // With the presets' betas, one large gradient does not stall the rest of so short a run.
    let engine = Vi::new().steps(STEPS).samples(1).learning_rate(0.05).schedule(Schedule::Cosine).betas(0.9, 0.99);
    engine.precision(precision).threads(1)
}

fn finished(mut trainer: Trainer<'_>) -> Trainer<'_> {
    trainer.run(|_| ControlFlow::Continue(())).unwrap();
    trainer
}

fn run(precision: Precision, data: &Dataset) -> Trainer<'_> {
    finished(engine(precision).trainer(&small(Family::Gp).build().unwrap(), data).unwrap())
}

fn elbo(trainer: &Trainer<'_>) -> f64 {
    trainer.objective(1).unwrap().total()
}

#[test]
fn noisy_targets_stay_in_single_precision_and_lose_nothing() {
    let data = with_noise(0.4);
    let [mixed, single, double] = [Precision::Mixed, Precision::F32, Precision::F64].map(|it| run(it, &data));
    assert_eq!(mixed.parameters().raw(), single.parameters().raw());
    assert!((elbo(&mixed) - elbo(&double)).abs() < 0.01, "{} and {}", elbo(&mixed), elbo(&double));
}

#[test]
fn clean_targets_go_on_in_double_precision_where_single_would_lose() {
    let data = with_noise(0.002);
    let [mixed, single, double] = [Precision::Mixed, Precision::F32, Precision::F64].map(|it| run(it, &data));
    assert_eq!(mixed.fitted().signature().jitter(), Signature::DEFAULT_JITTER);
    let [mixed, single, double] = [&mixed, &single, &double].map(elbo);
    assert!(double - single > 0.1 && double - mixed < 0.1 * (double - single), "{mixed}, {single} and {double}");
}

#[test]
fn a_run_that_is_resumed_about_its_change_of_precision_ends_as_an_unbroken_one() {
    let (data, model) = (with_noise(0.002), small(Family::Gp).build().unwrap());
    let mut trainer = engine(Precision::Mixed).trainer(&model, &data).unwrap();
    let mut checkpoints = Vec::new();
    // The last three are from before the step that asks for double precision, after it, and after the first step in it.
    while checkpoints.is_empty() || trainer.fitted().signature().jitter() > Signature::DEFAULT_JITTER {
        trainer.step().unwrap();
        checkpoints.push(trainer.checkpoint().to_bytes().unwrap());
        assert!(checkpoints.len() < STEPS / 2);
    }
    let unbroken = finished(trainer).fitted().to_bytes().unwrap();
    for bytes in checkpoints.iter().rev().take(3) {
        let resumed = Vi::new().resume(&Checkpoint::from_bytes(bytes).unwrap(), &data).unwrap();
        assert!(finished(resumed).fitted().to_bytes().unwrap() == unbroken);
    }
}

#[test]
fn a_refit_of_a_model_with_too_little_jitter_is_in_double_precision() {
    let data = with_noise(0.4);
    let earlier = run(Precision::F64, &data).fitted();
    let [mixed, double] = [Precision::Mixed, Precision::F64]
        .map(|precision| finished(engine(precision).steps(5).warm_trainer(&earlier, &data).unwrap()));
    assert_eq!(mixed.parameters().raw(), double.parameters().raw());
}
