//! Kernels on Gram matrices against the same kernels on features, and against wide random networks.

use dkp_models::engine::Mode;
use dkp_models::ndarray::{ArrayView1, Axis};
use dkp_models::prelude::*;
use dkp_models::statrs::function::erf::erf;
use dkp_test_support::{assert_close, assert_mean, distance, normal, pairwise, seeded};
use proptest::prelude::*;
use std::f64::consts::PI;

/// `ii`, `ti` and the diagonal of `tt`.
fn apply(kernel: &dyn Kernel, gram: impl Fn(&Context) -> Gram) -> Vec<Array2<f64>> {
    let blocks = conformance::evaluate(Mode::Train, 1, |cx| {
        let result = gram(cx).apply(kernel, cx);
        vec![result.ii(), result.ti(), result.tt()]
    });
    blocks.unwrap().into_iter().map(|block| block.index_axis_move(Axis(0), 0)).collect()
}

fn on_features(kernel: &dyn Kernel, inducing: &Array2<f64>, rows: &Array2<f64>) -> Vec<Array2<f64>> {
    apply(kernel, |cx| Gram::from_features(Var::constant(inducing.view()), Var::constant(rows.view()), cx))
}

type Point<'a> = ArrayView1<'a, f64>;
type Direct = Box<dyn Fn(Point<'_>, Point<'_>) -> f64>;

fn definitions(length: f64, variance: f64) -> Vec<(Box<dyn Kernel>, Direct)> {
    let stationary =
        |shape: fn(f64) -> f64| -> Direct { Box::new(move |x, y| variance * shape(distance(x, y) / length)) };
    let directional = |shape: fn(f64, f64) -> f64| -> Direct {
        Box::new(move |x, y| {
            let norm = (x.dot(&x) * y.dot(&y)).sqrt();
            variance * shape(norm, (x.dot(&y) / norm).clamp(-1.0, 1.0).acos())
        })
    };
    let matern = |smoothness| Matern::new().smoothness(smoothness).lengthscale(length).variance(variance).into();
    let linear = || Linear::new().variance(variance);
    vec![
        (SquaredExponential::new().lengthscale(length).variance(variance).into(), stationary(|r| (-0.5 * r * r).exp())),
        (matern(0.5), stationary(|r| (-r).exp())),
        (matern(1.5), stationary(|r| (1.0 + 3f64.sqrt() * r) * (-(3f64.sqrt()) * r).exp())),
        (matern(2.5), stationary(|r| (1.0 + 5f64.sqrt() * r + 5.0 * r * r / 3.0) * (-(5f64.sqrt()) * r).exp())),
        (
            RationalQuadratic::new().shape(3.0).lengthscale(length).variance(variance).into(),
            stationary(|r| (1.0 + r * r / 6.0).powi(-3)),
        ),
        (
            ArcCosine::new().variance(variance).into(),
            directional(|n, angle| n * (angle.sin() + (PI - angle) * angle.cos()) / PI),
        ),
        (ArcCosine::new().order(0).variance(variance).into(), directional(|_, angle| 1.0 - angle / PI)),
        (NormalisedGaussian::new().variance(variance).into(), directional(|n, angle| n * (angle.cos() - 1.0).exp())),
        (Polynomial::new().degree(3).offset(length).into(), Box::new(move |x, y| (x.dot(&y) + length).powi(3))),
        (
            linear().times(linear()).plus(Constant::new().variance(length)).scaled(2.0).into(),
            Box::new(move |x, y| 2.0 * ((variance * x.dot(&y)).powi(2) + length)),
        ),
    ]
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn gram_kernels_equal_feature_kernels(
        (size, rows, width) in (1..9_usize, 1..9_usize, 2..6_usize), length in 0.3..3.0, variance in 0.2..3.0, seed: u32
    ) {
        let (inducing, rows) = (normal(size, width, seed.into()), normal(rows, width, u64::from(seed) + 1));
        for (kernel, direct) in definitions(length, variance) {
            let found = on_features(&*kernel, &inducing, &rows);
            // The direct acos loses half its digits between a point and itself.
            assert_close(&found[0], &pairwise(&inducing, &inducing, &direct), 1e-7);
            assert_close(&found[1], &pairwise(&rows, &inducing, &direct), 1e-9);
            assert_close(&found[2], pairwise(&rows, &rows, &direct).diag().insert_axis(Axis(1)), 1e-7);
        }
    }
}

#[test]
fn known_answers() {
    let all: serde_json::Value = serde_json::from_str(include_str!("../fixtures/kernel-answers.json")).unwrap();
    let case = &all["kernels"][0];
    let blocks = |name: &str| {
        [("ii", 3, 3), ("ti", 2, 3), ("tt", 2, 1)].map(|(block, rows, cols)| {
            let values = &case[name][block];
            Array2::from_shape_fn((rows, cols), |(i, j)| values[i][j].as_f64().or(values[i].as_f64()).unwrap())
        })
    };
    let smooth = SquaredExponential::new()
        .lengthscale(case["lengthscale"].as_f64().unwrap())
        .variance(case["variance"].as_f64().unwrap());
    for (kernel, name) in [(&smooth as &dyn Kernel, "squared_exponential"), (&ArcCosine::new(), "arc_cosine")] {
        let found = apply(kernel, |_| {
            let [ii, ti, tt] = blocks("gram").map(|block| Var::constant(block.view()));
            Gram::new(ii, ti, tt)
        });
        found.iter().zip(&blocks(name)).for_each(|(found, expected)| assert_close(found, expected, 1e-12));
    }
}

#[test]
fn network_kernels_equal_wide_random_networks() {
    let (points, weights) = (normal(3, 4, 1) * 0.6, normal(4, 200_000, 2));
    type Network = (Box<dyn Kernel>, fn(f64) -> f64);
    let networks: [Network; 3] = [
        (ArcCosine::new().into(), |z| 2f64.sqrt() * z.max(0.0)),
        (ArcCosine::new().order(0).into(), |z| 2f64.sqrt() * f64::from(z > 0.0)),
        (Erf::new().into(), erf),
    ];
    for (kernel, activation) in networks {
        let (units, found) = (points.dot(&weights).mapv(activation), on_features(&*kernel, &points, &points));
        for ((i, j), &value) in found[0].indexed_iter() {
            assert_mean((&units.row(i) * &units.row(j)).view(), value, &format!("{kernel:?} at ({i}, {j})"));
        }
    }
}

#[test]
fn white_noise_belongs_to_a_points_identity() {
    let equal = Array2::ones((2, 3));
    let found = on_features(&WhiteNoise::new().variance(0.5), &equal, &equal);
    assert_close(&found[0], &(Array2::eye(2) * 0.5), 1e-15);
    assert_close(&found[1], &Array2::zeros((2, 2)), 0.0);
    assert_close(&found[2], &Array2::from_elem((2, 1), 0.5), 1e-15);
}
