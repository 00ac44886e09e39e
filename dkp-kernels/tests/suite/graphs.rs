//! Graph convolutions.

use dkp_models::Signature;
use dkp_models::engine::Mode;
use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, assert_gradient, communities, graph, normal, regression, solve};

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
