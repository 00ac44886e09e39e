//! Training on images and on graphs.

use dkp_models::prelude::*;
use dkp_test_support::{communities, graph, stripes, tiny};

#[test]
fn augmented_training_gives_the_same_bits_at_any_thread_count() {
    let (data, model) = (stripes(40, 4).cropped(2).flipped(), tiny().build().unwrap());
    let fit = |data: &Images, threads| Dkm::new().steps(3).threads(threads).fit(&model, data).unwrap();
    assert!(fit(&data, 1).parameters() == fit(&data, 3).parameters());
    assert!(fit(&data, 1).parameters() != fit(&stripes(40, 4), 1).parameters());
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
