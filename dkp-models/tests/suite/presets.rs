//! The recipes of the presets.

use dkp_models::prelude::*;
use dkp_test_support::{FAMILIES, regression};
use serde_json::{Value, json};

fn spec(preset: Preset) -> Value {
    serde_json::to_value(preset.build().unwrap()).unwrap()
}

#[test]
fn a_table_preset_is_the_default_but_for_its_bins_its_hidden_layer_and_its_read_out() {
    let data = regression(100, 0);
    let mut default = json!(FitOptions::new().likelihood(Gaussian::new()).model_for(&data).unwrap());
    for node in ["features", "slopes"] {
        default["nodes"][node]["bins"] = json!(8);
    }
    for family in FAMILIES.into_iter().filter(|&family| family != Family::Gp) {
        let preset = spec(Defaults::new(&data).preset(family).likelihood(Gaussian::new()));
        let others = |model: &Value, part: &str| {
            let entries = model[part].as_object().unwrap().clone().into_iter();
            Vec::from_iter(entries.filter(|(path, _)| !path.starts_with("hidden1")))
        };
        assert_eq!(others(&preset, "nodes"), others(&default, "nodes"), "{family}");
        assert_eq!(preset["nodes"]["hidden1"] == default["nodes"]["hidden1"], family == Family::Dwp, "{family}");
        assert_eq!(others(&preset, "parameters") == others(&default, "parameters"), family != Family::Dkm, "{family}");
    }
}

#[test]
fn only_the_sizes_of_a_table_preset_follow_the_rows() {
    for family in FAMILIES {
        let without_sizes = |rows| {
            let mut spec = spec(Defaults::for_shape(rows, 4).preset(family).inducing(8));
            spec["nodes"]["slopes"]["bins"].take();
            spec
        };
        for rows in [10, 3_001, 100_000] {
            assert_eq!(without_sizes(rows), without_sizes(100), "{family} on {rows} rows");
        }
    }
}

#[test]
fn the_dkm_preset_has_nothing_random_and_the_others_integrate_their_features() {
    for family in FAMILIES {
        let model = Defaults::for_shape(100, 4).preset(family).build().unwrap();
        assert_eq!(model.random_layer().unwrap().is_none(), family == Family::Dkm, "{family}");
    }
}

#[test]
fn a_graph_model_for_few_labels_has_dropout_and_fixed_inducing_points_and_nothing_else() {
    let mut expected = spec(Preset::new(Family::GraphDkm));
    expected["input"]["step"] = json!(0.0);
    let dropout: Box<dyn Layer> = Dropout::new().into();
    expected["layers"].as_array_mut().unwrap().insert(0, json!(dropout));
    assert_eq!(spec(Preset::new(Family::GraphDkm).few_labels()), expected);
}
