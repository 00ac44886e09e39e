//! Frozen models, latent inputs, images and sequences as parts of a model graph; and whole graphs.

use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, normal, quick_fit, regression, small, write};

fn ending(builder: ModelBuilder, last: &str) -> Model {
    builder.output_from(last, Linear::new(), SparseGaussian::new()).likelihood(Gaussian::new()).build().unwrap()
}

#[test]
fn a_frozen_gram_matrix_is_unchanged_by_other_scales_and_by_training() {
    let (folder, first) = (tempfile::tempdir().unwrap(), quick_fit(small(Family::Dkm), &regression(40, 0), 50));
    first.save_with_rows(folder.path().join("first.dkp")).unwrap();
    let spec = |file: &str, node: &str| {
        let text = format!(
            "inducing = 8\nnodes.old = {{ type = 'frozen', file = '{file}', node = '{node}' }}\nlikelihood.type = 'gaussian'\n\
             output = {{ from = ['old'], kernel.type = 'matern', readout.type = 'global-inducing' }}"
        );
        Model::load_spec(write(&folder, "spec.toml", text))
    };
    assert_error(spec("lost.dkp", "layers.0"), &["`old`", "lost.dkp"]);
    assert_error(spec("first.dkp", "layer.0"), &["`old`", "`layers.0`"]);

    let shifted = normal(30, 3, 1) * 4.0 + 2.0;
    let data = Dataset::new(shifted.clone(), shifted.slice(s![.., ..1]).to_owned())
        .unwrap()
        .named(["x2", "other", "x1"], ["y"])
        .unwrap();
    let second = Vi::new().steps(30).fit(&spec("first.dkp", "layers.0").unwrap(), &data).unwrap();
    let second = Fitted::from_bytes(&second.to_bytes().unwrap()).unwrap();
    let gram = |fitted: &Fitted, x: Array2<f64>, path: &str| {
        fitted.sampler().grams(&x).unwrap().into_iter().find(|gram| gram.path == path).unwrap().mean()
    };
    let x = normal(5, 3, 2);
    assert_close(
        &gram(&second, x.clone(), "old"),
        &gram(&first, x.select(dkp_models::ndarray::Axis(1), &[2, 0]), "layers.0"),
        1e-6,
    );
}

#[test]
fn latent_inputs_recover_a_curve_and_fill_its_gaps() {
    let places = normal(120, 1, 0);
    let truth = Array2::from_shape_fn((120, 6), |(row, column)| {
        (places[[row, 0]] * (0.4 + 0.2 * column as f64) + column as f64).sin()
    });
    let is_gap = |(row, column): (usize, usize)| (row + column) % 6 == 0;
    let noisy = truth + normal(120, 6, 1) * 0.05;
    let [known, gaps] = [false, true]
        .map(|shown| Array2::from_shape_fn((120, 6), |at| if is_gap(at) == shown { noisy[at] } else { f64::NAN }));
    let embedding = Embed::new().dimensions(2).depth(2).inducing(16).steps(1_000).fit(&known).unwrap();
    let scores = embedding.filled.score(&gaps, 0.95).unwrap();
    assert!(scores.rmse.unwrap() < 0.12 && scores.coverage.unwrap() > 0.9, "{scores:?}");
    let first = embedding.means.column(0);
    let correlation =
        (&first - first.mean().unwrap()).dot(&places.column(0)) / (120.0 * first.std(0.0) * places.std(0.0));
    assert!(correlation.abs() > 0.95, "{correlation}");
}

#[test]
fn columns_and_an_image_of_each_row_make_one_model() {
    let (x, shades, grain) = (normal(160, 1, 0), normal(160, 1, 1), normal(160, 16, 2));
    let pixels = Array4::from_shape_fn((160, 1, 4, 4), |(row, _, y, x)| {
        (128.0 + 30.0 * shades[[row, 0]] + 5.0 * grain[[row, 4 * y + x]]) as u8
    });
    let data = Dataset::new(x.clone(), &x + &shades).unwrap().with_images(pixels.view()).unwrap();
    let branch = nodes::Branch::new(Patches::new().inducing(4)).then(AveragePool::new());
    let builder = Model::builder().inducing(6).node("image", branch).node("columns", nodes::Ard::default());
    let model = ending(builder.node_from("both", ["image", "columns"], nodes::Sum::new()), "both");
    let [train, test] = [0..120, 120..160].map(|rows| data.select(&Vec::from_iter(rows)).unwrap());
    let fitted = Vi::new().steps(600).learning_rate(0.05).fit(&model, &train).unwrap();
    let rmse = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap().evaluate(&test, 0.95).unwrap().rmse.unwrap();
    assert!(rmse < 0.2, "{rmse}");
    assert!(fitted.parameters().get("inducing").unwrap().slice(s![.., 1..]).iter().all(|&pixel| pixel == -1.0));
    assert_error(
        Vi::new().fit(&ending(Model::builder().node("columns", nodes::Ard::default()), "columns"), &train),
        &["`image`", "`branch`"],
    );
}

#[test]
fn a_sequence_is_a_branch_beside_the_columns() {
    let (x, count) = (normal(120, 1, 0), |row: usize| row * 7 % 9);
    let texts = Vec::from_iter((0..120).map(|row| "A".repeat(count(row)) + &"C".repeat(2 + row % 5)));
    let y = Array2::from_shape_fn((120, 1), |(row, _)| (2.0 * x[[row, 0]]).sin() + 0.3 * count(row) as f64);
    let data = Dataset::new(x, y).unwrap().with_sequences(&texts, None).unwrap();
    let builder = Model::builder()
        .inducing(16)
        .node("text", nodes::Branch::new(Tokens::new().inducing(4).deviation(0.1)).then(SumPool::new().per(3.0)))
        .node("x", nodes::Ard::default())
        .layer_from("curve", "x", Fixed::new(SquaredExponential::new()))
        .node_from("both", ["text", "curve"], nodes::Sum::new());
    let [train, test] = [0..90, 90..120].map(|rows| data.select(&Vec::from_iter(rows)).unwrap());
    let fitted = Vi::new().steps(1_000).learning_rate(0.05).fit(&ending(builder, "both"), &train).unwrap();
    let rmse = fitted.evaluate(&test, 0.95).unwrap().rmse.unwrap();
    assert!(rmse < 0.2, "{rmse}");
}

/// Chains of two kinds of node, whose target is the number of edges that join unlike ones.
fn chains(count: usize, seed: u64) -> Dataset {
    let graphs = Vec::from_iter((0..count).flat_map(|graph| std::iter::repeat_n(graph, 3 + graph % 8)));
    let kinds = normal(graphs.len(), 1, seed).mapv(|value| f64::from(value > 0.0));
    let edges =
        Vec::from_iter((1..graphs.len()).filter(|&node| graphs[node - 1] == graphs[node]).map(|node| (node - 1, node)));
    let unlike =
        |graph: usize| edges.iter().filter(|&&(a, b)| graphs[a] == graph && kinds[[a, 0]] != kinds[[b, 0]]).count();
    let y = Array2::from_shape_fn((graphs.len(), 1), |(node, _)| unlike(graphs[node]) as f64);
    let adjacency = Adjacency::new(graphs.len(), edges).unwrap().in_graphs(&graphs).unwrap();
    Dataset::new(kinds, y).unwrap().with_adjacency(adjacency).unwrap()
}

#[test]
fn a_target_that_adds_up_over_a_graph_is_learned() {
    let (train, test) = (chains(80, 0), chains(40, 1));
    let fitted = FitOptions::new().depth(2).inducing(12).members(1).steps(300).no_check(true).fit(&train).unwrap();
    let scores = fitted.evaluate(&test, 0.95).unwrap();
    assert!(scores.rows == 40 && scores.rmse.unwrap() < 0.2, "{scores:?}");

    let joined = || Adjacency::new(2, [(0, 1)]).unwrap();
    assert_error(joined().in_graphs(["a", "b"]), &["`a`", "`b`"]);
    let unlike = Dataset::from_slices(&[0.0, 1.0], &[1.0, 2.0]).unwrap();
    assert_error(unlike.with_adjacency(joined().in_graphs(["a", "a"]).unwrap()), &["`a`", "rows 1 and 2"]);
}

#[test]
fn the_whole_specs_in_the_manual_are_valid() {
    let blocks =
        include_str!("../../../docs/structure.md").split("```").filter_map(|block| block.strip_prefix("toml\n"));
    let models =
        Vec::from_iter(blocks.filter(|text| text.starts_with("version")).map(|text| Model::from_toml(text).unwrap()));
    assert!(
        models.len() == 3 && models.iter().all(|model| Model::from_toml(&model.to_toml().unwrap()).unwrap() == *model)
    );
}

#[test]
fn the_frozen_models_of_groups_and_of_images_predict_as_they_did() {
    let rows = dkp_test_support::table("site,x\np3,0.5\n").unwrap();
    let fitted = Fitted::from_bytes(include_bytes!("../fixtures/groups-model-v4.dkp")).unwrap();
    assert_close(
        &fitted.predict(&rows.inputs(fitted.schema()).unwrap().all().unwrap().inputs).unwrap().mean(),
        &array![[4.61511810]],
        1e-6,
    );

    let rows = dkp_test_support::table("x,photo\n0.5,0\n").unwrap().with_pictures(Array4::from_elem((1, 1, 4, 4), 60));
    let fitted = Fitted::from_bytes(include_bytes!("../fixtures/branch-model-v4.dkp")).unwrap();
    assert_close(
        &fitted.predict(&rows.inputs(fitted.schema()).unwrap().all().unwrap().inputs).unwrap().mean(),
        &array![[2.56493223]],
        1e-6,
    );
}
