//! What must hold of any model graph.

use dkp_models::prelude::*;
use dkp_test_support::*;
use proptest::prelude::*;
use proptest::sample::Index;

const KINDS: usize = 11;

/// The kind of a node, two of the nodes before it, and a setting.
type Recipe = (usize, Index, Index, f64);

fn recipes() -> impl Strategy<Value = Vec<Recipe>> {
    prop::collection::vec((0..KINDS, any::<Index>(), any::<Index>(), 0.5..2.0), 1..7)
}

/// A graph whose output is the sum of a first node and of all that no other takes. Its hidden layers are random, or not.
fn graph_of(recipes: &[Recipe], is_random: bool) -> Model {
    let mut builder = Model::builder().inducing(5).jitter(1e-3).node("n0", nodes::Ard::new(["a", "colour"]));
    let mut terms = vec!["n0".to_owned()];
    for (place, &(kind, first, second, setting)) in recipes.iter().enumerate() {
        let name = format!("n{}", place + 1);
        let from = [first, second].map(|source| format!("n{}", source.index(place + 1)));
        let sources = match kind {
            0..5 => 0,
            5..8 => 2,
            _ => 1,
        };
        builder = match kind {
            0 => builder.node(&name, nodes::Ard::new(["t", "b"]).lengthscale(setting).warped()),
            1 => builder.node(&name, nodes::Periodic::new(["t"], 4.0 * setting).learn_period()),
            2 => builder.node(&name, nodes::Categories::new(["colour"]).correlation(0.4 * setting)),
            3 => builder.node(&name, nodes::SmoothAndRough::new(["c", "colour"]).bins(3)),
            4 => builder.node(&name, nodes::Raw::new(["b"])),
            5 => builder.node_from(&name, &from, nodes::Sum::new()),
            6 => builder.node_from(&name, &from, nodes::Product::new()),
            7 => builder.node_from(&name, &from, nodes::ChangePoint::new("t").width(setting)),
            8 => builder.layer_from(&name, &from[0], Fixed::new(Matern::new().lengthscale(setting))),
            9 => builder.layer_from(&name, &from[0], Residual::new(Fixed::new(Erf::new()))),
            _ if is_random => {
                builder.layer_from(&name, &from[0], Hidden::new(Matern::new(), Wishart::new(2), AbGw::new()))
            }
            _ => builder.layer_from(
                &name,
                &from[0],
                Hidden::new(Matern::new(), KlPenalty::new(setting), GaussianDkm::new()),
            ),
        };
        terms.retain(|term| !from[..sources].contains(term));
        terms.push(name);
    }
    terms.push("n0".to_owned());
    let builder = builder.node_from("all", terms, nodes::Sum::new());
    builder.output_from("all", Linear::new(), GlobalInducing::new()).likelihood(Gaussian::new()).build().unwrap()
}

/// Numbers, categories, and a missing cell in each.
fn mixed_table() -> Dataset {
    let mut text = "t,a,b,c,colour,y\n".to_owned();
    for (row, random) in normal(14, 4, 0).outer_iter().enumerate() {
        let a = if row == 3 { String::new() } else { random[0].to_string() };
        let colour = if row == 5 { "" } else { ["red", "green", "blue"][row % 3] };
        text += &format!("{row},{a},{},{},{colour},{}\n", 0.5 * random[1], random[2], random[3]);
    }
    read(text, "y").unwrap()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn every_node_is_positive_semi_definite(recipes in recipes()) {
        let data = mixed_table();
        let fitted = Vi::new().steps(5).samples(2).learning_rate(0.2).threads(1).fit(&graph_of(&recipes, true), &data).unwrap();
        // Some rows lie outside the data, and one is there twice.
        let mut x = &data.x() + &(normal(14, data.x().ncols(), 1) * 0.5);
        let first = x.row(0).to_owned();
        x.row_mut(1).assign(&first);
        let layers = fitted.sampler().draws(2).grams(&x).unwrap();
        prop_assert!(layers.len() > recipes.len() + 2);
        for layer in layers {
            for gram in layer.draws.outer_iter() {
                let slack = 1e-9 * gram.diag().sum();
                assert_close(gram, gram.t(), slack);
                // Elimination meets a pivot with no logarithm if an eigenvalue is below minus the slack.
                let (_, log_det) = solve(&(&gram + Array2::<f64>::eye(14) * slack), &Array2::zeros((14, 1)));
                prop_assert!(log_det.is_finite(), "{}", layer.path);
            }
        }
    }

    #[test]
    fn gradients_equal_finite_differences(recipes in recipes()) {
        assert_gradient(&graph_of(&recipes, false), &mixed_table());
    }

    #[test]
    fn specs_and_fitted_models_round_trip(recipes in recipes()) {
        let model = graph_of(&recipes, true);
        for loaded in [Model::from_toml(&model.to_toml().unwrap()), Model::from_json(&model.to_json().unwrap())] {
            // Debug output shows every field, whether or not serde does.
            prop_assert_eq!(format!("{:?}", loaded.unwrap()), format!("{model:?}"));
        }
        let data = mixed_table();
        let fitted = Vi::new().steps(2).samples(2).prediction_draws(3).threads(1).fit(&model, &data).unwrap();
        let loaded = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
        let [before, after] = [fitted, loaded].map(|fitted| fitted.predict(data.x()).unwrap().interval(0.9).unwrap());
        prop_assert_eq!(before, after);
    }
}
