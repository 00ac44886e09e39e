//! Random intercepts and slopes, against statsmodels; and the effect that the default gives each group.

use dkp_models::prelude::*;
use dkp_test_support::{assert_error, normal, table};
use serde_json::Value;

const GRUNFELD: &str = include_str!("../fixtures/grunfeld.csv");

/// A straight line in `t` with a flat prior, whose evidence is the restricted likelihood, beside these effects.
fn mixed_model(effects: &[(&str, nodes::RandomEffects)]) -> (Fitted, Dataset) {
    let flat = Fixed::new(Linear::new().variance(1e3).plus(Constant::new().variance(1e4)));
    let mut builder = Model::builder()
        .every_row()
        .jitter(1e-13)
        .node("time", nodes::Ard::new(["t"]))
        .layer_from("line", "time", flat);
    for (name, node) in effects {
        builder = builder.node(name, node.clone());
    }
    let model = builder
        .node_from("all", effects.iter().map(|(name, _)| *name).chain(["line"]), nodes::Sum::new())
        .parameter("time.lengthscales", ParameterSpec::new().fixed())
        .parameter("line.kernel.terms.*.variance", ParameterSpec::new().fixed())
        .output_from("all", Identity::new(), Exact::new())
        .likelihood(Gaussian::new());
    let options = FitOptions::new().spec(model.build().unwrap());
    let data = options.suited(table(GRUNFELD).unwrap().dataset(&Columns::targets(["y"])).unwrap());
    (Lbfgs::new().fit(options.spec.as_ref().unwrap(), &data).unwrap(), data)
}

#[test]
fn variances_and_effects_agree_with_statsmodels() {
    let answers: Value = serde_json::from_str(include_str!("../fixtures/mixed-models.json")).unwrap();
    let of_firm = || nodes::RandomEffects::new(["firm"]);
    for (name, effects) in [
        ("slopes", vec![("firms", of_firm().slopes(["t"]))]),
        ("nested", vec![("firms", of_firm()), ("inner", nodes::RandomEffects::new(["firm", "era"]))]),
        ("crossed", vec![("firms", of_firm()), ("inner", nodes::RandomEffects::new(["t"]))]),
    ] {
        let (fitted, data) = mixed_model(&effects);
        let mut variances = fitted.parameter_summary(0.95).unwrap();
        variances.retain(|it| it.name.contains("variance") && !it.name.starts_with("line"));
        let expected = answers[name].as_array().unwrap();
        assert_eq!(variances.len(), expected.len(), "{variances:?}");
        for (found, expected) in variances.iter().zip(expected) {
            let ratio = found.estimate / expected.as_f64().unwrap();
            assert!(found.has_own_units && (ratio - 1.0).abs() < 0.005, "{name}: {found:?} against {expected}");
        }
        if name != "slopes" {
            continue;
        }
        let effects = GroupEffect::all(&fitted, data.x()).unwrap();
        assert_eq!(effects.len(), 22);
        for effect in effects {
            let expected = answers["effects"][&effect.group[0]][usize::from(effect.term == "t")].as_f64().unwrap();
            assert!((effect.mean - expected).abs() < 0.005 * effect.sd, "{effect:?} against {expected}");
        }
        let new = table("firm,t,era\nAcme,0,era 0\n").unwrap().inputs(fitted.schema()).unwrap().all().unwrap();
        let of_new = fitted.predict_component("firms", &new.inputs).unwrap();
        assert!(of_new.mean()[[0, 0]] == 0.0 && (of_new.variance()[[0, 0]] / variances[0].estimate - 1.0).abs() < 1e-6);
    }
}

#[test]
fn the_default_gives_a_known_group_its_effect_and_a_new_one_the_spread_of_all() {
    let (effects, noise) = (normal(16, 1, 1) * 2.0, normal(160, 2, 2));
    let rows = |range: std::ops::Range<usize>| {
        let row = |row: usize| {
            format!(
                "site {},{},{}\n",
                row / 8,
                noise[[row, 0]],
                noise[[row, 0]] + effects[[row / 8, 0]] + 0.2 * noise[[row, 1]]
            )
        };
        table("site,x,y\n".to_owned() + &String::from_iter(range.map(row))).unwrap()
    };
    let options = FitOptions::new().depth(1);
    let data = options.suited(rows(0..120).dataset(&Columns::targets(["y"]).group("site")).unwrap());
    let fitted = options.fit(&data).unwrap();
    let predict = |fitted: &Fitted, text: &str| {
        let mut blocks = table(text).unwrap().inputs(fitted.schema()).unwrap();
        let prediction = fitted.predict(&blocks.all().unwrap().inputs).unwrap();
        assert!(blocks.warnings().is_empty(), "{:?}", blocks.warnings());
        (prediction.mean()[[0, 0]], prediction.sd()[[0, 0]])
    };
    let (known, new) = (predict(&fitted, "site,x\nsite 3,0\n"), predict(&fitted, "site,x\nsite 15,0\n"));
    assert!((known.0 - effects[[3, 0]]).abs() < 0.25 && known.1 < 0.4, "{known:?}");
    assert!((new.1 / effects.std(1.0) - 1.0).abs() < 0.35, "{new:?}");
    assert_eq!(predict(&fitted, "x\n0\n"), new);

    let later = fitted.condition(&rows(120..128).dataset_extending(fitted.schema(), &[]).unwrap()).unwrap();
    let learned = predict(&Fitted::from_bytes(&later.to_bytes().unwrap()).unwrap(), "site,x\nsite 15,0\n");
    assert!((learned.0 - effects[[15, 0]]).abs() < 0.25 && learned.1 < 0.4, "{learned:?}");
    assert!(!format!("{:?}", later.without_rows().unwrap().unwrap().schema()).contains("site 3"));
}

#[test]
fn a_missing_column_or_a_level_with_no_rows_is_named() {
    let data = table(GRUNFELD).unwrap().dataset(&Columns::targets(["y"])).unwrap();
    let fit = |builder: ModelBuilder| {
        Vi::new().steps(1).fit(
            &builder.output_from("last", Identity::new(), Sites::new()).likelihood(Gaussian::new()).build()?,
            &data,
        )
    };
    assert_error(fit(Model::builder().node("last", nodes::RandomEffects::new(["plant"]))), &["`last`", "`plant`"]);
    let tasks = nodes::Tasks::new("era").levels(["era 0", "era 1", "era 2", "era 9"]);
    assert_error(
        fit(Model::builder().node("time", nodes::Ard::new(["t"])).node_from("last", ["time"], tasks)),
        &["`era 9`", "no row"],
    );
}
