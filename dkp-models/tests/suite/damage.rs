//! The readers of specs and models, on files that are cut short, have a bit flipped, or claim more than they hold.
//! Each must give a clear error or a right result, and never panic or take much memory.

use dkp_models::prelude::*;
use dkp_test_support::{MOST_BYTES, assert_error, damages, quick_fit, regression, seeded, small, write};
use proptest::prelude::*;
use std::sync::LazyLock;

static FILES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let data = regression(8, 1);
    let checkpoint = Vi::new().trainer(&small(Family::Gp).inducing(2).build().unwrap(), &data).unwrap().checkpoint();
    [quick_fit(small(Family::Dwp).inducing(2), &data, 2).to_bytes().unwrap(), checkpoint.to_bytes().unwrap()]
});

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn specs(damage in damages()) {
        let folder = tempfile::tempdir().unwrap();
        let images = r#"{"input": {"type": "patches", "inducing": 1000, "side": 3, "stride": 1}, "layers": [{"type": "average-pool"}],
            "output": {"kernel": {"type": "linear"}, "readout": {"type": "sparse-gaussian"}}, "likelihood": {"type": "categorical"}}"#;
        for text in [include_str!("../fixtures/spec-v1.toml"), images] {
            let found = damage.try_on(text.as_bytes(), |bytes| Model::load_spec(write(&folder, "spec", bytes)));
            prop_assert!(found.is_none_or(|model| Model::from_toml(&model.to_toml().unwrap()).unwrap() == model));
        }
    }

    #[test]
    fn models_and_checkpoints(damage in damages()) {
        let [model, checkpoint] = &*FILES;
        prop_assert!(damage.try_on(model, Fitted::from_bytes).is_none_or(|found| found.to_bytes().unwrap() == *model));
        prop_assert!(damage.try_on(checkpoint, Checkpoint::from_bytes).is_none_or(|found| found.to_bytes().unwrap() == *checkpoint));
    }
}

#[test]
fn sizes_that_a_file_only_claims_take_no_memory() {
    let folder = tempfile::tempdir().unwrap();
    let allocated = allocation_counter::measure(|| {
        assert_error(Model::load_spec(write(&folder, "c", vec![b' '; 5 << 20])), &["4 MB"]);
        assert_error(Fitted::from_bytes(&[u64::MAX.to_le_bytes(), [b'{'; 8]].concat()), &["damaged"]);
    });
    assert!(allocated.bytes_max < MOST_BYTES);
}
