//! Model files.

use dkp_models::Interval;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, mixed_stack, quick_fit, regression, small, table};

#[test]
fn a_loaded_model_is_the_saved_one() {
    let (folder, data) = (tempfile::tempdir().unwrap(), regression(30, 1).named(["tía", "b c"], ["y"]).unwrap());
    let path = folder.path().join("model.dkp");
    for preset in [small(Family::Dwp), Preset::new(Family::Dkm).full_rank()] {
        let fitted = quick_fit(preset, &data, 10);
        fitted.save_with_rows(&path).unwrap();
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

#[test]
fn a_run_saves_its_checkpoint_with_one_copy_of_its_parameters() {
    let (folder, data) = (tempfile::tempdir().unwrap(), regression(100, 1));
    let path = folder.path().join("run.checkpoint");
    let options = FitOptions::new().model(Family::Dkm).plain(true).depth(12).inducing(100).threads(1).checkpoint(&path);
    let mut fit = options.start(&data).unwrap();
    fit.trainer_mut().step().unwrap();
    let allocated = allocation_counter::measure(|| fit.run(|_| std::ops::ControlFlow::Break(())).unwrap());

    // The file holds four numbers for each parameter.
    let file = std::fs::read(&path).unwrap();
    assert!(allocated.bytes_max < file.len() as u64 / 2, "{allocated:?} for {} bytes", file.len());
    assert!(file == fit.trainer().checkpoint().to_bytes().unwrap());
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

/// The mean, the deviation, the ends of the 95% interval and the log density, for the one row of a table.
fn summary(model: &[u8], text: &str) -> Array2<f64> {
    let fitted = Fitted::from_bytes(model).unwrap();
    let data = table(text).unwrap().dataset_like(fitted.schema(), &[]).unwrap();
    let given = data.row_offsets().map_or(RowData::new(), |offsets| RowData::new().offsets(offsets));
    let prediction = fitted.predict_with(data.x(), given).unwrap();
    let Interval { lower, upper, .. } = prediction.interval(0.95).unwrap();
    let [mean, sd, lower, upper] = [prediction.mean(), prediction.sd(), lower, upper].map(|part| part[[0, 0]]);
    array![[mean, sd, lower, upper, prediction.log_density(data.y()).unwrap()[0]]]
}

/// The release that wrote it integrated over six fixed nodes. This far from the data, that misplaced the interval's ends by up to
/// 1% of a deviation, and the density by up to 1%.
#[test]
fn the_frozen_model_of_counts_predicts_as_it_did_but_for_the_error_of_its_fixed_nodes() {
    let found = summary(include_bytes!("../fixtures/poisson-model-v1.dkp"), "x,y\n5,900\n");
    let gaps = found - array![[536.6073446555, 519.9346835629, 88.0, 1928.0, -8.4190013495]];
    assert!(gaps.iter().zip([1e-6, 1e-4, 5.2, 5.2, 0.01]).all(|(gap, most)| gap.abs() < most), "{gaps}");
}

/// It has every built-in node, a mean, every kind of parameter, weights, an exposure and a `quadrature` key.
#[test]
fn the_frozen_model_of_version_two_predicts_as_it_did() {
    let found = summary(include_bytes!("../fixtures/model-v2.dkp"), "t,site,years,y\n10.5,b,2,7\n");
    assert_close(&found, &array![[4.8538014492, 4.7569113865, 0.0, 17.0, -2.9483174408]], 1e-8);
}

/// It has weights, a unit and trends that may stop. The row has a new category and a gap, and lies beyond the data.
#[test]
fn the_frozen_model_of_version_three_predicts_as_it_did() {
    let bytes = include_bytes!("../fixtures/default-model-v3.dkp");
    let found = summary(bytes, "site,length,t,y\nd,,40,5\n");
    assert_close(&found, &array![[4.8386993628, 1.9271205916, 1.1045046255, 8.5383637758, -1.5248335322]], 1e-7);
    let spec = Model::from_toml(include_str!("../fixtures/spec-v3.toml")).unwrap();
    assert_eq!((&spec, spec.stopping()), (Fitted::from_bytes(bytes).unwrap().model(), Some(0.08)));
}

const MIXED_ROW: &str = "site,wet,day,dose,y\nb,no,2024-01-20,2.5,2\n";

#[test]
fn the_frozen_models_of_several_draws_or_members_predict_as_they_did() {
    let found = summary(include_bytes!("../fixtures/sampled-model-v2.dkp"), MIXED_ROW);
    assert_close(&found, &array![[0.9511473800, 1.1703244276, -1.4074398841, 3.2211411614, -1.4738948487]], 1e-7);
    let found = summary(include_bytes!("../fixtures/members-model-v2.dkp"), MIXED_ROW);
    assert_close(&found, &array![[0.8487728318, 0.9178311044, -0.9415362839, 2.6350122600, -1.7118742687]], 1e-7);
}

/// The Python package wrote it, with a kernel and a likelihood of its own.
#[test]
fn the_frozen_model_of_formulas_predicts_as_it_did() {
    let found = summary(include_bytes!("../fixtures/formula-model-v2.dkp"), MIXED_ROW);
    assert_close(&found, &array![[1.4435311312, 0.9760136183, -0.5996272666, 3.4866895290, -1.0545469342]], 1e-7);
}

/// It has two members, each with a block of attention and a column of numbers.
#[test]
fn the_frozen_model_of_sequences_predicts_as_it_did() {
    let found = summary(include_bytes!("../fixtures/sequence-model-v2.dkp"), "dna,dose,y\nGATTACA,1,3\n");
    assert_close(&found, &array![[2.9811712712, 0.7034835293, 1.6042933356, 4.3616082194, -0.5680186069]], 1e-7);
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
