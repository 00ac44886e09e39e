//! Graph convolutions, and models of graphs.

use crate::samples::write;
use crate::support::{assert_close, assert_error, assert_gradient, normal, regression, solve};
use dkp_models::engine::Mode;
use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;

/// Nodes join only those of their own class, and their inputs alone say little.
fn communities(nodes: usize) -> (Dataset, Vec<(usize, usize)>) {
    let x = normal(nodes, 6, 1) + Array2::from_shape_fn((nodes, 6), |(node, col)| 0.6 * f64::from(col % 3 == node % 3));
    let edges =
        (0..nodes - 1).flat_map(|node| [1, 7, 19].map(|jump| (node, (node + 3 * jump) % (nodes - 1)))).collect();
    (Dataset::with_labels(x, (0..nodes).map(|node| node % 3)).unwrap(), edges)
}

fn graph(data: &Dataset, edges: &[(usize, usize)]) -> Dataset {
    data.clone().with_adjacency(Adjacency::new(data.rows(), edges.iter().copied()).unwrap()).unwrap()
}

#[test]
fn the_layer_matches_dense_algebra_whatever_the_edges_repeat() {
    let (inducing, features) = (normal(2, 4, 1), normal(5, 4, 2));
    let (ii, ti, tt) = (
        inducing.dot(&inducing.t()),
        features.dot(&inducing.t()),
        (&features * &features).sum_axis(Axis(1)).insert_axis(Axis(1)),
    );
    let mut joined = Array2::<f64>::eye(5);
    [(0, 1), (1, 2), (1, 3)].into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).for_each(|at| joined[at] = 1.0);
    let roots = joined.sum_axis(Axis(1)).mapv(f64::sqrt);
    let mixing =
        Array2::from_shape_fn((5, 5), |(i, j)| 0.5 * joined[[i, j]] / roots[i] / roots[j] + 0.5 * f64::from(i == j));
    let explained = ti.dot(&solve(&ii, &ti.t().to_owned()).0);
    let independent = &explained + Array2::from_diag(&(&tt.column(0) - &explained.diag()));

    let adjacency = Adjacency::new(5, [(0, 1), (1, 0), (2, 1), (1, 3), (1, 3), (2, 2)]).unwrap();
    assert_eq!(adjacency.edges(), 3);
    let found = conformance::evaluate(Mode::Train, 1, |_| {
        let signature = Signature::new(1, 1, 5).with_jitter(0.0);
        let cx = Context::new(signature, Mode::Train).with_adjacency(Some(&adjacency));
        let [ii, ti, tt] = [&ii, &ti, &tt].map(|block| Var::constant(block.view()));
        // The share is an input of this inner context, left at a raw value of zero: one half.
        let gram = GraphConvolution::new().forward(&Gram::new(ii, ti, tt).with_layout(Layout::Graph), &cx);
        vec![gram.ti(), gram.tt()]
    });
    let found = found.unwrap();
    assert_close(found[0].index_axis(Axis(0), 0), &mixing.dot(&ti), 1e-12);
    assert_close(
        found[1].index_axis(Axis(0), 0),
        mixing.dot(&independent).dot(&mixing.t()).diag().insert_axis(Axis(1)),
        1e-12,
    );
    assert_error(Adjacency::new(5, [(0, 5)]), &["(0, 5)"]);
}

#[test]
fn neighbours_classify_nodes_and_relabelling_them_permutes_the_predictions() {
    let (all, edges) = communities(241);
    let train = graph(&all, &edges).with_targets_of(|node| node < 24);
    let defaults = Defaults::new(&train);
    let fitted = defaults.engine().steps(40).fit(&defaults.preset(defaults.family()).build().unwrap(), &train).unwrap();
    let scores = fitted.evaluate(&graph(&all, &edges).with_targets_of(|node| node >= 24), 0.95).unwrap();
    assert!(scores.rows == 217 && scores.accuracy.unwrap() > 0.95, "{scores:?}");

    let new_name = |node: usize| node * 17 % 241;
    let mut order: Vec<usize> = (0..241).collect();
    order.sort_by_key(|&node| new_name(node));
    let renamed = Adjacency::new(241, edges.iter().map(|&(a, b)| (new_name(b), new_name(a)))).unwrap();
    let whole = fitted.predict_nodes(all.x(), train.adjacency().unwrap()).unwrap().mean();
    assert_close(
        &fitted.predict_nodes(&all.x().select(Axis(0), &order), &renamed).unwrap().mean(),
        &whole.select(Axis(0), &order),
        1e-9,
    );
    assert_error(fitted.predict(all.x()), &["edges"]);
    assert_error(train.select(&[0]), &["cannot be parted"]);
}

fn stack(hops: usize) -> Model {
    let builder = Model::builder().input(Ard::new().inducing(6)).layer(Hidden::new(
        SquaredExponential::new(),
        KlPenalty::new(1.0),
        GaussianDkm::new(),
    ));
    let builder =
        builder.repeat(hops, GraphConvolution::new()).output(SquaredExponential::new(), GlobalInducing::new());
    builder.likelihood(Gaussian::new()).build().unwrap()
}

#[test]
fn a_graph_with_no_edges_is_the_plain_dkm() {
    let (data, engine) = (regression(40, 2), Dkm::new().steps(30));
    let (plain, isolated) = (engine.fit(&stack(0), &data).unwrap(), graph(&data, &[]));
    let expected = plain.predict(data.x()).unwrap();
    let found =
        engine.fit(&stack(2), &isolated).unwrap().predict_nodes(data.x(), isolated.adjacency().unwrap()).unwrap();
    assert_close(&found.mean(), &expected.mean(), 1e-7);
    assert_close(&found.sd(), &expected.sd(), 1e-7);
}

#[test]
fn gradients_match_finite_differences() {
    let data = graph(&regression(31, 3), &communities(31).1).with_targets_of(|node| node % 2 == 0);
    assert_gradient(&stack(2), &data);
    let wide = graph(&Dataset::new(normal(31, 9, 4), normal(31, 1, 5)).unwrap(), &communities(31).1);
    assert_gradient(&Preset::new(Family::GraphDkm).inducing(4).likelihood(Gaussian::new()).build().unwrap(), &wide);
}

#[test]
fn a_steps_memory_grows_with_the_nodes_and_not_their_square() {
    let bytes = |nodes| {
        let (all, edges) = communities(nodes);
        Dkm::new()
            .trainer(&Preset::new(Family::GraphDkm).inducing(4).build().unwrap(), &graph(&all, &edges))
            .unwrap()
            .bytes()
    };
    assert!(bytes(10_000) < 11 * bytes(1_000));
}

#[test]
fn a_large_graph_with_few_labels_gets_the_inducing_points_that_it_can_afford() {
    for (nodes, expected) in [(1_000, 150), (200_000, 100), (400_000, 64)] {
        let all = Dataset::with_labels(Array2::zeros((nodes, 1)), (0..nodes).map(|node| node % 2)).unwrap();
        let model =
            Defaults::new(&graph(&all, &[]).with_targets_of(|node| node < 150)).preset(Family::GraphDkm).build();
        assert!(model.unwrap().to_toml().unwrap().contains(&format!("inducing = {expected}\n")), "{nodes} nodes");
    }
}

#[test]
fn edge_lists_name_their_nodes() {
    let folder = tempfile::tempdir().unwrap();
    let edges = |ids: [&str; 3], text: &str| {
        Format::new().edges(write(&folder, "edges.csv", text), &ids.map(String::from)).map(|graph| graph.edges())
    };
    for text in ["from,to\na,b\nb,c\nc,b\n", "a b\nb c\nc c\n", "# a note\na;b\r\nc;b"] {
        assert_eq!(edges(["a", "b", "c"], text).unwrap(), 2, "{text:?}");
    }
    assert_eq!(edges(["1", "2", "3"], "1.0,3\n").unwrap(), 1);
    assert_error(edges(["a", "b", "c"], "a,b\nb,z\n"), &["edges.csv, line 2", "`z`"]);
    assert_error(edges(["1", "2", "3"], "8,9\n1,2\n"), &["line 1", "`8`"]);
    assert_error(edges(["a", "b", "a"], "a,b\n"), &["nodes 1 and 3", "`a`"]);
    assert_error(edges(["a", "b", "c"], "a,b,0.5\n"), &["two columns"]);
}
