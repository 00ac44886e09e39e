//! Checkpoints of each format version go on as they would have under the release that wrote them.

use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, table};
use std::ops::ControlFlow;

/// The fit that `checkpoint` ends in, on the table that all frozen runs began on.
/// The model after the rest of the run, or after its step 1,000. Over thousands more, rounding would grow to differ by CPU.
fn finish(checkpoint: &Checkpoint) -> Fitted {
    let table = table(include_str!("../fixtures/mixed.csv")).unwrap();
    let data = table.dataset_like(checkpoint.fitted().schema(), &[]).unwrap();
    let mut trainer = Vi::new().resume(checkpoint, &data).unwrap();
    trainer
        .run(|progress| if progress.step < 1_000 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        .unwrap();
    trainer.fitted()
}

fn largest_gap(a: &Fitted, b: &Fitted) -> f64 {
    let pairs = a.parameters().raw().iter().zip(b.parameters().raw());
    pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

fn position(bytes: &[u8], text: &str) -> usize {
    bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

fn version(bytes: &[u8]) -> char {
    let key = r#"version\":"#;
    bytes[position(bytes, key) + key.len()].into()
}

/// Both files were written by a release that knew only version 1: a run that was stopped, and the same run at its end.
#[track_caller]
fn assert_ends_as_it_did(stopped: &[u8], ended: &[u8], tolerance: f64) {
    assert_eq!(version(stopped), '1');
    let checkpoint = Checkpoint::from_bytes(stopped).unwrap();
    let expected = Fitted::from_bytes(ended).unwrap();
    assert!(largest_gap(checkpoint.fitted(), &expected) > 0.01, "the run must have some way to go");

    let found = finish(&checkpoint);
    assert_eq!(found.summary().steps, expected.summary().steps);
    let gap = largest_gap(&found, &expected);
    assert!(gap < tolerance, "{gap}");

    let rewritten = checkpoint.to_bytes().unwrap();
    assert_eq!(version(&rewritten), '4');
    assert!(finish(&Checkpoint::from_bytes(&rewritten).unwrap()).parameters() == found.parameters());
}

#[test]
fn an_adam_run_of_version_one_ends_as_it_did() {
    let stopped = include_bytes!("../fixtures/run-adam-stopped-v1.dkp");
    assert_ends_as_it_did(stopped, include_bytes!("../fixtures/run-adam-ended-v1.dkp"), 1e-8);
}

#[test]
fn a_single_precision_run_of_version_one_ends_as_it_did() {
    let stopped = include_bytes!("../fixtures/run-f32-stopped-v1.dkp");
    assert_ends_as_it_did(stopped, include_bytes!("../fixtures/run-f32-ended-v1.dkp"), 1e-4);
}

#[test]
fn an_lbfgs_run_of_version_one_ends_as_it_did() {
    let stopped = include_bytes!("../fixtures/run-lbfgs-stopped-v1.dkp");
    assert_ends_as_it_did(stopped, include_bytes!("../fixtures/run-lbfgs-ended-v1.dkp"), 1e-6);
}

/// The run has a rate by path, a parameter that was frozen on the way, and extra jitter. The expected values were printed
/// by the release that wrote the file.
#[test]
fn the_frozen_checkpoint_of_version_two_predicts_and_ends_as_it_did() {
    let bytes = include_bytes!("../fixtures/checkpoint-v2.dkp");
    assert_eq!(version(bytes), '2');
    let checkpoint = Checkpoint::from_bytes(bytes).unwrap();
    let x = array![[19_730.0, 1.0, 0.0, 0.0], [19_740.0, 0.0, 0.0, 1.0]];
    assert_close(&checkpoint.fitted().predict(&x).unwrap().mean(), &array![[0.6561578340], [1.3558701884]], 1e-8);
    assert_eq!(checkpoint.fitted().summary().extra_jitter.unwrap().steps, 1);

    let ended = finish(&checkpoint);
    assert!(ended.parameters().is_frozen("likelihood.variance").unwrap());
    assert_close(&ended.predict(&x).unwrap().mean(), &array![[0.3534228475], [1.6949003293]], 1e-6);
}

#[test]
fn the_frozen_checkpoint_of_version_three_predicts_and_goes_on_as_it_did() {
    let checkpoint = Checkpoint::from_bytes(include_bytes!("../fixtures/checkpoint-v3.dkp")).unwrap();
    assert!(checkpoint.fitted().summary().is_unfinished);
    let row = table("site,wet,day,dose\nb,no,2024-01-20,2.5\n").unwrap().inputs(checkpoint.fitted().schema());
    let x = row.unwrap().all().unwrap().inputs;
    assert_close(&checkpoint.fitted().predict(&x).unwrap().mean(), &array![[1.5609624076]], 1e-8);
    assert_close(&finish(&checkpoint).predict(&x).unwrap().mean(), &array![[1.5577798105]], 1e-6);
}

#[test]
fn an_old_model_is_saved_again_in_the_newest_version() {
    let old = Fitted::from_bytes(include_bytes!("../fixtures/run-adam-ended-v1.dkp")).unwrap();
    let rewritten = old.to_bytes().unwrap();
    assert_eq!(version(&rewritten), '4');
    let (new, x) = (Fitted::from_bytes(&rewritten).unwrap(), Array2::ones((1, old.schema().inputs().len())));
    assert_eq!(new.predict(&x).unwrap().sd(), old.predict(&x).unwrap().sd());
}

#[test]
fn damage_to_the_name_of_a_state_is_detected() {
    let mut bytes = include_bytes!("../fixtures/checkpoint-v2.dkp").to_vec();
    let name = "last-good/input.inducing";
    let last_letter = position(&bytes, name) + name.len() - 1;
    bytes[last_letter] ^= 1;
    assert_error(Checkpoint::from_bytes(&bytes), &["damaged"]);
}
