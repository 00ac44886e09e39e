//! The recipes of the presets.

use dkp_models::prelude::*;
use dkp_test_support::FAMILIES;
use serde_json::{Value, json};

fn spec(preset: Preset) -> Value {
    serde_json::to_value(preset.build().unwrap()).unwrap()
}

#[test]
fn adaptive_and_cautious_may_come_in_either_order() {
    for family in FAMILIES.into_iter().chain([Family::GraphDkm]) {
        let preset = Preset::new(family);
        assert_eq!(spec(preset.clone().adaptive().cautious()), spec(preset.cautious().adaptive()), "{family}");
    }
}

#[test]
fn a_cautious_table_model_has_another_skip_posterior_and_read_out() {
    let parts = |preset: Preset| {
        let spec = spec(preset);
        let block = &spec["layers"][0];
        json!([
            block["share"],
            block["layers"][0]["posterior"]["type"],
            spec["output"]["readout"]["readout"]["integrated"]
        ])
    };
    let adaptive = Preset::new(Family::Dwp).adaptive();
    assert_eq!(parts(adaptive.clone()), json!([0.5, "a-gw", false]));
    assert_eq!(parts(adaptive.cautious()), json!([0.9999, "gw", true]));
}

#[test]
fn a_cautious_graph_model_has_dropout_and_fixed_inducing_points_and_nothing_else() {
    let mut expected = spec(Preset::new(Family::GraphDkm));
    expected["input"]["step"] = json!(0.0);
    let dropout: Box<dyn Layer> = Dropout::new().into();
    expected["layers"].as_array_mut().unwrap().insert(0, json!(dropout));
    assert_eq!(spec(Preset::new(Family::GraphDkm).cautious()), expected);
}
