//! Model graphs: against scikit-learn and closed forms, their faults, and a forecast.

use dkp_models::ndarray::{Axis, aview1, s};
use dkp_models::prelude::*;
use dkp_test_support::*;
use serde::Deserialize;
use std::f64::consts::TAU;

const DEMAND: &str = include_str!("../fixtures/spec-v2.toml");

#[derive(Deserialize)]
struct Answers {
    train: String,
    new: String,
    noise: f64,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    nodes: String,
    mean: Vec<f64>,
    variance: Vec<f64>,
    evidence: f64,
}

#[test]
fn shallow_graphs_agree_with_scikit_learn() {
    let answers: Answers = serde_json::from_str(include_str!("../fixtures/scikit-learn.json")).unwrap();
    let data = read(answers.train, "y").unwrap();
    let new = table(answers.new).unwrap().dataset_like(data.schema(), &[]).unwrap();
    for case in answers.cases {
        let model = Model::from_toml(&format!(
            r#"every_row = true
            jitter = 0
            output = {{ from = ["last"], kernel = {{ type = "linear" }}, readout = {{ type = "exact" }} }}
            likelihood = {{ type = "gaussian", variance = {} }}
            parameters = {{ "*.*" = {{ inferred = "fixed" }}, "*.*.*" = {{ inferred = "fixed" }} }}
            [nodes]{}"#,
            answers.noise, case.nodes
        ));
        // With every parameter fixed, the steps must change nothing.
        let fitted = Vi::new().steps(3).fit(&model.unwrap(), &data).unwrap();
        let latent = fitted.predict_latent(new.x()).unwrap();
        let evidence = fitted.summary().objective.unwrap() * data.rows() as f64;

        let gap = |found: Array2<f64>, expected: &[f64]| {
            (&found.column(0) - &aview1(expected)).abs().fold(0.0, |a: f64, &b| a.max(b))
        };
        let gaps =
            [gap(latent.mean(), &case.mean), gap(latent.variance(), &case.variance), (evidence - case.evidence).abs()];
        println!("{}: {gaps:?}", case.name);
        assert!(gaps.iter().all(|&gap| gap < 1e-6), "{}: mean, variance and evidence are off by {gaps:?}", case.name);
    }
}

/// A line in `x1`, plus a smooth function of `x2`.
fn two_terms() -> ModelBuilder {
    Model::builder()
        .inducing(8)
        .node("line", nodes::Ard::new(["x1"]))
        .node("second", nodes::Ard::new(["x2"]))
        .layer_from("curve", "second", Fixed::new(SquaredExponential::new()))
        .node_from("all", ["line", "curve"], nodes::Sum::new())
        .output_from("all", Linear::new(), GlobalInducing::new())
        .likelihood(Gaussian::new())
}

#[test]
fn a_component_has_the_posterior_of_its_own_term() {
    let data = regression(15, 0).unstandardised();
    let model = two_terms().every_row().output_from("all", Linear::new(), Exact::new()).jitter(0.0).build().unwrap();
    let fitted = Dkm::new().trainer(&model, &data).unwrap().fitted();

    let x = data.x().to_owned();
    let new = normal(3, 2, 5);
    let line = |a: &Array2<f64>, b: &Array2<f64>| pairwise(a, b, |x, y| x[0] * y[0]);
    let curve = |a: &Array2<f64>, b: &Array2<f64>| pairwise(a, b, |x, y| (-0.5 * (x[1] - y[1]).powi(2)).exp());
    let noisy = line(&x, &x) + curve(&x, &x) + Array2::<f64>::eye(15) * 0.05;
    let centred = &data.y() - data.y().mean().unwrap();
    for (name, cross, own) in
        [("line", line(&x, &new), line(&new, &new)), ("curve", curve(&x, &new), curve(&new, &new))]
    {
        let weights = solve(&noisy, &cross).0;
        let covariance = (own - cross.t().dot(&weights)) * data.y().var(1.0);
        let found = fitted.predict_component(name, &new).unwrap();
        assert_close(&found.mean(), &weights.t().dot(&centred), 1e-9);
        assert_close(&found.variance(), covariance.diag().insert_axis(Axis(1)), 1e-9);
    }
}

#[test]
fn components_add_up_to_the_function_less_its_mean() {
    let data = regression(40, 1);
    let deep = Hidden::new(Matern::new(), Wishart::new(2), Gw::new());
    let model = two_terms()
        .layer_from("deep", "second", deep)
        .node_from("more", ["all", "deep", "line"], nodes::Sum::new())
        .output_from("more", Linear::new(), GlobalInducing::new())
        .mean(ConstantMean::new().level(0.5))
        .parameter("output.mean.level", ParameterSpec::new().fixed());
    let fitted = Vi::new().steps(20).samples(2).prediction_draws(5).fit(&model.build().unwrap(), &data).unwrap();
    let of = |name| fitted.predict_component(name, data.x()).unwrap().mean();
    let level = data.y().mean().unwrap() + 0.5 * data.y().std(1.0);
    let whole = fitted.predict_latent(data.x()).unwrap().mean();
    assert_close(&(of("line") + of("curve") + of("deep") + level), &whole, 1e-6);

    assert_error(fitted.predict_component("second", data.x()), &["`second` is not a term", "`curve`"]);
    let bent = two_terms().output_from("all", Matern::new(), GlobalInducing::new()).build().unwrap();
    assert_error(bent.find_component("line"), &["`linear`"]);
    assert_error(mixed_stack().find_component("line"), &["chain"]);
}

#[test]
fn a_chain_is_the_short_form_of_a_graph() {
    let layer = || Hidden::new(Matern::new(), KlPenalty::new(1.0), GaussianDkm::new());
    let ends = |builder: ModelBuilder| builder.likelihood(Gaussian::new()).build().unwrap();
    let chain =
        Model::builder().input(Ard::new().inducing(6)).layer(layer()).output(Matern::new(), GlobalInducing::new());
    let graph = Model::builder().inducing(6).node("all", nodes::Ard::default()).layer_from("hidden", "all", layer());
    let graph = graph.output_from("hidden", Matern::new(), GlobalInducing::new());

    let data = regression(30, 2);
    let [of_chain, of_graph] = [chain, graph].map(|builder| {
        let fitted = Dkm::new().steps(10).fit(&ends(builder), &data).unwrap();
        fitted.predict(data.x()).unwrap().mean()
    });
    assert_close(&of_graph, &of_chain, 1e-6);
}

#[test]
fn faults_in_a_graph_name_their_node() {
    let cases: [(&str, &str, &[&str]); 12] = [
        (r#"from = ["phase"]"#, r#"from = ["all"]"#, &["cycle", "`all` takes from `season` takes from `all`"]),
        (r#"from = ["phase"]"#, r#"from = ["season"]"#, &["cycle", "`season`"]),
        (r#"from = ["phase"]"#, r#"from = ["faze"]"#, &["node `season`", "`faze`"]),
        (r#"from = ["all"]"#, r#"from = ["al"]"#, &["output", "did you mean `all`?"]),
        (r#""trend", "season", "effect""#, r#""trend", "effect""#, &["node `season` is unused"]),
        (r#"from = ["phase"]"#, "", &["node `season`", "one node"]),
        (r#"from = ["all"]"#, r#"from = ["all", "trend"]"#, &["output", "`sum`"]),
        (r#"type = "periodic""#, r#"type = "periodc""#, &["nodes.phase", "did you mean `periodic`?"]),
        ("period = 365.25", "perod = 365.25", &["nodes.phase", "did you mean `period`?"]),
        ("period = 365.25", "period = -1", &["phase", "`period` must be positive"]),
        ("[nodes.trend]", "[nodes.output]", &["`output` cannot name a node"]),
        ("weather.lengthscales", "wether.lengthscales", &["nearest is `weather.lengthscales`"]),
    ];
    for (old, new, words) in cases {
        assert!(DEMAND.contains(old), "{old}");
        assert_error(Model::from_toml(&DEMAND.replacen(old, new, 1)), words);
    }
    assert_error(two_terms().node("line", nodes::Raw::default()).build(), &["two nodes called `line`"]);
    assert_error(two_terms().input(Ard::new()).build(), &["either `nodes`"]);

    let data = regression(5, 0).named(["x1", "x2b"], ["y"]).unwrap();
    assert_error(
        Vi::new().fit(&two_terms().build().unwrap(), &data),
        &["node `second`", "`x2`", "did you mean `x2b`?"],
    );
}

#[test]
fn a_drawing_has_every_link_and_keeps_text_as_text() {
    let drawing = Model::from_toml(DEMAND).unwrap().to_dot();
    assert_eq!((drawing.matches("[label=").count(), drawing.matches(" -> ").count()), (9, 8));
    assert!(drawing.contains(r#""weather\nard\ncolumns: temperature, wind""#), "{drawing}");

    let name = r#"a"]; b [URL="\"#;
    let model = Model::builder().node(name, nodes::Raw::new(["<b>\n&"])).output_from(
        name,
        Linear::new(),
        SparseGaussian::new(),
    );
    let drawing = model.likelihood(Gamma::new()).build().unwrap().to_dot();
    assert!(drawing.contains(r#"[label="a\"]; b [URL=\"\\\nraw\ncolumns: <b> &amp;"];"#), "{drawing}");
}

fn sole_node(node: impl ModelNode + 'static, kernel: impl Kernel + 'static) -> Model {
    let builder = Model::builder().inducing(12).node("node", node).output_from("node", kernel, GlobalInducing::new());
    builder.likelihood(Gaussian::new()).build().unwrap()
}

fn learned(model: &Model, data: &Dataset, path: &str) -> Array2<f64> {
    Dkm::new().steps(600).learning_rate(0.03).threads(1).fit(model, data).unwrap().parameters().get(path).unwrap()
}

#[test]
fn a_period_a_change_point_and_a_correlation_are_learned() {
    let t = Array2::from_shape_fn((150, 1), |(row, _)| 1_000.0 + row as f64);
    let noise = normal(150, 1, 0) * 0.1;
    let wave = Dataset::new(t.clone(), t.mapv(|t| (TAU * t / 12.3).sin()) + &noise).unwrap();
    let model = sole_node(nodes::Periodic::new(["x1"], 12.0).learn_period(), Linear::new());
    assert_close(&learned(&model, &wave, "node.period"), &array![[12.3]], 0.02);

    let step = Dataset::new(t.clone(), t.mapv(|t| f64::from(t > 1_100.0)) + &noise).unwrap();
    let model = Model::builder()
        .inducing(12)
        .node("time", nodes::Ard::default())
        .layer_from("level", "time", Fixed::new(Constant::new()))
        .node_from("node", ["level", "level"], nodes::ChangePoint::new("x1"))
        .output_from("node", Linear::new(), GlobalInducing::new())
        .likelihood(Gaussian::new());
    assert_close(&learned(&model.build().unwrap(), &step, "node.at"), &array![[1_100.5]], 1.5);

    // The first two sites share a curve, and the third has its opposite.
    let mut text = "x,site,y\n".to_owned();
    for (row, x) in normal(150, 1, 1).iter().enumerate() {
        let y = [1.0, 1.0, -1.0][row % 3] * (2.0 * x).sin() + noise[[row, 0]];
        text += &format!("{x},{},{y}\n", ["a", "b", "c"][row % 3]);
    }
    let model = Model::builder()
        .inducing(24)
        .node("x", nodes::Ard::new(["x"]))
        .layer_from("curve", "x", Fixed::new(SquaredExponential::new()))
        .node("site", nodes::Categories::new(["site"]))
        .node_from("each", ["curve", "site"], nodes::Product::new())
        .output_from("each", Linear::new(), GlobalInducing::new())
        .likelihood(Gaussian::new());
    let factor = learned(&model.build().unwrap(), &read(text, "y").unwrap(), "site.factor");
    let correlation = |site: usize| factor[[site, 0]] / factor.row(site).pow2().sum().sqrt();
    assert!(correlation(1) > 0.9 && correlation(2) < -0.9, "{factor}");

    let numbers = sole_node(nodes::Categories::new(["x1"]), Linear::new());
    assert_error(Vi::new().fit(&numbers, &wave), &["node", "`x1` holds numbers", "`Columns::categorical`"]);
}

#[test]
fn the_demand_model_forecasts_a_year() {
    const NOISE: f64 = 3.0;
    // Every fifth day is enough for a test.
    let random = normal(365, 3, 0);
    let mut x = Array2::zeros((365, 3));
    let mut y = Array2::zeros((365, 1));
    for (row, random) in random.outer_iter().enumerate() {
        let day = 5.0 * row as f64;
        let phase = TAU * day / 365.25;
        let temperature = 12.0 - 6.0 * phase.cos() + 5.0 * random[0];
        let wind = 5.0 + 1.5 * random[1];
        let heating = (15.0 - temperature).max(0.0) * (1.0 + 0.1 * wind);
        x.row_mut(row).assign(&array![day, temperature, wind]);
        y[[row, 0]] = 100.0 + 0.02 * day + 8.0 * phase.sin() + 3.0 * (2.0 * phase).cos() + heating + NOISE * random[2];
    }
    let train = Dataset::new(x.slice(s![..292, ..]).to_owned(), y.slice(s![..292, ..]).to_owned()).unwrap();
    let train = train.named(["day", "temperature", "wind"], ["demand"]).unwrap();
    let model = Model::from_toml(&DEMAND.replace("inducing = 100", "inducing = 30")).unwrap();
    let fitted = FitOptions::new().spec(model).steps(1_000).threads(1).fit(&train).unwrap();
    let scores = fitted.predict(x.slice(s![292.., ..])).unwrap().score(y.slice(s![292.., ..]), 0.95).unwrap();
    assert!(scores.rmse < Some(1.3 * NOISE) && scores.coverage >= Some(0.88), "{scores:?}");
}
