//! The layers for images, and models made of them.

use crate::support::{assert_close, assert_error, assert_gradient, assert_mean, normal};
use dkp_models::engine::Mode;
use dkp_models::ndarray::{ArrayD, Axis, Ix4, concatenate, s};
use dkp_models::prelude::*;
use serde_json::Value;

/// Stripes that run across or down, at a random phase, under noise.
pub fn stripes(count: usize, seed: u64) -> Images {
    let noise = normal(count, 65, seed);
    let pixels = Array4::from_shape_fn((count, 1, 8, 8), |(image, _, y, x)| {
        let wave = (2.0 * [y, x][image % 2] as f64 + 3.0 * noise[[image, 64]]).sin();
        (128.0 + 50.0 * wave + 25.0 * noise[[image, y * 8 + x]]) as u8
    });
    Images::new(pixels, (0..count).map(|image| ["across", "down"][image % 2])).unwrap()
}

pub fn tiny() -> Preset {
    Preset::new(Family::ConvDkm).depth(8).stages([4, 5, 6])
}

fn array(value: &Value) -> ArrayD<f64> {
    let Some(items) = value.as_array() else { return dkp_models::ndarray::arr0(value.as_f64().unwrap()).into_dyn() };
    let items: Vec<_> = items.iter().map(|item| array(item).insert_axis(Axis(0))).collect();
    concatenate(Axis(0), &Vec::from_iter(items.iter().map(|item| item.view()))).unwrap()
}

/// From (image, y, x, …) to a row for each (y, x, image).
fn rows(values: ArrayD<f64>) -> Array2<f64> {
    let (shape, length) = (values.shape().to_vec(), values.len());
    let places: usize = shape[..3].iter().product();
    let values = values.to_shape((shape[0], shape[1], shape[2], length / places)).unwrap().permuted_axes([1, 2, 0, 3]);
    values.to_shape((places, length / places)).unwrap().to_owned()
}

fn matrix(value: &Value) -> Array2<f64> {
    let values = array(value);
    values.to_shape((values.shape()[0], values.len() / values.shape()[0])).unwrap().to_owned()
}

/// The blocks that `layer` gives, with each tap's C_d from `mix`.
fn apply(layer: &dyn Layer, blocks: &[Array2<f64>; 3], side: usize, mix: &[Array2<f64>]) -> Vec<Array2<f64>> {
    let found = conformance::evaluate(Mode::Train, 1, |cx| {
        for (tap, mix) in mix.iter().enumerate() {
            cx.parameter(
                &format!("taps.{tap}"),
                Constraint::Real,
                Var::constant(mix.t()) * (mix.ncols() as f64).sqrt(),
            );
        }
        let [ii, ti, tt] = blocks.each_ref().map(|block| Var::constant(block.view()));
        let gram = layer.forward(&Gram::new(ii, ti, tt).with_layout(Layout::Image { height: side, width: side }), cx);
        vec![gram.ii(), gram.ti(), gram.tt()]
    });
    found.unwrap().into_iter().map(|block| block.index_axis_move(Axis(0), 0)).collect()
}

#[test]
fn known_answers() {
    let answers: Value = serde_json::from_str(include_str!("../fixtures/image-answers.json")).unwrap();
    let blocks = |gram: &Value| [matrix(&gram["ii"]), rows(array(&gram["ti"])), rows(array(&gram["tt"]))];
    for case in answers["convolution"].as_array().unwrap() {
        let mix = array(&case["mix"]).into_dimensionality::<Ix4>().unwrap();
        let mix: Vec<_> = (0..9).map(|tap| mix.slice(s![.., .., tap / 3, tap % 3]).to_owned()).collect();
        let layer = Convolution::new().inducing(2).stride(case["stride"].as_u64().unwrap() as usize);
        apply(&layer, &blocks(&case["kernel"]), 4, &mix)
            .iter()
            .zip(&blocks(&case["result"]))
            .for_each(|(found, expected)| assert_close(found, expected, 1e-11));
    }
    let case = &answers["global_average_pool"][0];
    let found = apply(&AveragePool::new(), &blocks(&case["kernel"]), 2, &[]);
    found
        .iter()
        .zip(["ii", "ti", "tt"])
        .for_each(|(found, block)| assert_close(found, &matrix(&case["result"][block]), 1e-10));
}

#[test]
fn each_layer_gives_the_gram_matrix_of_explicit_features() {
    let gram = |inducing: &Array2<f64>, rows: &Array2<f64>| {
        [inducing.dot(&inducing.t()), rows.dot(&inducing.t()), (rows * rows).sum_axis(Axis(1)).insert_axis(Axis(1))]
    };
    let (inducing, pixels) = (normal(4, 4, 1), normal(2 * 9, 4, 2));
    let check = |layer: &dyn Layer, mix: &[Array2<f64>], expected: [Array2<f64>; 3]| {
        apply(layer, &gram(&inducing, &pixels), 3, mix)
            .iter()
            .zip(&expected)
            .for_each(|(found, expected)| assert_close(found, expected, 1e-9));
    };
    // A patch's features are those of its nine pixels side by side, and a new inducing point's are mixes of the old.
    let mix: Vec<_> = (0..9).map(|tap| normal(5, 4, 10 + tap)).collect();
    let mixed =
        Array2::from_shape_fn((5, 36), |(point, feature)| mix[feature / 4].dot(&inducing)[[point, feature % 4]] / 3.0);
    let patches = Array2::from_shape_fn((18, 36), |(row, feature)| {
        let (y, x) = ((row / 6 + feature / 12).wrapping_sub(1), (row / 2 % 3 + feature / 4 % 3).wrapping_sub(1));
        if y < 3 && x < 3 { pixels[[(y * 3 + x) * 2 + row % 2, feature % 4]] / 3.0 } else { 0.0 }
    });
    check(&Convolution::new().inducing(5), &mix, gram(&mixed, &patches));
    let central = patches.slice(s![8..10, ..]).to_owned();
    check(&Convolution::new().inducing(5).padded(false), &mix, gram(&mixed, &central));
    check(&Flatten::new().inducing(5), &mix, gram(&mixed, &central));
    // Four inducing points span four features, so pooling has no residual to approximate.
    check(&AveragePool::new(), &[], gram(&inducing, &pixels.to_shape((9, 2, 4)).unwrap().mean_axis(Axis(0)).unwrap()));
    let sizes =
        (&pixels * &pixels).to_shape((9, 2, 4)).unwrap().sum_axis(Axis(2)).mean_axis(Axis(0)).unwrap().mapv(f64::sqrt);
    let scaled = Array2::from_shape_fn(pixels.dim(), |(row, col)| pixels[[row, col]] / sizes[row % 2]);
    check(
        &Normalise::new().each_item(true),
        &[],
        gram(&(&inducing / ((&inducing * &inducing).sum() / 4.0).sqrt()), &scaled),
    );
}

#[test]
fn gradients_match_finite_differences() {
    let learned = || Hidden::without_kernel(KlPenalty::new(0.5), GaussianDkm::new().gain(2.0));
    let block = Residual::new(Fixed::new(NormalisedPolynomial::new()))
        .then(Convolution::new().inducing(3).stride(2))
        .then(learned());
    let ends: [Box<dyn Layer>; 2] = [AveragePool::new().into(), Flatten::new().inducing(2).into()];
    for end in ends {
        let builder =
            Model::builder().input(Patches::new().inducing(4).stride(2)).layer(Normalise::new().each_item(true));
        let builder =
            builder.layer(block.clone().shortcut(Convolution::new().inducing(3).side(1).stride(2))).layer(end);
        assert_gradient(
            &builder.output(Linear::new(), GlobalInducing::new()).likelihood(Bernoulli::new()).build().unwrap(),
            &stripes(11, 1),
        );
    }
}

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
fn augmented_training_gives_the_same_bits_at_any_thread_count() {
    let (data, model) = (stripes(40, 4).cropped(2).flipped(), tiny().build().unwrap());
    let fit = |data: &Images, threads| Dkm::new().steps(3).threads(threads).fit(&model, data).unwrap();
    assert!(fit(&data, 1).parameters() == fit(&data, 3).parameters());
    assert!(fit(&data, 1).parameters() != fit(&stripes(40, 4), 1).parameters());
}

#[test]
fn the_taylor_objective_is_the_kl_to_second_order() {
    let (root, direction) = (normal(5, 9, 5), normal(5, 5, 6));
    for step in [1e-2, 1e-3] {
        let scores = conformance::evaluate(Mode::Train, 1, |cx| {
            let kernel = Var::constant(root.dot(&root.t()).view());
            let draw = Draw::new((kernel + Var::constant((&direction + &direction.t()).view()) * step).cholesky());
            let priors: [Box<dyn LayerPrior>; 2] =
                [KlPenalty::new(2.0).into(), StochasticPenalty::new().strength(2.0).into()];
            priors.map(|prior| prior.score(&prior.centre(kernel, kernel.cholesky(), cx), &draw, cx)).to_vec()
        });
        let scores = scores.unwrap();
        assert!((scores[1][[0, 0, 0]] / scores[0][[0, 0, 0]] - 1.0).abs() < 3.0 * step, "{scores:?}");
    }
}

#[test]
fn the_stochastic_gram_matrix_is_a_wishart_draw_about_the_predicted_one() {
    let root = normal(8, 12, 7);
    let (kernel, layer) = (root.dot(&root.t()), Hidden::without_kernel(StochasticPenalty::new(), GaussianDkm::new()));
    let inducing = |mode, draws| {
        let gram = || Gram::new(Var::constant(kernel.view()), Var::full((1, 8), 0.0), Var::scalar(1.0));
        conformance::evaluate(mode, draws, |cx| vec![layer.forward(&gram(), cx).ii()]).unwrap().remove(0)
    };
    let expected = &kernel + Array2::<f64>::eye(8) * 0.1 * kernel.diag().mean().unwrap();
    assert_close(inducing(Mode::Marginal, 1).index_axis(Axis(0), 0), &expected, 1e-9);
    let draws = inducing(Mode::Train, 4_000);
    for (i, j) in [(0, 0), (5, 2)] {
        let gaps = &draws.slice(s![.., i, j]) - expected[[i, j]];
        assert_mean(gaps.view(), 0.0, "the mean");
        assert_mean(
            (&gaps * &gaps).view(),
            (kernel[[i, j]].powi(2) + kernel[[i, i]] * kernel[[j, j]]) / 2.0,
            "the variance",
        );
    }
}

#[test]
fn models_that_do_not_suit_their_data_are_refused() {
    let ending = |builder: ModelBuilder| {
        builder.output(Linear::new(), SparseGaussian::new()).likelihood(Categorical::new()).build()
    };
    assert_error(ending(Model::builder().input(Ard::new()).layer(Convolution::new())), &["layers.0", "needs images"]);
    assert_error(ending(Model::builder().input(Patches::new())), &["pooled or flattened"]);
    assert_error(ending(Model::builder().input(Patches::new().stride(0))), &["input", "stride 0"]);
    assert_error(tiny().depth(9).build(), &["6n + 2"]);
    let table = Dataset::with_labels(normal(4, 3, 0), ["a", "b", "a", "b"]).unwrap();
    assert_error(Dkm::new().fit(&tiny().build().unwrap(), &table), &["input", "`ard`"]);
    let fitted = Dkm::new().steps(0).fit(&tiny().build().unwrap(), &stripes(4, 0)).unwrap();
    assert_error(fitted.sampler().functions(&Array2::zeros((2, 64))), &["cannot be drawn jointly"]);
}
