//! The layers for images, and models made of them.

use dkp_models::engine::Mode;
use dkp_models::ndarray::{ArrayD, Axis, Ix4, concatenate, s};
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, assert_gradient, normal, stripes, tiny};
use serde_json::Value;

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
