//! The forest node, and the boosting that grows it.

use dkp_models::auto::Boosting;
use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, normal, read, regression};

fn model(forest: nodes::Forest, likelihood: impl Into<Box<dyn Likelihood>>) -> Model {
    let builder = Model::builder().node("trees", forest).output_from("trees", Linear::new(), PointValues::new());
    builder.likelihood(likelihood).build().unwrap()
}

fn boosted(model: &Model, data: &Dataset) -> dkp_models::Result<Fitted> {
    Engine::of(Boosting::default()).threads(1).fit(model, data)
}

#[test]
fn a_row_gets_the_sum_of_the_leaves_that_its_answers_spell() {
    // These columns are standardised already.
    let x = array![[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]];
    let data = Dataset::with_labels(x.clone(), ["a", "b", "a", "b"]).unwrap();
    let forest = nodes::Forest::new().trees(2).levels(2).bags(2);
    let mut fitted = Vi::new().steps(0).fit(&model(forest, Bernoulli::new()), &data).unwrap();
    for (path, value) in [
        ("trees.inputs", array![[0.0, 1.0], [1.0, 0.0]]),
        ("trees.thresholds", array![[0.0, 0.0], [0.0, 9.0]]),
        ("trees.leaves", array![[1.0], [2.0], [3.0], [4.0], [0.5], [-1.0], [70.0], [80.0]]),
        ("output.readout.values", array![[1.0]]),
    ] {
        fitted.parameters_mut().set(path, value.view()).unwrap();
    }
    let latent = fitted.predict_latent(&x).unwrap();
    assert_close(&latent.mean(), &array![[1.5], [2.5], [2.0], [3.0]], 1e-4);
    // The two bags say 2a and 2b, whose jackknife variance is (a − b)².
    assert_close(&latent.variance(), &array![[0.25], [2.25], [16.0], [25.0]], 1e-3);
}

#[test]
fn boosting_finds_a_rule_of_a_category_and_a_threshold_at_any_thread_count() {
    let [train, test] = [1, 2].map(|seed| {
        let line = |(row, z): (usize, &f64)| {
            let site = ["north", "south", "east", ""][row % 4];
            format!(
                "{site},{z},{}\n",
                if site == "east" {
                    "far"
                } else if *z > 0.3 {
                    "high"
                } else {
                    "low"
                }
            )
        };
        read("site,dose,y\n".to_owned() + &String::from_iter(normal(400, 1, seed).iter().enumerate().map(line)), "y")
            .unwrap()
    });
    let model = model(nodes::Forest::new().trees(300).levels(3), Categorical::new());
    let fitted = boosted(&model, &train).unwrap();
    let scores = fitted.evaluate(&test, 0.95).unwrap();
    assert!(scores.accuracy > Some(0.98) && scores.test_ll > -0.06, "{scores:?}");
    assert!(
        Engine::of(Boosting::default()).threads(3).fit(&model, &train).unwrap().parameters() == fitted.parameters()
    );
}

#[test]
fn a_forest_of_numbers_follows_a_step_in_the_mean_and_in_the_noise() {
    let (x, noise) = (normal(2_000, 2, 1), normal(2_000, 1, 2));
    let deviation = |row: usize| if x[[row, 1]] > 0.0 { 2.0 } else { 0.5 };
    let y = Array2::from_shape_fn((2_000, 1), |(row, _)| {
        10.0 * f64::from(x[[row, 0]] > 0.0) + deviation(row) * noise[[row, 0]]
    });
    let model = model(nodes::Forest::new().trees(1_500).levels(2).functions(2).bags(5), Warped::new());
    let model = model.with_parameter("likelihood.variance", ParameterSpec::new().fixed().value(1.0)).unwrap();
    let fitted = boosted(&model, &Dataset::new(x.clone(), y).unwrap()).unwrap();
    let prediction = fitted.predict(&array![[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]]).unwrap();
    assert_close(&prediction.mean(), &array![[0.0], [10.0], [0.0], [10.0]], 0.4);
    assert_close(&(prediction.sd() / array![[0.5], [0.5], [2.0], [2.0]]).ln(), &Array2::zeros((4, 1)), 0.35);
}

#[test]
fn no_leaf_gives_away_a_lone_row() {
    let mut x = Array2::zeros((60, 1));
    x.slice_mut(s![..2, ..]).fill(1.0);
    let data = Dataset::with_labels(x, (0..60).map(|row| row < 2 || row % 3 == 0)).unwrap();
    let fitted = boosted(&model(nodes::Forest::new().trees(100).levels(1), Bernoulli::new()), &data).unwrap();
    let leaves = fitted.parameters().get("trees.leaves").unwrap();
    // Each bag's first tree has its base rate in every leaf.
    assert!(leaves.slice(s![11..;2, ..]).iter().all(|&value| value == 0.0));
}

#[test]
fn boosting_says_what_it_cannot_fit() {
    let classes = Dataset::with_labels(normal(30, 2, 1), (0..30).map(|row| row % 2 == 0)).unwrap();
    assert_error(boosted(&model(nodes::Forest::new(), Gaussian::new()), &regression(30, 1)), &["boosting takes"]);
    let process = Preset::new(Family::Gp).inducing(3).likelihood(Bernoulli::new()).build().unwrap();
    assert_error(boosted(&process, &classes), &["needs a `forest` named `trees`"]);
}
