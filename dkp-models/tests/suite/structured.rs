//! The default models for images and for graphs.

use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, communities, graph, stripes, tiny};

#[test]
fn stripes_are_learned_in_single_precision_and_an_image_never_depends_on_its_batch() {
    let (train, test) = (stripes(96, 2).whitened().cropped(1).flipped(), stripes(70, 3));
    let mut x = Array2::zeros((70, 64));
    test.inputs(&Vec::from_iter(0..70), x.view_mut());
    // The stochastic penalty's noise suits only layers with many points.
    let regularised = Model::builder()
        .input(Patches::new().inducing(48))
        .layer(Hidden::without_kernel(StochasticPenalty::new(), GaussianDkm::new()))
        .layer(Fixed::new(NormalisedPolynomial::new()))
        .layer(AveragePool::new())
        .layer(Normalise::new().each_item(true))
        .output(Linear::new(), GlobalInducing::new());
    for model in [tiny().build(), regularised.likelihood(Categorical::new()).build()].map(Result::unwrap) {
        let engine = Defaults::new(&train).engine().batch(32).steps(250).learning_rate(0.03);
        let fitted = engine.fit(&model, &train).unwrap();
        let accuracy = fitted.evaluate(&test, 0.95).unwrap().accuracy.unwrap();
        assert!(accuracy > 0.9 && fitted.summary().rolled_back == 0, "{accuracy} with {} layers", model.layers().len());
        let (loaded, whole) =
            (Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap(), fitted.predict(&x).unwrap().mean());
        for rows in [vec![69], vec![3, 40, 3], (0..70).rev().step_by(3).collect()] {
            assert_eq!(loaded.predict(&x.select(Axis(0), &rows)).unwrap().mean(), whole.select(Axis(0), &rows));
        }
    }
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
fn the_batch_of_images_grows_only_for_the_largest_models() {
    use dkp_models::front_end::Synthetic;
    let data = Synthetic { rows: 4, columns: 1 }.images(8).unwrap();
    let batch = |inducing| {
        let plans = FitOptions::new().depth(8).inducing(inducing).recipe_for(&data).unwrap().candidates(&data).unwrap();
        plans[0].procedure.engine.clone().inference.ascent_mut().unwrap().batch
    };
    assert_eq!([16, 128, 256, 512, 1_024].map(batch), [64, 64, 128, 256, 256]);
}
