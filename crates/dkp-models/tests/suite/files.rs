//! Model files.

use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, mixed_stack, quick_fit, regression, small, table};

#[test]
fn a_loaded_model_is_the_saved_one() {
    let (folder, data) = (tempfile::tempdir().unwrap(), regression(30, 1).named(["tía", "b c"], ["y"]).unwrap());
    let path = folder.path().join("model.dkp");
    for preset in [small(Family::Dwp), Preset::new(Family::Dkm).full_rank()] {
        let fitted = quick_fit(preset, &data, 10);
        fitted.save(&path).unwrap();
        let loaded = Fitted::load(&path).unwrap();
        assert_eq!(
            (loaded.model(), loaded.parameters(), loaded.schema().inputs()),
            (fitted.model(), fitted.parameters(), data.schema().inputs())
        );
        assert_eq!(
            loaded.predict(data.x()).unwrap().interval(0.9).unwrap(),
            fitted.predict(data.x()).unwrap().interval(0.9).unwrap()
        );
        assert_eq!(loaded.to_bytes().unwrap(), std::fs::read(&path).unwrap());
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// The expected values were printed by the release that wrote the file.
#[test]
fn the_frozen_model_of_version_one_predicts_as_it_did() {
    let fitted = Fitted::from_bytes(include_bytes!("../fixtures/model-v1.dkp")).unwrap();
    assert_eq!(*fitted.model(), mixed_stack());
    let prediction = fitted.predict(&array![[0.5, -1.0], [2.0, 0.25]]).unwrap();
    assert_close(&prediction.mean(), &array![[-0.5490946232], [0.4629425324]], 1e-8);
    assert_close(&prediction.sd(), &array![[0.4211592307], [0.5475382843]], 1e-8);
}

#[test]
fn the_frozen_checkpoint_of_version_one_predicts_as_it_did_and_goes_on() {
    let checkpoint = Checkpoint::from_bytes(include_bytes!("../fixtures/checkpoint-v1.dkp")).unwrap();
    let data =
        table(include_str!("../fixtures/mixed.csv")).unwrap().dataset_like(checkpoint.fitted().schema(), &[]).unwrap();
    let prediction = checkpoint.fitted().predict(data.x()).unwrap();
    assert_close(
        &array![[prediction.mean()[[5, 0]], prediction.sd()[[5, 0]]]],
        &array![[1.0422415410, 0.0089009560]],
        1e-8,
    );
    assert_eq!(
        Vi::new().resume(&checkpoint, &data).unwrap().step().unwrap().step,
        checkpoint.fitted().summary().steps + 1
    );
}

#[test]
fn the_frozen_image_and_graph_models_of_version_one_predict_as_they_did() {
    let images = Fitted::from_bytes(include_bytes!("../fixtures/image-model-v1.dkp")).unwrap();
    let image = images.predict(&Array2::from_shape_fn((1, 16), |(_, at)| (at * at * 7 % 256) as f64)).unwrap();
    let graph = Fitted::from_bytes(include_bytes!("../fixtures/graph-model-v1.dkp")).unwrap();
    let (x, edges) =
        (array![[1.0, 0.0], [0.0, 2.0], [3.0, 1.0], [1.0, 1.0]], Adjacency::new(4, [(0, 1), (1, 3)]).unwrap());
    assert_close(
        &array![[image.mean()[[0, 0]], graph.predict_nodes(&x, &edges).unwrap().mean()[[3, 0]]]],
        &array![[0.5004221677, 0.4902777998]],
        1e-8,
    );
}

#[test]
fn any_damage_is_detected() {
    let fitted = quick_fit(small(Family::Gp).inducing(2), &regression(5, 2), 2);
    let bytes = fitted.to_bytes().unwrap();
    for position in 0..bytes.len() {
        assert!(Fitted::from_bytes(&bytes[..position]).is_err(), "cut at {position}");
        let mut flipped = bytes.clone();
        flipped[position] ^= 1 << (position % 8);
        // A flip may only turn one kind of padding into another.
        assert!(
            Fitted::from_bytes(&flipped).ok().is_none_or(|loaded| loaded.to_bytes().unwrap() == bytes),
            "flip at {position}"
        );
    }
    assert_error(Fitted::from_bytes(b"a,b\n1,2\n"), &["not a dkp model"]);
    let mut future = bytes.clone();
    future[bytes.windows(10).position(|window| window == br#"version\":"#).unwrap() + 10] = b'9';
    assert_error(Fitted::from_bytes(&future), &["version 9", "upgrade"]);
}
