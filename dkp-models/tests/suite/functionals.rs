//! Rows that observe slopes, averages and sums of a function, or a cheaper version of it.

use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, bell, normal, solve};

#[test]
fn derivative_observations_agree_with_the_closed_form() {
    // Each row is a place, and one if it observes the slope there.
    let rows = array![[0.0, 0.0], [10.0, 1.0], [25.0, 0.0], [25.0, 1.0], [40.0, 1.0], [55.0, 0.0]];
    let (y, new) = (array![[9.3], [0.2], [11.0], [-0.1], [-0.3], [4.0]], array![[5.0, 0.0], [33.0, 0.0], [33.0, 1.0]]);
    let data = Dataset::new(rows.clone(), y.clone()).unwrap().named(["x", "dx"], ["y"]).unwrap();
    let own = |value: f64| ParameterSpec::new().value(value).in_own_units();
    let model = Model::builder()
        .jitter(1e-10)
        .node("f", nodes::Derivatives::new(["x"], ["dx"]))
        .parameter("f.lengthscales", own(20.0))
        .parameter("f.kernel.variance", own(50.0))
        .parameter("likelihood.variance", own(0.01))
        .output_from("f", Identity::new(), Sites::new())
        .likelihood(Gaussian::new());
    let found = Vi::new().steps(0).fit(&model.clone().build().unwrap(), &data).unwrap().predict_latent(&new).unwrap();

    let covariance = |a: &Array2<f64>, b: &Array2<f64>| {
        Array2::from_shape_fn((a.nrows(), b.nrows()), |(i, j)| {
            let r = (a[[i, 0]] - b[[j, 0]]) / 20.0;
            let factors = [[1.0, r / 20.0], [-r / 20.0, (1.0 - r * r) / 400.0]];
            50.0 * (-0.5 * r * r).exp() * factors[a[[i, 1]] as usize][b[[j, 1]] as usize]
        })
    };
    let (weights, _) = solve(&(covariance(&rows, &rows) + Array2::<f64>::eye(6) * 0.01), &covariance(&rows, &new));
    assert_close(&found.mean(), &weights.t().dot(&y), 1e-4);
    let left = covariance(&new, &new) - weights.t().dot(&covariance(&rows, &new));
    assert_close(&found.variance(), left.diag().insert_axis(dkp_models::ndarray::Axis(1)), 1e-4);
    assert_error(model.targets(TargetScaling::Standardised).build(), &["derivatives", "centred"]);
}

#[test]
fn averages_over_rows_agree_with_the_closed_form() {
    let (x, labels) = (normal(24, 1, 0) * 1.5, Vec::from_iter((0..24).map(|row| row / 3)));
    let averaging = Array2::from_shape_fn((8, 24), |(graph, row)| f64::from(labels[row] == graph) / 3.0);
    let y = averaging.dot(&x.mapv(f64::sin)) + 2.0;
    let graphs = |labels: &[usize]| Adjacency::new(labels.len(), []).unwrap().in_graphs(labels).unwrap();
    let data = Dataset::new(x.clone(), averaging.t().dot(&y) * 3.0)
        .unwrap()
        .unstandardised()
        .with_adjacency(graphs(&labels))
        .unwrap();
    let model = Model::builder()
        .inducing(24)
        .node("x", nodes::Ard::default())
        .layer_from("f", "x", Fixed::new(SquaredExponential::new()))
        .layer_from("averages", "f", GraphMean::new())
        .output_from("averages", Identity::new(), SparseGaussian::new())
        .likelihood(Gaussian::new().variance(0.05))
        .targets(TargetScaling::AsGiven)
        .parameter("inducing", ParameterSpec::new().values(&x).fixed());
    let fixed = ["x.lengthscales", "f.kernel.*", "likelihood.variance"];
    let model = fixed.into_iter().fold(model, |model, path| model.parameter(path, ParameterSpec::new().fixed()));
    let fitted = Lbfgs::new().fit(&model.build().unwrap(), &data).unwrap();

    let new = array![[-1.0], [0.4]];
    let found = fitted.predict_nodes(&new, &graphs(&[0, 1])).unwrap();
    let (weights, _) = solve(&(averaging.dot(&bell(&x, &x)).dot(&averaging.t()) + Array2::<f64>::eye(8) * 0.05), &y);
    assert_close(&found.mean(), &bell(&new, &x).dot(&averaging.t()).dot(&weights), 2e-3);
}

#[test]
fn a_cheap_fidelity_teaches_the_dear_one_through_a_learned_link() {
    let (cheap, dear) = (|x: f64| (3.0 * x).sin(), |x: f64| -2.0 * (3.0 * x).sin() + 0.3 * x);
    let row = |row: usize| if row < 30 { [row as f64 / 7.5, 0.0] } else { [(row - 30) as f64 * 0.75, 1.0] };
    let x = Array2::from_shape_fn((36, 2), |(at, column)| row(at)[column]);
    let y = Array2::from_shape_fn((36, 1), |(at, _)| [cheap, dear][row(at)[1] as usize](row(at)[0]))
        + normal(36, 1, 0) * 0.01;
    let model = Model::builder()
        .every_row()
        .node("x", nodes::Ard::new(["x1"]))
        .layer_from("cheap", "x", Fixed::new(SquaredExponential::new().plus(Constant::new())))
        .layer_from("gap", "x", Fixed::new(Linear::new().plus(Constant::new())))
        .node_from("both", ["cheap", "gap"], nodes::Tasks::new("x2"))
        .output_from("both", Identity::new(), Exact::new())
        .likelihood(Gaussian::new());
    let fitted = Lbfgs::new().fit(&model.build().unwrap(), &Dataset::new(x, y).unwrap()).unwrap();
    let link =
        fitted.parameter_summary(0.95).unwrap().into_iter().find(|it| it.name == "both.links[1 from 0]").unwrap();
    assert!((link.estimate + 2.0).abs() < 0.05, "{link:?}");
    assert_close(
        &fitted.predict(&array![[1.1, 1.0], [2.6, 1.0]]).unwrap().mean(),
        &array![[dear(1.1)], [dear(2.6)]],
        0.05,
    );
}

#[test]
fn a_count_of_a_motif_is_learned_down_to_its_noise() {
    let (letters, noise) = (normal(500, 80, 0), normal(500, 1, 1) * 0.5);
    let base = |value: &f64| ['A', 'C', 'G', 'T'][[-0.67, 0.0, 0.67].partition_point(|edge| edge < value)];
    let texts = Vec::from_iter(
        (0..500).map(|row| String::from_iter(letters.row(row).iter().take(10 + row * 7 % 70).map(base))),
    );
    let y = Array2::from_shape_fn((500, 1), |(row, _)| texts[row].matches("GAT").count() as f64) + noise;
    let data = Dataset::new(y.clone(), y).unwrap().with_sequences_only(&texts, None).unwrap();
    let model = Model::builder()
        .input(Tokens::new().inducing(8).deviation(0.5).waves(0))
        .layer(SequenceConvolution::new().inducing(16).taps(3))
        .layer(Fixed::new(NormalisedPolynomial::new().offset(0.1).degree(4)))
        .layer(Hidden::without_kernel(KlPenalty::new(0.01), GaussianDkm::new().gain(20.0)))
        .layer(Normalise::new())
        .layer(SumPool::new().per(6.0))
        .output(Linear::new().plus(Constant::new()), SparseGaussian::new())
        .likelihood(Gaussian::new());
    let [train, test] = [0..400, 400..500].map(|rows| data.select(&Vec::from_iter(rows)).unwrap());
    let fitted = Defaults::new(&train).engine().steps(600).fit(&model.build().unwrap(), &train).unwrap();
    let rmse = fitted.evaluate(&test, 0.95).unwrap().rmse.unwrap();
    assert!(rmse < 1.2 * 0.5, "{rmse}");
}
