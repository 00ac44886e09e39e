//! The layers for sequences.

use dkp_models::engine::{Mode, StartRows};
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_models::{Signature, TokenRows};
use dkp_test_support::{assert_close, cholesky, normal, solve};

const LAYOUT: Layout = Layout::Sequences { length: 6, vocabulary: 5 };
/// The sequence of each row: one of six tokens, one of a single token, one of four, and padding.
const SEQUENCES: [f64; 13] = [0., 0., 0., 0., 0., 0., 1., 2., 2., 2., 2., -1., -1.];
const ROWS: usize = SEQUENCES.len();
const FEATURES: usize = 4;

fn inducing() -> Array2<f64> {
    normal(FEATURES, FEATURES, 0) + Array2::<f64>::eye(FEATURES)
}

/// The blocks that `layer` makes of the Gram matrix of some features, with these parameters; and the parameters themselves.
fn apply(
    layer: &dyn Layer,
    features: &Array2<f64>,
    inducing: &Array2<f64>,
    given: &[(String, Array2<f64>)],
) -> Parameters {
    let signature = Signature::new(6, 1, 3).with_layout(LAYOUT).with_jitter(1e-12);
    let position = |row: usize| SEQUENCES[..row].iter().filter(|&&other| other == SEQUENCES[row]).count() as f64;
    let context = || {
        let columns =
            Var::from_fn((ROWS, 3), |row, col| [f64::from(SEQUENCES[row] >= 0.0), SEQUENCES[row], position(row)][col]);
        Context::new(signature, Mode::Train).with_token_rows(Some(TokenRows::packed(columns, Var::full((3, 6), 0.0))))
    };
    let no_rows = StartRows::new(Array2::zeros((0, 6)), Array2::zeros((0, 1)));
    let record = |cx: &Context| {
        for (name, value) in given {
            cx.parameter(name, Constraint::Real, Var::constant(value.view()));
        }
        let gram = Gram::from_features(Var::constant(inducing.view()), Var::constant(features.view()), cx);
        let result = layer.forward(&gram.with_layout(LAYOUT), cx);
        for (name, block) in [("ii", result.ii()), ("ti", result.ti()), ("tt", result.tt())] {
            cx.fixed(name, block);
        }
    };
    Parameters::start(context, no_rows, 0, record).unwrap()
}

#[test]
fn attention_with_fixed_shifts_is_a_convolution() {
    // With fewer inducing points than features, some of each token is left unexplained.
    let (features, inducing) = (normal(ROWS, FEATURES + 2, 1), normal(FEATURES, FEATURES + 2, 2));
    let taps = Vec::from_iter((0..3).map(|tap| (format!("taps.{tap}"), normal(FEATURES, FEATURES, 10 + tap))));
    let no_queries = (0..3).map(|head| (format!("query.{head}"), Array2::zeros((FEATURES, 16))));
    let given = Vec::from_iter(taps.iter().cloned().chain(no_queries));
    let attended = apply(&Attention::new().heads(3).locality(100.0), &features, &inducing, &given);
    let convolved = apply(&SequenceConvolution::new().inducing(FEATURES).taps(3), &features, &inducing, &taps);

    assert_close(&attended.get("ii").unwrap(), &convolved.get("ii").unwrap(), 1e-9);
    // At the ends a convolution takes zeros, where a softmax must still attend to something.
    let inner = |found: &Parameters, block| found.get(block).unwrap().select(Axis(0), &[1, 2, 3, 4, 8, 9]);
    for block in ["ti", "tt"] {
        assert_close(&inner(&attended, block), &inner(&convolved, block), 1e-9);
    }
    let alone = features.row(6).dot(&inducing.t()).dot(&taps[0].1) / (3.0 * 2.0);
    assert_close(convolved.get("ti").unwrap().slice(s![6..7, ..]), &alone.insert_axis(Axis(0)), 1e-9);
}

#[test]
fn a_wide_random_network_with_the_same_attention_has_the_same_gram_matrix() {
    const WIDTH: usize = 100_000;
    const HEADS: usize = 2;
    let (features, inducing) = (normal(ROWS, FEATURES, 1) * 0.5, inducing());
    let biases = Vec::from_iter((0..HEADS).map(|head| (format!("bias.{head}"), normal(5, 1, 20 + head as u64))));
    let found = apply(&Attention::new().heads(HEADS).width(3).reach(2), &features, &inducing, &biases);

    let gram = inducing.dot(&inducing.t());
    let whitened = features.dot(&inducing.t()).dot(&solve(&gram, &cholesky(&gram)).0);
    let (mut of_tokens, mut of_inducing) = (Array2::zeros((ROWS, WIDTH)), Array2::zeros((FEATURES, WIDTH)));
    for (head, (_, bias)) in biases.iter().enumerate() {
        let [query, key, taps] = ["query", "key", "taps"].map(|name| found.get(&format!("{name}.{head}")).unwrap());
        let scores = whitened.dot(&query).dot(&whitened.dot(&key).t()) / 3_f64.sqrt();
        let mut weights = Array2::from_shape_fn((ROWS, ROWS), |(from, to)| {
            let offset = (to as isize - from as isize).clamp(-2, 2);
            f64::from(SEQUENCES[from] == SEQUENCES[to]) * (scores[[from, to]] + bias[[(offset + 2) as usize, 0]]).exp()
        });
        weights /= &weights.sum_axis(Axis(1)).insert_axis(Axis(1));
        let values = normal(FEATURES, WIDTH, 30 + head as u64) / ((HEADS * WIDTH) as f64).sqrt();
        of_tokens += &weights.dot(&features).dot(&values);
        of_inducing += &(taps.t().dot(&inducing) / (FEATURES as f64).sqrt()).dot(&values);
    }

    // An entry's standard error is at most √(2 / width) of the largest.
    let tokens: Array2<f64> = of_tokens.slice_move(s![..11, ..]);
    let blocks = [
        of_inducing.dot(&of_inducing.t()),
        tokens.dot(&of_inducing.t()),
        tokens.pow2().sum_axis(Axis(1)).insert_axis(Axis(1)),
    ];
    let largest = blocks.iter().flatten().fold(0.0_f64, |largest, &entry| largest.max(entry));
    for (name, expected) in ["ii", "ti", "tt"].into_iter().zip(&blocks) {
        let tolerance = 4.5 * largest * (2.0 / WIDTH as f64).sqrt();
        assert_close(found.get(name).unwrap().slice(s![..expected.nrows(), ..]), expected, tolerance);
    }
}

#[test]
fn pooling_gives_the_gram_matrix_of_the_pooled_features() {
    let (features, inducing, query) = (normal(ROWS, FEATURES, 1), inducing(), normal(FEATURES, 1, 2) * 0.3);
    let gram = inducing.dot(&inducing.t());
    let scores = features.dot(&inducing.t()).dot(&solve(&gram, &cholesky(&gram)).0).dot(&query);
    let cases: [(Box<dyn Layer>, Array1<f64>); 3] = [
        (MeanPool::new().into(), Array1::ones(ROWS)),
        (LastToken::new().into(), Array1::from_shape_fn(ROWS, |row| f64::from([5, 6, 10].contains(&row)))),
        (AttentionPool::new().into(), scores.column(0).mapv(|score| (20.0 * (score / 20.0).tanh()).exp())),
    ];
    for (layer, weight) in cases {
        let mut weights = Array2::from_shape_fn((3, ROWS), |(sequence, row)| {
            f64::from(SEQUENCES[row] == sequence as f64) * weight[row]
        });
        weights /= &weights.sum_axis(Axis(1)).insert_axis(Axis(1));
        let (pooled, found) =
            (weights.dot(&features), apply(&*layer, &features, &inducing, &[("query".into(), query.clone())]));
        assert_close(&found.get("ti").unwrap(), &pooled.dot(&inducing.t()), 1e-6);
        assert_close(&found.get("tt").unwrap(), &pooled.pow2().sum_axis(Axis(1)).insert_axis(Axis(1)), 1e-6);
    }
}

#[test]
fn the_components_conform() {
    for input in [Tokens::new(), Tokens::new().from_end(true).places(3).dropout(0.3)] {
        assert_eq!(conformance::check_input(&input.inducing(4).embedding(3)), Ok(()));
    }
    let wishart = Hidden::new(SquaredExponential::new(), Wishart::new(2), AbGw::new());
    let layers: [Box<dyn Layer>; 9] = [
        SumPool::new().into(),
        Attention::new().heads(2).width(3).reach(2).into(),
        SequenceConvolution::new().inducing(3).taps(4).into(),
        Normalise::new().each_item(true).into(),
        MeanPool::new().into(),
        LastToken::new().into(),
        AttentionPool::new().into(),
        Residual::new(MeanPool::new()).then(OtherColumns::new()).shortcut(LastToken::new()).into(),
        Residual::new(Attention::new().heads(1).width(2).reach(1)).then(wishart).into(),
    ];
    for layer in layers {
        assert_eq!(conformance::check_layer_on(&*layer, LAYOUT), Ok(()), "{layer:?}");
    }
}
